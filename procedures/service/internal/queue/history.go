package queue

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// Checks have a limit of their own, so that they never push a job out.
const (
	keepJobsFor = 30 * 24 * time.Hour
	keepChecks  = 1000
)

// History yields the jobs of a table, or with nil all jobs and checks, newest first.
func (q *Queue) History(ctx context.Context, table *storage.Name) iter.Seq2[Job, error] {
	const page = 1000
	condition := `id < $1 AND (ended_at = 0 OR ended_at >= $2)`
	args := []any{int64(math.MaxInt64), q.historyStart()}
	if table != nil {
		condition += ` AND namespace = $3 AND table_name = $4`
		args = append(args, table.Namespace, table.Table)
	}
	return func(yield func(Job, error) bool) {
		// With no service running, nothing else would notice a process that has died.
		if err := q.reap(ctx); err != nil {
			yield(Job{}, err)
			return
		}
		for {
			jobs, err := q.jobs(ctx, fmt.Sprintf(`%s ORDER BY id DESC LIMIT %d`, condition, page), args...)
			if err != nil {
				yield(Job{}, err)
				return
			}
			for _, j := range jobs {
				if !yield(j, nil) {
					return
				}
			}
			if len(jobs) < page {
				return
			}
			args[0] = jobs[page-1].ID
		}
	}
}

// historyStart is the time before which the history keeps no job.
func (q *Queue) historyStart() int64 { return q.cfg.Now().Add(-keepJobsFor).UnixMilli() }

func (q *Queue) prune(ctx context.Context) error {
	_, err := q.db.Change(ctx, `DELETE FROM sinter_jobs WHERE ended_at > 0 AND ended_at < $1`, q.historyStart())
	return err
}

// RecordCheck adds a check that has just ended to the history.
func (q *Queue) RecordCheck(ctx context.Context, started time.Time, message string, failure error) error {
	final := Succeeded
	if failure != nil {
		final = Failed
		message = failure.Error()
	}
	count(procedures.KindCheck, final, q.cfg.Now().Sub(started), procedures.Result{})
	err := q.db.Update(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `
			INSERT INTO sinter_jobs (
				token, namespace, table_name, kind, reason, user_name, automatic, request, lane, waiter,
				created_at, state, executor, started_at, ended_at, message)
			VALUES ('', '', '', 'check', 'periodic', '', TRUE, '', '', 0, $1, $2, $3, $1, $4, $5)`,
			started.UnixMilli(), final, q.name(), q.now(), storable(message))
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
	fields := func(j *Job) []any { return []any{&j.Table.Namespace, &j.Table.Table, &j.Kind, &j.Ended} }
	jobs, err := state.Select(ctx, q.db, fields, `
		SELECT namespace, table_name, kind, MAX(ended_at) FROM sinter_jobs
		WHERE ended_at <> 0 AND files_before > 0
		GROUP BY namespace, table_name, kind`)
	if err != nil {
		return nil, fmt.Errorf("read the jobs: %w", err)
	}
	last := map[storage.Name]time.Time{}
	for _, j := range jobs {
		if j.Kind.Compacts() && j.Ended.After(last[j.Table]) {
			last[j.Table] = j.Ended.Time
		}
	}
	return last, nil
}
