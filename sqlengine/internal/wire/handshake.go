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

// The limits on clients that have not logged in.
const (
	maxLoginBytes = 128 << 10 // that one client may send
	maxLogins     = 512       // that may be under way at once
)

var (
	errSlowLogin  = mysql.NewSQLError(1159, "08S01", "the login took too long")
	errLargeLogin = mysql.NewSQLError(mysql.ERNetPacketTooLarge, "08S01",
		"the login is larger than %d bytes", maxLoginBytes)
	errManyLogins = mysql.NewSQLError(mysql.ERConCount, "08004",
		"Too many connections: %d clients are logging in", maxLogins)
)

// A handshake is the state of a connection from when it is accepted until it is logged in.
type handshake struct {
	ctx    context.Context // ends when the time for the login is up
	cancel context.CancelFunc
	socket *socket

	begun    bool // the client has named its user
	login    *accounts.Login
	account  *accounts.Account // set once the password has been proved
	err      error             // why the client is refused
	admitted bool              // it counts towards the limit on connections
}

// A socket limits what is read from it until its client has logged in.
type socket struct {
	net.Conn
	trusted bool            // the client has logged in
	read    int             // bytes before the login
	refusal *mysql.SQLError // set when a limit is exceeded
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

// explain returns the reason that a client is given for a failed read or write.
func (s *socket) explain(err error) error {
	if s.refusal != nil {
		return s.refusal
	}
	return mysql.NewSQLError(1043, "08S01", "bad handshake: %v", err)
}

func addressOf(c *mysql.Conn) netip.Addr {
	// An address that does not parse is the zero address, which only an account with the host % admits.
	addr, _ := netip.ParseAddrPort(c.RemoteAddr().String())
	return addr.Addr().Unmap()
}

// startHandshake puts a new connection under the limits of a login.
func (h *handler) startHandshake(c *mysql.Conn) {
	conn := connectionOf(c)
	hs := &conn.handshake
	deadline := time.Now().Add(h.cfg.LoginTimeout)
	hs.ctx, hs.cancel = context.WithDeadline(conn.ctx, deadline)

	hs.socket = &socket{Conn: c.Conn}
	c.Conn = hs.socket
	bufferOf(c).Reset(hs.socket)
	_ = hs.socket.SetReadDeadline(deadline) // It fails only on a closed socket.
}

// admit counts a client that has proved its password as connected, and lifts the limits of the login.
// One connection beyond the limit is kept for an administrator.
func (h *handler) admit(hs *handshake) error {
	limit := int64(h.cfg.MaxConnections)
	if hs.account.IsAdmin() {
		limit++
	}
	for {
		n := h.admitted.Load()
		if n >= limit {
			return mysql.NewSQLError(mysql.ERConCount, "08004",
				"Too many connections: the limit is %d (--max-connections)", h.cfg.MaxConnections)
		}
		if h.admitted.CompareAndSwap(n, n+1) {
			break
		}
	}

	h.loggingIn.Add(-1)
	metrics.Connections.Inc()
	hs.admitted = true
	hs.socket.trusted = true
	_ = hs.socket.SetReadDeadline(time.Time{}) // It fails only on a closed socket.
	return nil
}

// release stops counting a connection that has closed.
func (h *handler) release(hs *handshake) {
	hs.cancel()
	if hs.admitted {
		h.admitted.Add(-1)
		metrics.Connections.Dec()
	} else {
		h.loggingIn.Add(-1)
	}
}

// ConnectionAborted logs a failed login.
func (h *handler) ConnectionAborted(c *mysql.Conn, reason string) error {
	hs := &connectionOf(c).handshake
	if hs.err == nil && hs.socket.refusal != nil {
		// Vitess would hang up without telling the client which limit it has exceeded.
		hs.err = hs.socket.refusal
		const firstAnswer = 2 // The server's greeting is packet 0, and the client's login is packet 1.
		sequence := max(*sequenceOf(c), firstAnswer)
		defer writeError(c.Conn, sequence, hs.socket.refusal) //nolint:errcheck // The client may be gone.
	}
	if coded, ok := errors.AsType[*mysql.SQLError](hs.err); ok {
		reason = coded.Message
	}
	metrics.FailedLogins.Inc()
	h.log.Warn("login failed", "client", c.RemoteAddr().String(), "reason", reason)
	return nil
}
