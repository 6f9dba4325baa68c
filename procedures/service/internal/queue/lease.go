package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/sinter/sinter/internal/retry"
)

// Join makes this process a worker until Close. It does nothing the second time.
func (q *Queue) Join(ctx context.Context) error {
	q.joining.Lock()
	defer q.joining.Unlock()
	if q.stopHeartbeat != nil {
		return nil
	}
	if err := q.prune(ctx); err != nil {
		return fmt.Errorf("prune the history: %w", err)
	}
	if err := q.register(ctx); err != nil {
		return fmt.Errorf("join the workers: %w", err)
	}

	background, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	q.stopHeartbeat = func() {
		stop()
		<-stopped
	}
	go func() {
		defer close(stopped)
		q.heartbeat(background)
	}()
	return nil
}

func (q *Queue) register(ctx context.Context) error {
	var id int64
	err := q.db.QueryRowContext(ctx, `
		INSERT INTO sinter_workers (role, host, pid, pid_space, slots, started_at, seen_at)
		VALUES ($1, $2, $3, $4, $5, `+q.db.Clock()+`, `+q.db.Clock()+`) RETURNING id`,
		string(q.cfg.Role), q.process.host, q.process.pid, q.process.pidSpace, q.slots.Load(),
	).Scan(&id)
	if err != nil {
		return err
	}
	q.self.Store(id)
	q.noteRenewal()
	return nil
}

// renewLease tells the other processes that this one is alive. If they have already
// given it up for dead, it registers as a new worker.
func (q *Queue) renewLease(ctx context.Context) error {
	known, err := q.db.Change(ctx,
		`UPDATE sinter_workers SET seen_at = `+q.db.Clock()+`, slots = $1 WHERE id = $2`,
		q.slots.Load(), q.self.Load())
	if err != nil {
		return err
	}
	if !known {
		q.cfg.Log.Warn("this process was silent for too long, and others have taken over its jobs")
		return q.register(ctx)
	}
	q.noteRenewal()
	return nil
}

func (q *Queue) noteRenewal() {
	now := time.Now().UnixMilli()
	if q.renewalIsLate(now) {
		q.resumedAt.Store(now)
	}
	q.renewedAt.Store(now)
}

func (q *Queue) renewalIsLate(now int64) bool {
	last := q.renewedAt.Load()
	return last != 0 && now-last > q.cfg.Lease.Milliseconds()/2
}

// trustsLeases reports whether an expired lease means a dead worker. Whatever has
// kept this process from renewing its lease, such as a stalled database, may have
// kept the others too, and they need a few pulses to catch up.
func (q *Queue) trustsLeases() bool {
	now := time.Now().UnixMilli()
	grace := 5 * q.cfg.Pulse.Milliseconds()
	return !q.renewalIsLate(now) && now-q.resumedAt.Load() >= grace
}

// heartbeat renews the lease, frees the jobs of dead workers, and prunes the history, until ctx ends.
func (q *Queue) heartbeat(ctx context.Context) {
	pruned := time.Now()
	failing := false
	for retry.Sleep(ctx, q.cfg.Pulse) == nil {
		err := q.renewLease(ctx)
		if err == nil {
			err = q.reap(ctx)
		}
		if err == nil && time.Since(pruned) > time.Hour {
			pruned = time.Now()
			err = q.prune(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			q.cfg.Log.Warn("cannot reach the state database; trying again", "error", err)
		}
		failing = err != nil
	}
}
