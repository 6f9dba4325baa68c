package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/procedures"
)

// Await adds a statement's job and returns it once it has ended. If a process of the
// job's lane is alive, that one does the work, and report hears how far it has come.
// Otherwise the job runs here, with run. The end of ctx aborts the job.
//
// If run was called, Await returns the zero Job: the caller knows more than its row does.
func (q *Queue) Await(ctx context.Context, j Job, run Runner, report func(procedures.Event)) (Job, error) {
	if err := q.Join(ctx); err != nil {
		return Job{}, err
	}
	j.Token = uuid.NewString()
	j.waiter = q.self.Load()
	defer q.hold(j.Token)()
	defer q.expectRows(j.Token)()

	live, err := q.liveWorkers(ctx)
	if err != nil {
		return Job{}, err
	}
	if live.route(j) == "" {
		j.Lane = "" // A job that dies with its statement must not come back days later.
	}
	if j.ID, err = q.add(ctx, j); err != nil {
		return Job{}, err
	}

	ended, err := q.wait(ctx, j.ID, run, report)
	if err != nil && ctx.Err() != nil {
		ended, err = q.abortCancelled(ctx, j.ID)
	} else if err != nil && j.Lane != "" {
		err = fmt.Errorf("%w; job %d may go on without this statement, so see SHOW COMPACTIONS", err, j.ID)
	}
	ended.Result.More = q.handedRows(ended)
	if ended.reply != "" {
		// A reply that stayed would only take up room until the history is pruned.
		_, _ = q.db.Change(ctx, `UPDATE sinter_jobs SET reply = '' WHERE id = $1`, j.ID)
	}
	return ended, err
}

// waiterShutDown is the reason for an abort at which the job keeps the work that it has finished.
const waiterShutDown = "the process of its statement was shut down"

// abortCancelled aborts the job of a statement whose context has ended.
func (q *Queue) abortCancelled(ctx context.Context, id int64) (Job, error) {
	cleanup, cancel := cleanupContext(ctx)
	defer cancel()
	reason := "its statement was cancelled"
	if errors.Is(context.Cause(ctx), fault.ErrShutdown) {
		reason = waiterShutDown
	}
	j, err := q.Abort(cleanup, id, reason)
	if err == nil && j.Ended.IsZero() {
		return j, ctx.Err()
	}
	return j, err
}

// wait polls a job until it has ended, and runs it here if no other process will.
func (q *Queue) wait(ctx context.Context, id int64, run Runner, report func(procedures.Event)) (Job, error) {
	pause := retry.Backoff{First: time.Millisecond, Max: q.cfg.Pulse / 10}
	for poll := 0; ; poll++ {
		j, err := q.Job(ctx, id)
		if err != nil || !j.Ended.IsZero() {
			return j, err
		}
		if j.State == Running {
			report(j.Progress)
		} else if ran, err := q.runIfUnserved(ctx, j, run); ran || err != nil {
			return Job{}, err
		}
		if err := retry.Sleep(ctx, pause.Delay(poll)); err != nil {
			return Job{}, err
		}
	}
}

// runIfUnserved runs a queued job if no worker is there to take it.
func (q *Queue) runIfUnserved(ctx context.Context, j Job, run Runner) (ran bool, err error) {
	live, err := q.liveWorkers(ctx)
	if err != nil || live.route(j) != "" {
		return false, err
	}
	a, err := q.claim(ctx, j)
	if err != nil {
		return false, err
	}
	if a == nil {
		// The table may be busy only because the worker of its last job has died.
		return false, q.reap(ctx)
	}
	return true, a.finish(ctx, run, asWaiter)
}

// Abort stops a job, and returns it as it then is: aborted, or ended otherwise if
// that came first, or still running if its worker takes long to stop.
func (q *Queue) Abort(ctx context.Context, id int64, reason string) (Job, error) {
	const patience = 20 * time.Second
	_, err := q.db.Change(ctx,
		`UPDATE sinter_jobs SET abort_reason = $1 WHERE id = $2 AND ended_at = 0 AND abort_reason = ''`,
		storable(reason), id)
	if err != nil {
		return Job{}, fmt.Errorf("abort job %d: %w", id, err)
	}

	deadline := time.Now().Add(patience)
	for {
		j, err := q.Job(ctx, id)
		if err != nil || !j.Ended.IsZero() || time.Now().After(deadline) {
			return j, err
		}
		if j.State == Queued {
			if err := q.abandon(ctx, j, Aborted, j.abortReason+" while it was queued"); err != nil {
				return j, err
			}
			continue
		}
		// A live worker sees the reason in the row. A dead one has to be noticed.
		if err := retry.Sleep(ctx, q.cfg.Pulse/20); err != nil {
			return j, err
		}
		if err := q.reap(ctx); err != nil {
			return j, err
		}
	}
}
