package queue

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/storage"
)

// The states of a job.
const (
	Queued    = "queued"
	Running   = "running"
	Succeeded = "succeeded"
	Failed    = "failed"
	Aborted   = "aborted"
)

// A Job is one piece of maintenance of one table.
type Job struct {
	// These are given when it is added.
	Table     storage.Name
	Kind      string
	Reason    string
	User      string // the name to show
	Account   int64  // the id of the account that owns it; root's by default
	Automatic bool
	Request   string // for its Runner
	// Lane is the role that should run it. The other steps in while no process
	// has that role. With none, only the process that waits for the job runs it.
	Lane Role

	ID int64
	// Token tells the job from those of every other state database.
	Token                   string
	State                   string
	Attempts, Takeovers     int
	Created, Started, Ended Time
	Progress
	Outcome

	waiter, worker int64
	abortReason    string
}

// Progress is how far a running job has come.
type Progress struct {
	Phase       string
	Done, Total int64
}

// An Outcome is what a job did.
type Outcome struct {
	Executor      string
	Before, After storage.Tally
	Message       string
	Reply         string // for a statement that waits in another process
}

// A Time is stored as milliseconds. The zero time is 0.
type Time struct{ time.Time }

// Scan implements sql.Scanner.
func (t *Time) Scan(v any) error {
	ms, ok := v.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", v)
	}
	t.Time = (time.Time{})
	if ms != 0 {
		t.Time = time.UnixMilli(ms)
	}
	return nil
}

func (q *Queue) now() int64 { return q.cfg.Now().UnixMilli() }

const jobColumns = `id, token, namespace, table_name, kind, reason, user_name, account, automatic, request, lane, waiter, created_at, state,
	worker, executor, attempts, takeovers, abort_reason, phase, done, total, started_at, ended_at,
	files_before, files_after, bytes_before, bytes_after, message, reply`

func jobFields(j *Job) []any {
	return []any{
		&j.ID, &j.Token, &j.Table.Namespace, &j.Table.Table, &j.Kind, &j.Reason, &j.User, &j.Account, &j.Automatic, &j.Request, &j.Lane, &j.waiter, &j.Created, &j.State,
		&j.worker, &j.Executor, &j.Attempts, &j.Takeovers, &j.abortReason, &j.Phase, &j.Done, &j.Total, &j.Started, &j.Ended,
		&j.Before.Files, &j.After.Files, &j.Before.Bytes, &j.After.Bytes, &j.Message, &j.Reply,
	}
}

func (q *Queue) jobs(ctx context.Context, condition string, args ...any) ([]Job, error) {
	jobs, err := state.Select(ctx, q.db, jobFields, `SELECT `+jobColumns+` FROM sinter_jobs WHERE `+condition, args...)
	if err != nil {
		return nil, fmt.Errorf("read the jobs: %w", err)
	}
	return jobs, nil
}

// Job returns a job as it is now. An unknown id is fault.ErrInvalid.
func (q *Queue) Job(ctx context.Context, id int64) (Job, error) {
	jobs, err := q.jobs(ctx, `id = $1`, id)
	if err != nil {
		return Job{}, err
	}
	if len(jobs) == 0 {
		return Job{}, fault.Errorf(fault.ErrInvalid, "there is no job %d; SHOW COMPACTIONS lists them", id)
	}
	return jobs[0], nil
}

// Add queues a job that nobody waits for, and returns its id. Statements' jobs
// start first, and otherwise those that have been ready longest. An automatic job
// is left out, with id 0, while one of its table and kind is unfinished.
func (q *Queue) Add(ctx context.Context, j Job) (int64, error) {
	j.Token = uuid.NewString()
	return q.add(ctx, j)
}

func (q *Queue) add(ctx context.Context, j Job) (id int64, _ error) {
	var (
		live crew
		err  error
	)
	if j.Lane != "" {
		if live, err = q.crew(ctx); err != nil {
			return 0, err
		}
	}
	j.Created.Time = q.cfg.Now()
	err = q.db.Update(ctx, func(tx *sql.Tx) error {
		err := tx.QueryRowContext(ctx, `INSERT INTO sinter_jobs (token, namespace, table_name, kind, reason, user_name, account, automatic, request, lane, waiter, created_at, state)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 'queued') ON CONFLICT DO NOTHING RETURNING id`,
			j.Token, j.Table.Namespace, j.Table.Table, text(j.Kind), text(j.Reason), text(j.User), j.Account, j.Automatic, j.Request, string(j.Lane), j.waiter, j.Created.UnixMilli(),
		).Scan(&j.ID)
		if role := live.route(j); err == nil && role != "" {
			return q.issue(ctx, tx, j, role)
		}
		return err
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return 0, fmt.Errorf("record the job: %w", err)
	}
	return j.ID, nil
}

// text makes a string one that PostgreSQL will store.
func text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}
