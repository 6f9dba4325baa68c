// Package queue keeps jobs in the state database, from their start to the end of
// their history, and gets each of them run by one process at a time.
//
// A job's row is the only record of its state. Workers poll for queued rows, and
// claim one with an update that only one of them can win. Each process renews a
// lease, and the others queue its jobs again when that runs out. So no crash can
// lose a job.
package queue

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/procedures"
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
	// Now is the clock of the history. Leases follow the database's clock.
	Now func() time.Time
	// Lease is how long a process may be silent before its jobs are taken over.
	Lease time.Duration
	// Pulse is the time between two renewals of the lease.
	Pulse time.Duration
	// Abandon is called before an automatic job is aborted or given up, so that
	// the next check need not queue it again.
	Abandon func(ctx context.Context, j Job, why string) error
}

// A Queue is one process's handle on the jobs. It is safe for concurrent use.
type Queue struct {
	db      *state.DB
	cfg     Config
	process process
	changed chan struct{} // wakes Work

	self  atomic.Int64 // this process's worker id; 0 until it joins
	slots atomic.Int64
	// renewedAt is when this process last renewed its lease, and resumedAt when it
	// last did so after a gap. Both are milliseconds by the wall clock, since the
	// monotonic clock stops while a machine sleeps.
	renewedAt atomic.Int64
	resumedAt atomic.Int64

	joining       sync.Mutex
	stopHeartbeat func()

	mu   sync.Mutex
	held map[string]int // the tokens of the jobs that this process runs or waits for
	// handed has the tokens of the jobs that this process waits for, and for each
	// the rows of the attempts that have run here, by their numbers. See handOver.
	handed map[string]map[int]procedures.RowStream
}

// New returns a queue, which must be closed before the database is.
func New(db *state.DB, cfg Config) *Queue {
	cfg.Lease = cmp.Or(cfg.Lease, 15*time.Second)
	cfg.Pulse = cmp.Or(cfg.Pulse, time.Second)
	return &Queue{
		db:      db,
		cfg:     cfg,
		process: thisProcess(),
		changed: make(chan struct{}, 1),
		held:    map[string]int{},
		handed:  map[string]map[int]procedures.RowStream{},
	}
}

// Close takes this process off the list of workers.
func (q *Queue) Close() error {
	q.joining.Lock()
	defer q.joining.Unlock()
	if q.stopHeartbeat == nil {
		return nil
	}
	q.stopHeartbeat()
	q.stopHeartbeat = nil

	ctx, cancel := cleanupContext(context.Background())
	defer cancel()
	_, err := q.db.Change(ctx, `DELETE FROM sinter_workers WHERE id = $1`, q.self.Load())
	return err
}

// hold marks a job as one that this process runs or waits for, until release is
// called. reap would otherwise take the job for one that this process has lost.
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

// cleanupContext returns a context that outlives ctx by up to 30 seconds,
// so that a cancelled job can still save its final state.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}
