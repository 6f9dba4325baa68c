package wire

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/metrics"
)

// What a client that has not logged in may take.
const (
	maxLoginBytes = 128 << 10
	maxLogins     = 512 // at once, for all clients
)

var (
	errSlowLogin  = mysql.NewSQLError(1159, "08S01", "the login took too long")
	errLargeLogin = mysql.NewSQLError(mysql.ERNetPacketTooLarge, "08S01", "the login is larger than %d bytes", maxLoginBytes)
	errManyLogins = mysql.NewSQLError(mysql.ERConCount, "08004", "Too many connections: %d clients are logging in", maxLogins)
)

// An entry is a connection's way from being accepted to being logged in.
type entry struct {
	ctx    context.Context // ends when the time is up
	cancel context.CancelFunc
	socket *socket

	begun    bool
	login    *accounts.Login
	account  *accounts.Account
	err      error // why the client is refused
	admitted bool
}

// A socket limits what is read from it until its client has logged in.
type socket struct {
	net.Conn
	trusted bool
	read    int
	refusal *mysql.SQLError // for the limit that was passed
}

func (s *socket) Read(b []byte) (int, error) {
	if s.trusted {
		return s.Conn.Read(b)
	}
	if s.read >= maxLoginBytes {
		s.refusal = errLargeLogin
		return 0, s.refusal
	}
	n, err := s.Conn.Read(b[:min(len(b), maxLoginBytes-s.read)])
	s.read += n
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.refusal = errSlowLogin
	}
	return n, err
}

// explain gives a client a reason for a failed read or write.
func (s *socket) explain(err error) error {
	if s.refusal != nil {
		return s.refusal
	}
	return mysql.NewSQLError(1043, "08S01", "bad handshake: %v", err)
}

func addressOf(c *mysql.Conn) netip.Addr {
	addr, _ := netip.ParseAddrPort(c.RemoteAddr().String()) // No host but % admits the zero address.
	return addr.Addr().Unmap()
}

// enter starts the login's clock.
func (h *handler) enter(c *mysql.Conn) {
	conn := connectionOf(c)
	e := &conn.entry
	deadline := time.Now().Add(h.cfg.LoginTimeout)
	e.socket = &socket{Conn: c.Conn}
	e.ctx, e.cancel = context.WithDeadline(conn.ctx, deadline)
	c.Conn = e.socket
	bufferOf(c).Reset(e.socket)
	_ = e.socket.SetReadDeadline(deadline) // It fails only on a closed socket.
}

// admit gives a client that has proved its password a place, and lifts the login's
// limits. One place more than the limit is kept for an administrator.
func (h *handler) admit(e *entry) error {
	limit := int64(h.cfg.MaxConnections)
	if e.account.IsAdmin() {
		limit++
	}
	for {
		n := h.admitted.Load()
		if n >= limit {
			return mysql.NewSQLError(mysql.ERConCount, "08004", "Too many connections: the limit is %d (--max-connections)", h.cfg.MaxConnections)
		}
		if h.admitted.CompareAndSwap(n, n+1) {
			break
		}
	}
	h.entering.Add(-1)
	metrics.Connections.Inc()
	e.admitted = true
	e.socket.trusted = true
	_ = e.socket.SetReadDeadline(time.Time{}) // It fails only on a closed socket.
	return nil
}

// leave gives up a connection's place.
func (h *handler) leave(e *entry) {
	e.cancel()
	if e.admitted {
		h.admitted.Add(-1)
		metrics.Connections.Dec()
	} else {
		h.entering.Add(-1)
	}
}

func (h *handler) ConnectionAborted(c *mysql.Conn, reason string) error {
	e := &connectionOf(c).entry
	if e.err == nil && e.socket.refusal != nil { // Vitess would hang up without a word.
		e.err = e.socket.refusal
		defer writeError(c.Conn, max(*sequenceOf(c), 2), e.socket.refusal) //nolint:errcheck // The client may be gone.
	}
	var coded *mysql.SQLError
	if errors.As(e.err, &coded) {
		reason = coded.Message
	}
	metrics.FailedLogins.Inc()
	h.log.Warn("login failed", "client", c.RemoteAddr().String(), "reason", reason)
	return nil
}
