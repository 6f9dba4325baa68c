package sqlengine

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine/internal/session"
	"github.com/sinter/sinter/sqlengine/internal/wire"
)

// ErrNoPassword is Listen's refusal to expose a server that has no password.
var ErrNoPassword = errors.New("root has no password, so only a loopback address is allowed")

// ServerConfig says where a server listens and whom it admits.
type ServerConfig struct {
	Address      string // host:port; port 0 picks a free one
	RootPassword string // may be empty only on a loopback address

	// Certificate is offered to every client. If it is nil, a self-signed one is made and kept in
	// the service's state database.
	Certificate *tls.Certificate
	// RequireTLS refuses clients that do not encrypt their connection.
	RequireTLS bool

	MaxConnections int           // default 500; an administrator gets one more
	LoginTimeout   time.Duration // default 10 seconds
}

// The defaults of a ServerConfig.
const (
	DefaultMaxConnections = 500
	DefaultLoginTimeout   = 10 * time.Second
)

// A Server speaks the MySQL protocol.
type Server struct {
	engine   *Engine
	listener net.Listener
	cfg      wire.Config
}

// Listen opens a server's socket, which Serve closes.
func (e *Engine) Listen(cfg ServerConfig) (*Server, error) {
	// The name is resolved once, so that the address that is checked is the one that is bound.
	addr, err := net.ResolveTCPAddr("tcp", cfg.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", cfg.Address, err)
	}
	if cfg.RootPassword == "" && !addr.IP.IsLoopback() {
		return nil, fmt.Errorf("cannot listen on %s: %w", cfg.Address, ErrNoPassword)
	}

	wireCfg, err := e.wireConfig(cfg)
	if err != nil {
		return nil, err
	}
	if err := session.PublishLimits(wireCfg.MaxConnections, wireCfg.LoginTimeout); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Server{engine: e, listener: listener, cfg: wireCfg}, nil
}

// wireConfig checks a server's settings, and fills in their defaults.
func (e *Engine) wireConfig(cfg ServerConfig) (wire.Config, error) {
	if cfg.MaxConnections < 0 || cfg.LoginTimeout < 0 {
		return wire.Config{}, errors.New("the limits on connections and on a login's time cannot be negative")
	}
	store := e.sessions.Accounts()
	if cfg.Certificate == nil {
		generated, err := store.Certificate(context.Background())
		if err != nil {
			return wire.Config{}, err
		}
		cfg.Certificate = &generated
	}
	return wire.Config{
		Gate:           accounts.NewGate(store, cfg.RootPassword),
		TLS:            &tls.Config{Certificates: []tls.Certificate{*cfg.Certificate}, MinVersion: tls.VersionTLS12},
		RequireTLS:     cfg.RequireTLS,
		MaxConnections: cmp.Or(cfg.MaxConnections, DefaultMaxConnections),
		LoginTimeout:   cmp.Or(cfg.LoginTimeout, DefaultLoginTimeout),
	}, nil
}

// Addr is the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve answers clients until ctx ends. It then cancels their statements, and
// returns once those have cleaned up. It may be called once.
func (s *Server) Serve(ctx context.Context) error {
	return wire.Serve(ctx, s.listener, s.engine.sessions, s.cfg, s.engine.log)
}
