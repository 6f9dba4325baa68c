package session

import (
	"fmt"
	"time"

	"github.com/sinter/sinter/sqlengine/internal/exec"
)

// status returns the present figures of the engine, and the session's own encryption.
func (s *Session) status() exec.Status {
	e := s.engine
	status := exec.Status{
		Uptime:      int(time.Since(e.started).Seconds()),
		Connections: e.lastSession.Load(),
		Questions:   e.lastProcess.Load(),
		TLS:         s.TLS,
	}
	for range e.sessions.Range {
		status.Connected++
	}
	return status
}

// Statistics returns the line that mysqladmin status prints.
func (s *Session) Statistics() string {
	status := s.status()
	return fmt.Sprintf("Uptime: %d  Threads: %d  Questions: %d", status.Uptime, status.Connected, status.Questions)
}
