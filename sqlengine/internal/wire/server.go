// Package wire serves sessions over the MySQL protocol.
//
// Vitess's mysql package encodes the packets, and calls a handler for each command (handler.go). This
// package adds what Vitess lacks or gets wrong: limits on a login (handshake.go), the checking of
// passwords (auth.go), a reader that sees each command before Vitess does (packets.go), errors in
// the middle of a result (result.go), and an answer to clients that stop reading (sender.go).
package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/dolthub/vitess/go/mysql"
	vtlog "github.com/dolthub/vitess/go/vt/log"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine/internal/session"
)

// silenceVitess keeps Vitess from logging packets and statements, secrets included.
var silenceVitess = sync.OnceFunc(func() {
	plain := func(...any) {}
	formatted := func(string, ...any) {}
	vtlog.Info = plain
	vtlog.Warning = plain
	vtlog.Error = plain
	vtlog.Infof = formatted
	vtlog.Warningf = formatted
	vtlog.Errorf = formatted
})

// Config says whom a server admits.
type Config struct {
	Gate           *accounts.Gate
	TLS            *tls.Config
	RequireTLS     bool
	MaxConnections int
	LoginTimeout   time.Duration
}

// Serve answers clients until ctx ends or l is closed. It then cancels their
// statements, and returns once those have cleaned up.
func Serve(ctx context.Context, l net.Listener, engine *session.Engine, cfg Config, log *slog.Logger) error {
	silenceVitess()

	// The connections get a context of their own, so that it can end with a cause that clients are told.
	running, shutDown := context.WithCancelCause(context.WithoutCancel(ctx))
	defer shutDown(nil)
	h := &handler{ctx: running, engine: engine, cfg: cfg, log: log}
	server, err := mysql.NewListenerWithConfig(mysql.ListenerConfig{
		Listener:           listener{l, h},
		AuthServer:         h,
		Handler:            h,
		ConnReadBufferSize: mysql.DefaultConnBufferSize,
	})
	if err != nil {
		return err
	}
	// The handler enforces RequireTLS. Vitess's RequireSecureTransport would refuse a client, and then carry on.
	server.TLSConfig = cfg.TLS

	stop := context.AfterFunc(ctx, server.Close)
	defer stop()
	server.Accept()

	shutDown(session.ErrShutdown)
	h.connections.Wait()
	return nil
}

// A listener counts connections before their goroutines start, and outlasts
// errors such as a lack of file descriptors, at which vitess would stop.
type listener struct {
	net.Listener
	handler *handler
}

func (l listener) Accept() (net.Conn, error) {
	const pause = 100 * time.Millisecond
	for {
		conn, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil {
			l.handler.log.Warn("accepting a connection", "error", err)
			time.Sleep(pause)
			continue
		}
		if l.handler.loggingIn.Load() >= maxLogins {
			// These fail if the client is gone already.
			_ = writeError(conn, 0, errManyLogins)
			_ = conn.Close()
			continue
		}
		l.handler.loggingIn.Add(1)
		l.handler.connections.Add(1)
		return conn, nil
	}
}
