package wire

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// lastWriteTimeout is how long a client whose connection is ending may take to read why.
	lastWriteTimeout = 5 * time.Second
	// writeCheck is how often a write that is blocked looks whether it should go on waiting.
	writeCheck = 100 * time.Millisecond
	// hurryTime is for how long a call of hurry counts. A statement that needs the memory calls again.
	hurryTime = time.Second
	// backlogRatio limits a backlog to so many times the memory that it is to free.
	backlogRatio = 2
)

var errWriteTimeout = errors.New("the client has read nothing for net_write_timeout")

// A sender is the socket of a client, who may stop reading. A write fails once it has made no
// progress for net_write_timeout, and so do all later ones.
//
// Until then, the statement that is blocked keeps its memory, such as the rows of a sort. If another
// statement needs that, the rest of the result goes into a temporary file, the backlog, so that the
// blocked statement can end. The backlog is sent afterwards. It lies below TLS, and so is encrypted
// if the connection is.
type sender struct {
	net.Conn
	ctx     context.Context // the connection's
	timeout atomic.Int64    // net_write_timeout, as a time.Duration

	// mayHurry says that a result is being sent, and that its backlog has room.
	mayHurry atomic.Bool
	hurried  atomic.Pointer[hurry] // the latest request, or nil

	mu        sync.Mutex // TLS may write while it reads, which another goroutine does
	err       error      // why writes fail
	lastCall  time.Time  // the deadline for all writes; zero until the connection is ending
	backlog   *os.File   // nil unless it has something to send
	stored    int64      // the bytes in it
	forwarded int64      // those of them that have been sent
}

// A hurry is a request not to wait for the client.
type hurry struct {
	until time.Time
	bytes int64 // the most that the backlog may take
}

// hurry implements memory.HurryFunc.
func (s *sender) hurry(held int64) bool {
	if !s.mayHurry.Load() {
		return false
	}
	s.hurried.Store(&hurry{until: time.Now().Add(hurryTime), bytes: backlogRatio * held})
	return true
}

// inHurry returns the request that counts now, or nil.
func (s *sender) inHurry() *hurry {
	h := s.hurried.Load()
	if h == nil || !s.mayHurry.Load() || time.Now().After(h.until) {
		return nil
	}
	return h
}

func (s *sender) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := b
	for len(rest) > 0 && s.err == nil {
		if h := s.inHurry(); h != nil {
			if s.store(rest, h.bytes) {
				return len(b), nil
			}
			s.mayHurry.Store(false)
		}
		if s.sendBacklog() {
			rest = rest[s.send(rest):]
		}
	}
	return len(b) - len(rest), s.err
}

// endResult says that a statement has ended, and sends its backlog. A failure shows at the next write.
func (s *sender) endResult() {
	s.mayHurry.Store(false)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sendBacklog()
	s.closeBacklog()
}

// failure returns why writes fail, or nil.
func (s *sender) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// send writes to the socket, and returns how much it took. It stops early in a hurry, or if it sets s.err.
func (s *sender) send(b []byte) (sent int) {
	progress := time.Now()
	for {
		_ = s.SetWriteDeadline(time.Now().Add(writeCheck)) // It fails only on a closed socket, and so will Write.
		n, err := s.Conn.Write(b[sent:])
		sent += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			s.err = err
			return sent
		}
		if n > 0 {
			progress = time.Now()
		}
		s.err = s.overdue(progress)
		if s.err != nil || s.inHurry() != nil {
			return sent
		}
	}
}

// overdue returns an error if a write that last made progress at the given time must be given up.
func (s *sender) overdue(progress time.Time) error {
	if time.Since(progress) >= time.Duration(s.timeout.Load()) {
		return errWriteTimeout
	}
	if s.ctx.Err() == nil {
		return nil
	}
	s.lastCall = cmp.Or(s.lastCall, time.Now().Add(lastWriteTimeout))
	if time.Now().After(s.lastCall) {
		return os.ErrDeadlineExceeded
	}
	return nil
}

// store adds b to the backlog, and reports whether it could. If not, the result is simply sent at
// the client's pace, so the reason does not matter.
func (s *sender) store(b []byte, limit int64) bool {
	if s.stored+int64(len(b)) > limit {
		return false
	}
	if s.backlog == nil {
		f, err := os.CreateTemp("", "sinter-result-")
		if err != nil {
			return false
		}
		_ = os.Remove(f.Name()) // Without a name, it disappears with the process.
		s.backlog = f
	}
	if _, err := s.backlog.WriteAt(b, s.stored); err != nil {
		return false
	}
	s.stored += int64(len(b))
	return true
}

// sendBacklog reports whether it has sent all of the backlog. Like send, it may stop early.
func (s *sender) sendBacklog() bool {
	if s.backlog == nil {
		return true
	}
	buf := make([]byte, 32<<10)
	for s.forwarded < s.stored {
		if s.err != nil || s.inHurry() != nil {
			return false
		}
		part := buf[:min(int64(len(buf)), s.stored-s.forwarded)]
		if _, err := s.backlog.ReadAt(part, s.forwarded); err != nil {
			s.err = err
			return false
		}
		s.forwarded += int64(s.send(part))
	}
	s.closeBacklog()
	return true
}

func (s *sender) closeBacklog() {
	if s.backlog != nil {
		_ = s.backlog.Close() // Nothing will read it again.
	}
	s.backlog = nil
	s.stored = 0
	s.forwarded = 0
}
