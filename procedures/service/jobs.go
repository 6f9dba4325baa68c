package service

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/queue"
	"github.com/sinter/sinter/storage"
)

func (s *Service) jobsView() View {
	return View{Name: "jobs", Columns: JobColumns(), Rows: func(ctx context.Context, _ ...string) iter.Seq2[[]any, error] {
		return asRows(s.History(ctx, nil), jobRow)
	}}
}

// JobColumns are the columns of Jobs.
func JobColumns() []procedures.Column {
	return []procedures.Column{
		{Name: "id", Type: procedures.Long},
		{Name: "table_name", Type: procedures.String, Nullable: true},
		{Name: "kind", Type: procedures.String},
		{Name: "trigger_reason", Type: procedures.String},
		{Name: "state", Type: procedures.String},
		{Name: "executor", Type: procedures.String, Nullable: true},
		{Name: "user", Type: procedures.String, Nullable: true},
		{Name: "started_at", Type: procedures.Timestamp, Nullable: true},
		{Name: "duration_ms", Type: procedures.Long, Nullable: true},
		{Name: "files_before", Type: procedures.Long, Nullable: true},
		{Name: "files_after", Type: procedures.Long, Nullable: true},
		{Name: "bytes_before", Type: procedures.Long, Nullable: true},
		{Name: "bytes_after", Type: procedures.Long, Nullable: true},
		{Name: "message", Type: procedures.String, Nullable: true},
	}
}

// A Job is a job or a check.
type Job struct {
	ID             int64
	Table          storage.Name // zero for a check
	Kind           procedures.Kind
	Trigger, State string
	Executor, User string
	Started        time.Time // zero while it is queued
	Duration       time.Duration
	Before, After  storage.Tally // of one that has succeeded
	Message        string
	// Phase and Percent say how far a running one has come.
	Phase   string
	Percent int
	// MayAbort says that the user who asked for the job's description may abort it.
	MayAbort bool
}

// History yields the jobs of a table, or with nil all jobs and checks, newest
// first. It leaves out those that the user may not see.
func (s *Service) History(ctx context.Context, table *storage.Name) iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		user, err := accounts.Require(ctx)
		if err != nil {
			yield(Job{}, err)
			return
		}
		for j, err := range s.queue.History(ctx, table) {
			if err == nil && !mayTouch(user, accounts.Select, j) {
				continue
			}
			if !yield(s.describe(j, user), err) {
				return
			}
		}
	}
}

// Backlog returns the part of the history that is running or queued, oldest first.
func (s *Service) Backlog(ctx context.Context) (backlog []Job, _ error) {
	user, err := accounts.Require(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := s.queue.Unfinished(ctx)
	for _, j := range jobs {
		if mayTouch(user, accounts.Select, j) {
			backlog = append(backlog, s.describe(j, user))
		}
	}
	return backlog, err
}

// Jobs returns History as rows.
func (s *Service) Jobs(ctx context.Context, table *storage.Name) (rows [][]any, _ error) {
	for row, err := range asRows(s.History(ctx, table), jobRow) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// mayTouch reports whether a job is the user's own, or on a table where the user has a privilege.
func mayTouch(user *accounts.Account, privilege accounts.Privileges, j queue.Job) bool {
	return j.Account == user.ID() || user.Can(privilege, accounts.Object(j.Table))
}

func (s *Service) describe(j queue.Job, user *accounts.Account) Job {
	d := Job{ID: j.ID, Table: j.Table, Kind: j.Kind, Trigger: j.Reason, State: j.State, User: j.User, Message: j.Result.Message}
	d.MayAbort = mayTouch(user, accounts.Alter, j)
	if !j.Started.IsZero() && j.State != queue.Queued {
		d.Executor = j.Result.Executor
		d.Started = j.Started.Time
		d.Duration = cmp.Or(j.Ended.Time, s.now()).Sub(j.Started.Time)
	}
	switch {
	case j.State == queue.Succeeded:
		d.Before = j.Result.Before
		d.After = j.Result.After
	case j.State == queue.Running && j.Progress.Phase != "":
		d.Phase = j.Progress.Phase
		d.Percent = j.Progress.Percent()
		d.Message = fmt.Sprintf("%s, %d%%", d.Phase, d.Percent)
	}
	return d
}

func jobRow(j Job) []any {
	started := !j.Started.IsZero()
	counted := j.State == queue.Succeeded && j.Kind != procedures.KindCheck
	return []any{
		j.ID, nullUnless(j.Kind != procedures.KindCheck, j.Table.String()), string(j.Kind), j.Trigger, j.State,
		nullUnless(started, j.Executor), nullUnless(j.User != "", j.User),
		nullUnless(started, j.Started), nullUnless(started, j.Duration.Milliseconds()),
		nullUnless(counted, int64(j.Before.Files)), nullUnless(counted, int64(j.After.Files)),
		nullUnless(counted, j.Before.Bytes), nullUnless(counted, j.After.Bytes),
		nullUnless(j.Message != "", j.Message),
	}
}
