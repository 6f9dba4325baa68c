package queue

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/state"
)

// Work runs the jobs of this process's role until ctx ends, and then gives back
// those under way. It asks slots once a pulse how many to run at once.
func (q *Queue) Work(ctx context.Context, slots func() int, run Runner) error {
	q.slots.Store(int64(slots()))
	if err := q.Join(ctx); err != nil {
		return err
	}

	// Whatever ends ctx, its jobs see a shutdown, at which they keep the work that they have finished.
	jobCtx, shutDown := context.WithCancelCause(context.WithoutCancel(ctx))
	w := &workLoop{queue: q, finish: func(a *attempt) error { return a.finish(jobCtx, run, asWorker) }}
	defer w.jobs.Wait()
	defer shutDown(fault.ErrShutdown)

	resize := time.NewTicker(q.cfg.Pulse)
	defer resize.Stop()
	poll := time.NewTicker(q.cfg.Pulse / 5)
	defer poll.Stop()
	failing := false
	for {
		err := w.fillSlots(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			q.cfg.Log.Warn("cannot start the queued jobs; trying again", "error", err)
		}
		failing = err != nil

		select {
		case <-ctx.Done():
			return nil
		case <-resize.C:
			q.slots.Store(int64(slots()))
		case <-poll.C:
		case <-q.changed:
		}
	}
}

// wake makes Work look for jobs now. Changes by other processes wait for its next poll.
func (q *Queue) wake() {
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

// A workLoop is one call of Work.
type workLoop struct {
	queue   *Queue
	finish  func(*attempt) error
	jobs    sync.WaitGroup
	running atomic.Int64
}

func (w *workLoop) hasFreeSlot() bool { return w.running.Load() < w.queue.slots.Load() }

// fillSlots starts jobs until every slot is taken or no job is ready.
func (w *workLoop) fillSlots(ctx context.Context) error {
	if !w.hasFreeSlot() {
		return nil
	}
	ready, err := w.queue.ready(ctx)
	if err != nil {
		return err
	}
	for _, j := range ready {
		if !w.hasFreeSlot() {
			break
		}
		if err := w.start(ctx, j); err != nil {
			return err
		}
	}
	return nil
}

// start runs a job in the background, unless another process claims it first.
func (w *workLoop) start(ctx context.Context, j Job) error {
	q := w.queue
	a, err := q.claim(ctx, j)
	if a == nil {
		return err
	}
	w.running.Add(1)
	w.jobs.Go(func() {
		// Both a slot and the job's table become free.
		defer q.wake()
		defer w.running.Add(-1)
		if err := w.finish(a); err != nil {
			q.cfg.Log.Warn("cannot record how a job ended", "job", j.ID, "error", err)
		}
	})
	return nil
}

// ready returns the jobs that this process could start now: those of statements
// first, and otherwise the oldest. It fills in only what claim and route need.
//
// A statement that waits for a table only polls, so a worker would always be quicker.
// Workers therefore leave a table alone while a statement has waited longer.
func (q *Queue) ready(ctx context.Context) ([]Job, error) {
	fields := func(j *Job) []any { return []any{&j.ID, &j.Token, &j.Lane, &j.waiter} }
	queued, err := state.Select(ctx, q.db, fields, `
		SELECT id, token, lane, waiter FROM sinter_jobs j
		WHERE ended_at = 0 AND state = 'queued' AND lane <> '' AND `+tableIsFree("j")+`
		AND NOT EXISTS (SELECT 1 FROM sinter_jobs earlier
			WHERE earlier.ended_at = 0 AND earlier.namespace = j.namespace AND earlier.table_name = j.table_name
			AND earlier.waiter <> 0 AND earlier.id < j.id)
		ORDER BY automatic, id`)
	if err != nil {
		return nil, fmt.Errorf("read the jobs: %w", err)
	}
	if len(queued) == 0 {
		return nil, nil
	}
	live, err := q.liveWorkers(ctx)
	if err != nil {
		return nil, err
	}
	var ours []Job
	for _, j := range queued {
		if live.route(j) == q.cfg.Role {
			ours = append(ours, j)
		}
	}
	return ours, nil
}
