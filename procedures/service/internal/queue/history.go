package queue

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/storage"
)

// Check is the kind of a periodic check, which has no table.
const Check = "check"

// Checks have a limit of their own, so that they never push a job out.
const (
	keepJobsFor = 30 * 24 * time.Hour
	keepChecks  = 1000
)

// History yields the jobs of a table, or with nil all jobs and checks, newest first.
func (q *Queue) History(ctx context.Context, table *storage.Name) iter.Seq2[Job, error] {
	const page = 1000
	condition := `id < $1 AND (ended_at = 0 OR ended_at >= $2)`
	args := []any{int64(math.MaxInt64), q.oldest()}
	if table != nil {
		condition = condition + ` AND namespace = $3 AND table_name = $4`
		args = append(args, table.Namespace, table.Table)
	}
	return func(yield func(Job, error) bool) {
		// With no service about, nothing else would notice a process that has died.
		err := q.reap(ctx)
		for more := true; more && err == nil; {
			var jobs []Job
			jobs, err = q.jobs(ctx, fmt.Sprintf(`%s ORDER BY id DESC LIMIT %d`, condition, page), args...)
			for _, j := range jobs {
				args[0] = j.ID
				if !yield(j, nil) {
					return
				}
			}
			more = len(jobs) == page
		}
		if err != nil {
			yield(Job{}, err)
		}
	}
}

func (q *Queue) oldest() int64 { return q.cfg.Now().Add(-keepJobsFor).UnixMilli() }

func (q *Queue) prune(ctx context.Context) error {
	_, err := q.db.Change(ctx, `DELETE FROM sinter_jobs WHERE ended_at > 0 AND ended_at < $1`, q.oldest())
	return err
}

// RecordCheck adds a check that has just ended to the history.
func (q *Queue) RecordCheck(ctx context.Context, started time.Time, message string, failure error) error {
	outcome := Succeeded
	if failure != nil {
		outcome = Failed
		message = failure.Error()
	}
	count(Check, outcome, q.cfg.Now().Sub(started), Outcome{})
	err := q.db.Update(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO sinter_jobs
			(token, namespace, table_name, kind, reason, user_name, automatic, request, lane, waiter, created_at, state, executor, started_at, ended_at, message)
			VALUES ('', '', '', 'check', 'periodic', '', TRUE, '', '', 0, $1, $2, $3, $1, $4, $5)`,
			started.UnixMilli(), outcome, q.name(), q.now(), text(message))
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM sinter_jobs WHERE kind = 'check'
			AND id <= (SELECT id FROM sinter_jobs WHERE kind = 'check' ORDER BY id DESC LIMIT 1 OFFSET $1)`, keepChecks)
		return err
	})
	if err != nil {
		return fmt.Errorf("record the check: %w", err)
	}
	return nil
}

// Unfinished returns the jobs that run or wait, oldest first.
func (q *Queue) Unfinished(ctx context.Context) ([]Job, error) {
	return q.jobs(ctx, `ended_at = 0 ORDER BY id`)
}

// Busy returns the tables that have an unfinished job.
func (q *Queue) Busy(ctx context.Context) (map[storage.Name]bool, error) {
	jobs, err := q.Unfinished(ctx)
	busy := map[storage.Name]bool{}
	for _, j := range jobs {
		busy[j.Table] = true
	}
	return busy, err
}

// LastCompacted returns when each table's files were last compacted, as far as the history goes.
func (q *Queue) LastCompacted(ctx context.Context) (map[storage.Name]time.Time, error) {
	jobs, err := state.Select(ctx, q.db, func(j *Job) []any { return []any{&j.Table.Namespace, &j.Table.Table, &j.Ended} },
		`SELECT namespace, table_name, MAX(ended_at) FROM sinter_jobs WHERE state = 'succeeded' AND files_before > 0
		AND kind IN ('minor', 'major', 'full', 'rewrite_data_files', 'rewrite_position_delete_files', 'maintain') GROUP BY namespace, table_name`)
	if err != nil {
		return nil, fmt.Errorf("read the jobs: %w", err)
	}
	last := map[storage.Name]time.Time{}
	for _, j := range jobs {
		last[j.Table] = j.Ended.Time
	}
	return last, nil
}
