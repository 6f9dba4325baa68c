package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/state"
)

// A Runner does a job's work, and may report from several goroutines. An Outcome
// counts with an error too. If the job is aborted, the cause of ctx's end is
// fault.ErrAborted.
type Runner func(ctx context.Context, j Job, report func(Progress)) (Outcome, error)

var errTakenOver = errors.New("another process has taken the job over, since this one was silent for too long")

// tableIsFree is the condition that the named job's table has none running. An
// automatic job also lets those of statements, and earlier automatic jobs, go first.
func tableIsFree(job string) string {
	return fmt.Sprintf(`NOT EXISTS (SELECT 1 FROM sinter_jobs other
		WHERE other.ended_at = 0 AND other.namespace = %[1]s.namespace AND other.table_name = %[1]s.table_name
		AND (other.state = 'running' OR %[1]s.automatic AND (NOT other.automatic OR other.id < %[1]s.id)))`, job)
}

// claim starts a queued job in this process, if its table is free.
func (q *Queue) claim(ctx context.Context, id int64) (_ Job, claimed bool, _ error) {
	jobs, err := state.Select(ctx, q.db, jobFields, `UPDATE sinter_jobs SET state = 'running', worker = $1, executor = $2, attempts = attempts + 1, started_at = $3, message = ''
		WHERE id = $4 AND state = 'queued' AND `+tableIsFree("sinter_jobs")+` RETURNING `+jobColumns, q.self.Load(), q.name(), q.now(), id)
	// In PostgreSQL two claims can both find a table free. Its index then stops one.
	const uniqueViolation = "23505"
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) && coded.SQLState() == uniqueViolation {
		return Job{}, false, nil
	}
	if err != nil {
		return Job{}, false, fmt.Errorf("start job %d: %w", id, err)
	}
	if len(jobs) == 0 {
		return Job{}, false, nil
	}
	return jobs[0], true, nil
}

// attempt claims a job, runs it and records its end. If ctx ends meanwhile, the
// job goes back to the queue with giveBack, and is otherwise aborted.
func (q *Queue) attempt(ctx context.Context, j Job, run Runner, giveBack bool) (ran bool, _ error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	defer q.hold(j.Token)()
	claiming, cancel := lastWords(ctx)
	j, claimed, err := q.claim(claiming, j.ID)
	cancel()
	if !claimed {
		return false, err
	}
	o, stopped, failure := q.supervise(ctx, j, run)
	failure = fault.ForAnyReader(failure)

	recording, cancel := lastWords(ctx)
	defer cancel()
	outcome := Succeeded
	switch {
	case failure == nil:
	case errors.Is(stopped, errTakenOver):
		return true, nil
	case errors.Is(stopped, fault.ErrAborted) || stopped != nil && !giveBack:
		outcome = Aborted
		o.Message = Explain(failure, stopped).Error()
		err = q.tell(recording, j, o.Message)
	case stopped != nil:
		return true, q.requeue(recording, j, 0, j.Executor+" was shut down")
	default:
		outcome = Failed
		o.Message = failure.Error()
	}
	count(j.Kind, outcome, q.cfg.Now().Sub(j.Started.Time), o)
	if err := errors.Join(err, q.end(recording, j, outcome, o)); err != nil {
		return true, fmt.Errorf("record the end of job %d: %w", j.ID, err)
	}
	return true, nil
}

// Explain puts the reason why a job was stopped before the error that it ended with.
func Explain(failure, stopped error) error {
	switch {
	case errors.Is(failure, stopped) && !errors.Is(stopped, context.Canceled):
		return failure
	case errors.Is(stopped, context.Canceled):
		stopped = fault.Errorf(fault.ErrAborted, "its statement was cancelled")
	}
	if failure == context.Canceled { //nolint:errorlint // One that is wrapped has more to say.
		return stopped
	}
	return fmt.Errorf("%w: %w", stopped, failure)
}

// supervise runs a claimed job while it watches the job's row. It also returns
// why the job was told to stop, if it was.
func (q *Queue) supervise(ctx context.Context, j Job, run Runner) (o Outcome, stopped, failure error) {
	ctx, stop := context.WithCancelCause(ctx)
	var (
		watcher  sync.WaitGroup
		progress atomic.Pointer[Progress]
	)
	watcher.Go(func() { stop(q.watch(ctx, j, &progress)) })
	defer watcher.Wait()
	defer stop(nil)
	defer fault.Recover(&failure)
	if j.abortReason != "" {
		stop(j.abortion())
	}
	o, failure = run(ctx, j, func(p Progress) { progress.Store(&p) })
	return o, context.Cause(ctx), failure
}

func (j Job) abortion() error {
	return fault.Errorf(fault.ErrAborted, "%s", cmp.Or(j.abortReason, j.Message))
}

// watch saves a job's progress until there is a reason to stop the job. Trouble
// with the database is none: a job that is run twice changes no row.
func (q *Queue) watch(ctx context.Context, j Job, progress *atomic.Pointer[Progress]) error {
	for sleep(ctx, q.cfg.Pulse/5) {
		if p := progress.Swap(nil); p != nil {
			_, _ = q.db.Change(ctx, `UPDATE sinter_jobs SET phase = $1, done = $2, total = $3 WHERE id = $4 AND attempts = $5`, p.Phase, p.Done, p.Total, j.ID, j.Attempts)
		}
		switch now, err := q.Job(ctx, j.ID); {
		case err != nil:
		case now.State != Running || now.Attempts != j.Attempts:
			return errTakenOver
		case now.abortReason != "":
			return now.abortion()
		}
	}
	return context.Cause(ctx)
}
