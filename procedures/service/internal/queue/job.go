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
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/internal/plan"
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
	// The caller gives these when it adds the job.
	Table     storage.Name
	Kind      procedures.Kind
	Reason    string
	User      string // the name to show
	Account   int64  // the id of the account that owns it; root's by default
	Automatic bool
	Request   string // for its Runner
	// Lane is the role that should run the job. The other role steps in while no
	// process has that one. Without a lane, only the process that waits for the job runs it.
	Lane Role

	// The queue fills in the rest.
	ID int64
	// Token tells the job from those of every other state database.
	Token     string
	State     string
	Attempts  int
	Takeovers int // how many workers have died while they ran it
	Created   Time
	Started   Time
	Ended     Time
	Progress  procedures.Event
	// Result has what the history keeps: the executor, the tallies and a message.
	Result procedures.Result

	waiter      int64 // the worker whose statement waits for the job, or 0
	worker      int64 // the worker that runs it, or 0
	abortReason string
	reply       string
}

// A Time is stored as milliseconds. The zero time is 0.
type Time struct{ time.Time }

// Scan implements sql.Scanner.
func (t *Time) Scan(v any) error {
	ms, ok := v.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", v)
	}
	t.Time = time.Time{}
	if ms != 0 {
		t.Time = time.UnixMilli(ms)
	}
	return nil
}

func (q *Queue) now() int64 { return q.cfg.Now().UnixMilli() }

// jobColumns and jobFields list the same things, line by line.
const jobColumns = `
	id, token, namespace, table_name, kind, reason,
	user_name, account, automatic, request, lane,
	waiter, worker, state, attempts, takeovers, abort_reason,
	created_at, started_at, ended_at,
	phase, done, total,
	files_before, files_after, bytes_before, bytes_after,
	executor, message, reply`

func jobFields(j *Job) []any {
	r := &j.Result
	return []any{
		&j.ID, &j.Token, &j.Table.Namespace, &j.Table.Table, &j.Kind, &j.Reason,
		&j.User, &j.Account, &j.Automatic, &j.Request, &j.Lane,
		&j.waiter, &j.worker, &j.State, &j.Attempts, &j.Takeovers, &j.abortReason,
		&j.Created, &j.Started, &j.Ended,
		&j.Progress.Phase, &j.Progress.Done, &j.Progress.Total,
		&r.Before.Files, &r.After.Files, &r.Before.Bytes, &r.After.Bytes,
		&r.Executor, &r.Message, &j.reply,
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

// Add queues a job that nobody waits for, and returns its id. An automatic job is
// left out, with id 0, while one of the same table and kind is unfinished.
func (q *Queue) Add(ctx context.Context, j Job) (int64, error) {
	j.Token = uuid.NewString()
	return q.add(ctx, j)
}

func (q *Queue) add(ctx context.Context, j Job) (int64, error) {
	var id int64
	err := q.db.Update(ctx, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `
			INSERT INTO sinter_jobs (
				token, namespace, table_name, kind, reason, user_name,
				account, automatic, request, lane, waiter, created_at, state)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 'queued')
			ON CONFLICT DO NOTHING RETURNING id`,
			j.Token, j.Table.Namespace, j.Table.Table, string(j.Kind), storable(j.Reason), storable(j.User),
			j.Account, j.Automatic, j.Request, string(j.Lane), j.waiter, q.now(),
		).Scan(&id)
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return 0, fmt.Errorf("record the job: %w", err)
	}
	q.wake()
	return id, nil
}

// end finishes a job, unless it has moved on since it was read.
func (q *Queue) end(ctx context.Context, j Job, final string, r procedures.Result, reply string) error {
	r = j.orEarlierFiles(r)
	_, err := q.db.Change(ctx, `
		UPDATE sinter_jobs SET
			state = $1, ended_at = $2, message = $3, request = '',
			files_before = $4, files_after = $5, bytes_before = $6, bytes_after = $7,
			executor = COALESCE(NULLIF($8, ''), executor), reply = CASE WHEN waiter = 0 THEN '' ELSE $9 END
		WHERE id = $10 AND state = $11 AND attempts = $12`,
		final, q.now(), storable(r.Message),
		r.Before.Files, r.After.Files, r.Before.Bytes, r.After.Bytes,
		storable(r.Executor), reply,
		j.ID, j.State, j.Attempts)
	return err
}

// orEarlierFiles returns a result that counts files as it is. To any other it adds what the job's row
// has of earlier attempts, whose commits stay even if the job is given up or fails before it sees its table.
func (j Job) orEarlierFiles(r procedures.Result) procedures.Result {
	if hasFiles(r) || !hasFiles(j.Result) {
		return r
	}
	r.Before = j.Result.Before
	r.After = j.Result.After
	r.Message += ". An earlier attempt had " + Replacement(r)
	return r
}

func hasFiles(r procedures.Result) bool { return r.Before.Files > 0 || r.After.Files > 0 }

// Replacement describes the files of a result, in words such as "replaced 12 files with 2".
func Replacement(r procedures.Result) string {
	return fmt.Sprintf("replaced %s with %d", plan.Count(r.Before.Files, "file"), r.After.Files)
}

// historyMessage returns the one line that the history keeps of a job that has succeeded.
func (j Job) historyMessage(r procedures.Result) string {
	message := r.Summary()
	if j.Takeovers > 0 {
		message += ". The job was taken over from a worker that died"
	}
	return message
}

// storable replaces the bytes that PostgreSQL refuses in text.
func storable(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}
