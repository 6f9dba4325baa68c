// Package queue keeps jobs in the state database, from their start to the end of
// their history, and gets each of them run by one process at a time.
//
// A job's row says what is true. River carries tickets, each of which invites one
// worker to claim one job. A ticket for a job that cannot be claimed is dropped,
// and a waiting job that lacks one gets a new one. So a ticket too many is
// harmless, and no crash can lose a job.
package queue

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"github.com/sinter/sinter/internal/state"
)

// A Role is the part that a process plays.
type Role string

// The roles. A Client runs only the jobs that it waits for.
const (
	Client    Role = "client"
	Server    Role = "server"
	Compactor Role = "compactor"
)

// Config describes this process.
type Config struct {
	Role Role
	Log  *slog.Logger
	// Now is the clock of the history. Leases follow the database's.
	Now func() time.Time
	// Lease is how long a process may be silent before its jobs are taken over.
	Lease time.Duration
	// Pulse is the time between two signs of life.
	Pulse time.Duration
	// Abandon is called before an automatic job is aborted or given up, so that
	// the next check need not queue it again.
	Abandon func(ctx context.Context, j Job, why string) error
}

// A Queue is one process's handle on the jobs. It is safe for concurrent use.
type Queue struct {
	db      *state.DB
	cfg     Config
	tickets *river.Client[*sql.Tx] // only inserts
	process process

	self  atomic.Int64 // this process's worker id; 0 until it joins
	slots atomic.Int64
	// When it last renewed its lease, and last did so after a gap, in milliseconds.
	// They are by the wall clock, since the monotonic one stops while a machine sleeps.
	beaten, resumed atomic.Int64

	joining sync.Mutex
	leave   func() // ends the heartbeat

	mu   sync.Mutex
	held map[string]int // the tokens of the jobs that this process runs or waits for
}

// Open returns a queue, which must be closed before the database is.
func Open(db *state.DB, cfg Config) (*Queue, error) {
	cfg.Lease = cmp.Or(cfg.Lease, 15*time.Second)
	cfg.Pulse = cmp.Or(cfg.Pulse, time.Second)
	tickets, err := river.NewClient(db.River(), &river.Config{Logger: quiet(cfg.Log), PollOnly: true})
	if err != nil {
		return nil, fmt.Errorf("open the job queue: %w", err)
	}
	return &Queue{db: db, cfg: cfg, tickets: tickets, process: thisProcess(), held: map[string]int{}}, nil
}

// Close takes this process off the list of workers.
func (q *Queue) Close() error {
	q.joining.Lock()
	defer q.joining.Unlock()
	if q.leave == nil {
		return nil
	}
	q.leave()
	q.leave = nil
	ctx, cancel := lastWords(context.Background())
	defer cancel()
	_, err := q.db.Change(ctx, `DELETE FROM sinter_workers WHERE id = $1`, q.self.Load())
	return err
}

// hold marks a job as attended to by this process, until release is called.
func (q *Queue) hold(token string) (release func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held[token]++
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.held[token]--
		if q.held[token] == 0 {
			delete(q.held, token)
		}
	}
}

func (q *Queue) holds(token string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.held[token] > 0
}

// lastWords is a context for recording an end, which ctx's own end must not prevent.
func lastWords(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// quiet leaves out River's account of its routine work.
func quiet(log *slog.Logger) *slog.Logger { return slog.New(warningsOnly{log.Handler()}) }

type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && ctx.Err() == nil && h.Handler.Enabled(ctx, level)
}
