package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/procedures"
)

// A Runner does a job's work. It may call report from several goroutines. Its
// result is recorded even if it returns an error. If the job is aborted, the
// cause of ctx's end is fault.ErrAborted. If this process or that of the job's
// statement is shut down, the cause is fault.ErrShutdown.
type Runner func(ctx context.Context, j Job, report func(procedures.Event)) (procedures.Result, error)

var errTakenOver = errors.New("another process has taken the job over, since this one was silent for too long")

// tableIsFree is the SQL condition that the table of the named job has none running.
// An automatic job also lets those of statements, and earlier automatic jobs, go first.
func tableIsFree(job string) string {
	return fmt.Sprintf(`NOT EXISTS (SELECT 1 FROM sinter_jobs other
		WHERE other.ended_at = 0 AND other.namespace = %[1]s.namespace AND other.table_name = %[1]s.table_name
		AND (other.state = 'running' OR %[1]s.automatic AND (NOT other.automatic OR other.id < %[1]s.id)))`, job)
}

// An attempt is one run of a job by this process. It must end with finish.
type attempt struct {
	queue   *Queue
	job     Job
	release func()
}

// claim marks a queued job as running in this process. It returns nil if the job's
// table is busy, or if another process was quicker.
func (q *Queue) claim(ctx context.Context, j Job) (*attempt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	release := q.hold(j.Token)

	// A cancellation must not leave it in doubt whether the update happened.
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	claimed, err := state.Select(ctx, q.db, jobFields, `
		UPDATE sinter_jobs
		SET state = 'running', worker = $1, executor = $2, attempts = attempts + 1, started_at = $3, message = ''
		WHERE id = $4 AND state = 'queued' AND `+tableIsFree("sinter_jobs")+`
		RETURNING `+jobColumns,
		q.self.Load(), q.name(), q.now(), j.ID)
	if len(claimed) > 0 {
		return &attempt{queue: q, job: claimed[0], release: release}, nil
	}

	release()
	// In PostgreSQL two claims can both find a table free. Its index then stops one.
	if err == nil || isUniqueViolation(err) {
		return nil, nil
	}
	return nil, fmt.Errorf("start job %d: %w", j.ID, err)
}

func isUniqueViolation(err error) bool {
	var coded interface{ SQLState() string }
	return errors.As(err, &coded) && coded.SQLState() == "23505"
}

// A runMode says on whose behalf an attempt runs.
type runMode int

const (
	// asWorker runs a job from the queue. If the process shuts down, the job goes back there.
	asWorker runMode = iota
	// asWaiter runs a job within its own statement, so that cancelling that aborts the job.
	asWaiter
)

// finish runs the job and records how it ended.
func (a *attempt) finish(ctx context.Context, run Runner, mode runMode) error {
	defer a.release()
	q := a.queue
	j := a.job
	result, stopped, failure := a.supervise(ctx, run)

	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	var reply string
	if mode == asWorker && !j.Automatic {
		reply = encodeReply(q.sendRows(ctx, j, result), failure)
	}
	// Unlike the reply, the history is open to every reader of the table.
	failure = fault.ForAnyReader(failure)

	var (
		final      string
		abandonErr error
	)
	switch {
	case failure == nil:
		final = Succeeded
		result.Message = j.historyMessage(result)
	case errors.Is(stopped, errTakenOver):
		return nil
	case errors.Is(stopped, fault.ErrAborted), stopped != nil && mode == asWaiter:
		final = Aborted
		result.Message = WithCause(failure, stopped).Error()
		abandonErr = q.notifyAbandoned(ctx, j, result.Message)
	case stopped != nil:
		result.Message = j.Result.Executor + " was shut down"
		if hasFiles(result) {
			result.Message += " after the job had " + Replacement(result)
		}
		return q.requeue(ctx, j, 0, result)
	default:
		final = Failed
		result.Message = failure.Error()
	}

	count(j.Kind, final, q.cfg.Now().Sub(j.Started.Time), result)
	endErr := q.end(ctx, j, final, result, reply)
	if err := errors.Join(abandonErr, endErr); err != nil {
		return fmt.Errorf("record the end of job %d: %w", j.ID, err)
	}
	return nil
}

// WithCause puts the reason why a job was stopped before the error that it ended with.
func WithCause(failure, stopped error) error {
	if errors.Is(stopped, context.Canceled) {
		stopped = fault.Errorf(fault.ErrAborted, "its statement was cancelled")
	} else if errors.Is(failure, stopped) {
		return failure
	}
	if failure == context.Canceled { //nolint:errorlint // One that is wrapped has more to say.
		return stopped
	}
	return fmt.Errorf("%w: %w", stopped, failure)
}

// supervise runs the job while it watches the job's row. It also returns why the
// job was told to stop, if it was.
func (a *attempt) supervise(ctx context.Context, run Runner) (result procedures.Result, stopped, failure error) {
	ctx, stop := context.WithCancelCause(ctx)
	var (
		watcher  sync.WaitGroup
		progress atomic.Pointer[procedures.Event]
	)
	watcher.Go(func() { stop(a.watch(ctx, &progress)) })
	defer watcher.Wait()
	defer stop(nil)
	defer fault.Recover(&failure)

	if a.job.abortReason != "" {
		stop(a.job.abortError())
	}
	result, failure = run(ctx, a.job, func(e procedures.Event) { progress.Store(&e) })
	return result, context.Cause(ctx), failure
}

// abortError returns the cause with which a job is stopped once its row has a reason for that.
func (j Job) abortError() error {
	if j.abortReason == waiterShutDown {
		return fault.Errorf(fault.ErrAborted, "%w", fault.Errorf(fault.ErrShutdown, waiterShutDown))
	}
	return fault.Errorf(fault.ErrAborted, "%s", cmp.Or(j.abortReason, j.Result.Message))
}

// watch saves the job's progress until there is a reason to stop the job, and returns
// that. Trouble with the database is no reason, because a job that runs twice changes no row.
func (a *attempt) watch(ctx context.Context, progress *atomic.Pointer[procedures.Event]) error {
	q := a.queue
	for retry.Sleep(ctx, q.cfg.Pulse/5) == nil {
		if e := progress.Swap(nil); e != nil {
			_, _ = q.db.Change(ctx,
				`UPDATE sinter_jobs SET phase = $1, done = $2, total = $3 WHERE id = $4 AND attempts = $5`,
				e.Phase, e.Done, e.Total, a.job.ID, a.job.Attempts)
		}
		current, err := q.Job(ctx, a.job.ID)
		if err != nil {
			continue
		}
		if current.State != Running || current.Attempts != a.job.Attempts {
			return errTakenOver
		}
		if current.abortReason != "" {
			return current.abortError()
		}
	}
	return context.Cause(ctx)
}
