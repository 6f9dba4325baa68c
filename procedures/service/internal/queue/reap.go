package queue

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinter/sinter/procedures"
)

// maxTakeovers stops a job that kills its workers from killing them all.
const maxTakeovers = 3

// reap removes dead workers, and frees the jobs that they ran or waited for.
func (q *Queue) reap(ctx context.Context) error {
	_, dead, err := q.listWorkers(ctx)
	if err != nil {
		return err
	}
	for _, w := range dead {
		if w.expired && !q.trustsLeases() {
			continue
		}
		_, err := q.db.Change(ctx,
			`DELETE FROM sinter_workers WHERE id = $1 AND seen_at = $2`, w.ID, w.Seen.UnixMilli())
		if err != nil {
			return fmt.Errorf("remove a dead worker: %w", err)
		}
	}
	if err := q.forEachLost(ctx, `state = 'running'`, "worker", q.takeOver); err != nil {
		return err
	}
	return q.forEachLost(ctx, `state = 'queued' AND waiter <> 0`, "waiter", q.dropWaiter)
}

// forEachLost calls free with each job whose process, as named in a column, is gone.
// That includes this process, for a job whose start or end it failed to record.
func (q *Queue) forEachLost(
	ctx context.Context, condition, column string, free func(context.Context, Job) error,
) error {
	self := q.self.Load()
	gone := fmt.Sprintf(`(%[1]s = $1 OR %[1]s NOT IN (SELECT id FROM sinter_workers))`, column)
	jobs, err := q.jobs(ctx, `ended_at = 0 AND `+condition+` AND `+gone, self)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		owner := j.worker
		if j.State == Queued {
			owner = j.waiter
		}
		if owner == self && q.holds(j.Token) {
			continue
		}
		if err := free(ctx, j); err != nil {
			return fmt.Errorf("free job %d: %w", j.ID, err)
		}
	}
	return nil
}

// takeOver queues the job of a dead worker again, or ends it if it cannot run again.
func (q *Queue) takeOver(ctx context.Context, j Job) error {
	lost := j.Result.Executor + " stopped without a word"
	switch {
	case j.abortReason != "":
		return q.abandon(ctx, j, Aborted, j.abortReason+", and "+lost)
	case j.Lane == "":
		return q.abandon(ctx, j, Failed, lost+"; the table is whole, and the statement can be run again")
	case j.Takeovers+1 >= maxTakeovers:
		why := fmt.Sprintf("%d workers in turn died with this job, the last being %s; check their memory",
			maxTakeovers, j.Result.Executor)
		return q.abandon(ctx, j, Failed, why)
	default:
		return q.requeue(ctx, j, 1, procedures.Result{Message: lost})
	}
}

// dropWaiter deals with a queued job whose statement no longer waits for it.
func (q *Queue) dropWaiter(ctx context.Context, j Job) error {
	if j.Lane == "" {
		return q.abandon(ctx, j, Aborted, "the statement that waited for it has gone")
	}
	_, err := q.db.Change(ctx, `UPDATE sinter_jobs SET waiter = 0 WHERE id = $1`, j.ID)
	return err
}

// requeue gives a running job back, unless it has moved on since it was read.
func (q *Queue) requeue(ctx context.Context, j Job, takeovers int, r procedures.Result) error {
	r.Message += "; waiting for another worker"
	r = j.orEarlierFiles(r)
	_, err := q.db.Change(ctx, `
		UPDATE sinter_jobs SET
			state = 'queued', worker = 0, takeovers = takeovers + $1, message = $2, phase = '', done = 0, total = 0,
			files_before = $3, files_after = $4, bytes_before = $5, bytes_after = $6
		WHERE id = $7 AND state = 'running' AND attempts = $8`,
		takeovers, storable(r.Message),
		r.Before.Files, r.After.Files, r.Before.Bytes, r.After.Bytes,
		j.ID, j.Attempts)
	return err
}

// abandon ends a job that has no result of its own.
func (q *Queue) abandon(ctx context.Context, j Job, final, why string) error {
	notifyErr := q.notifyAbandoned(ctx, j, why)
	endErr := q.end(ctx, j, final, procedures.Result{Message: why}, "")
	return errors.Join(notifyErr, endErr)
}

func (q *Queue) notifyAbandoned(ctx context.Context, j Job, why string) error {
	if !j.Automatic {
		return nil
	}
	return q.cfg.Abandon(ctx, j, why)
}
