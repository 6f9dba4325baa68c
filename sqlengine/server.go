package sqlengine

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/sinter/sinter/sqlengine/internal/wire"
)

// ErrNoPassword is Listen's refusal to expose a server that has no password.
var ErrNoPassword = errors.New("root has no password, so only a loopback address is allowed")

// ServerConfig says where a server listens and whom it admits.
type ServerConfig struct {
	Address      string // host:port; port 0 picks a free one
	RootPassword string // may be empty only on a loopback address
}

// A Server speaks the MySQL protocol.
type Server struct {
	engine   *Engine
	listener net.Listener
	password string
}

// Listen opens a server's socket, which Serve closes.
func (e *Engine) Listen(cfg ServerConfig) (*Server, error) {
	// The address that is checked is the one that is bound, whatever DNS says next.
	addr, err := net.ResolveTCPAddr("tcp", cfg.Address)
	if err == nil && cfg.RootPassword == "" && !addr.IP.IsLoopback() {
		err = ErrNoPassword
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", cfg.Address, err)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Server{engine: e, listener: listener, password: cfg.RootPassword}, nil
}

// Addr is the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Serve answers clients until ctx ends. It then cancels their statements, and
// returns once those have cleaned up. It may be called once.
func (s *Server) Serve(ctx context.Context) error {
	return wire.Serve(ctx, s.listener, s.engine.sessions, s.password, s.engine.log)
}
