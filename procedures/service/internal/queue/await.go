package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// Await adds a statement's job and returns it once it has ended. The job runs
// here, with run, unless a process of its lane is alive; report hears how far
// that one has come. The end of ctx aborts the job.
//
// If run was called, the job is the zero Job: the caller knows more than its row does.
func (q *Queue) Await(ctx context.Context, j Job, run Runner, report func(Progress)) (Job, error) {
	if err := q.Join(ctx); err != nil {
		return Job{}, err
	}
	j.Token = uuid.NewString()
	j.waiter = q.self.Load()
	defer q.hold(j.Token)()
	live, err := q.crew(ctx)
	if err != nil {
		return Job{}, err
	}
	if live.route(j) == "" {
		j.Lane = "" // What dies with its statement must not come back days later.
	}
	if j.ID, err = q.add(ctx, j); err != nil {
		return Job{}, err
	}
	ended, err := q.wait(ctx, j.ID, run, report)
	if err != nil && ctx.Err() != nil {
		last, cancel := lastWords(ctx)
		defer cancel()
		if ended, err = q.Abort(last, j.ID, "its statement was cancelled"); err == nil && ended.Ended.IsZero() {
			err = ctx.Err()
		}
	} else if err != nil && j.Lane != "" {
		err = fmt.Errorf("%w; job %d may go on without this statement, so see SHOW COMPACTIONS", err, j.ID)
	}
	if ended.Reply != "" {
		// Left behind, it would only take up room until the history is pruned.
		_, _ = q.db.Change(ctx, `UPDATE sinter_jobs SET reply = '' WHERE id = $1`, j.ID)
	}
	return ended, err
}

func (q *Queue) wait(ctx context.Context, id int64, run Runner, report func(Progress)) (Job, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, q.cfg.Pulse/10) {
		j, err := q.Job(ctx, id)
		if err != nil || !j.Ended.IsZero() {
			return j, err
		}
		if j.State == Running {
			report(j.Progress)
		} else if ran, err := q.stepIn(ctx, j, run); ran || err != nil {
			return Job{}, err
		}
		if !sleep(ctx, pause) {
			return Job{}, ctx.Err()
		}
	}
}

// stepIn runs a queued job if no other process will.
func (q *Queue) stepIn(ctx context.Context, j Job, run Runner) (ran bool, _ error) {
	live, err := q.crew(ctx)
	if err != nil || live.route(j) != "" {
		return false, err
	}
	if ran, err = q.attempt(ctx, j, run, false); ran || err != nil {
		return ran, err
	}
	return false, q.reap(ctx) // The table's last job may have died.
}

// Abort stops a job, and returns it as it then is: aborted, or ended otherwise if
// that came first, or still running if its worker takes long to stop.
func (q *Queue) Abort(ctx context.Context, id int64, reason string) (Job, error) {
	const patience = 20 * time.Second
	_, err := q.db.Change(ctx, `UPDATE sinter_jobs SET abort_reason = $1 WHERE id = $2 AND ended_at = 0 AND abort_reason = ''`, text(reason), id)
	if err != nil {
		return Job{}, fmt.Errorf("abort job %d: %w", id, err)
	}
	for deadline := time.Now().Add(patience); ; {
		j, err := q.Job(ctx, id)
		switch {
		case err != nil || !j.Ended.IsZero() || time.Now().After(deadline):
			return j, err
		case j.State == Queued:
			err = q.abandon(ctx, j, Aborted, j.abortReason+" while it was queued")
		default:
			sleep(ctx, q.cfg.Pulse/20)
			err = errors.Join(ctx.Err(), q.reap(ctx))
		}
		if err != nil {
			return j, err
		}
	}
}
