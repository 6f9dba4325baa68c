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
	return View{
		Name:    "jobs",
		Columns: JobColumns(),
		Rows: func(ctx context.Context, _ ...string) iter.Seq2[[]any, error] {
			return asRows(s.History(ctx, nil), jobRow)
		},
	}
}

// JobColumns returns the columns of [Service.Jobs].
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

// A Job is an entry of the history: a piece of maintenance, or a check of all tables.
type Job struct {
	ID       int64
	Table    storage.Name // zero for a check
	Kind     procedures.Kind
	Trigger  string    // why it was queued
	State    string    // "queued", "running", "succeeded", "failed" or "aborted"
	Executor string    // where it runs or ran
	User     string    // who asked for it; empty if a check queued it
	Started  time.Time // zero while it is queued
	Duration time.Duration
	Message  string

	// Before and After count the files of the commits of a job, even of one that then stopped or failed.
	Before storage.Tally
	After  storage.Tally

	// Phase and Percent say how far a running job has come.
	Phase   string
	Percent int

	// MayAbort says whether the user who is reading the history may abort the job.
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
			if err == nil && !hasJobPrivilege(user, accounts.Select, j) {
				continue
			}
			if !yield(s.describe(j, user), err) {
				return
			}
		}
	}
}

// Backlog returns the part of the history that is running or queued, oldest first.
func (s *Service) Backlog(ctx context.Context) ([]Job, error) {
	user, err := accounts.Require(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := s.queue.Unfinished(ctx)
	if err != nil {
		return nil, err
	}

	var backlog []Job
	for _, j := range jobs {
		if hasJobPrivilege(user, accounts.Select, j) {
			backlog = append(backlog, s.describe(j, user))
		}
	}
	return backlog, nil
}

// Jobs returns [Service.History] as the rows of SHOW COMPACTIONS.
func (s *Service) Jobs(ctx context.Context, table *storage.Name) ([][]any, error) {
	var rows [][]any
	for row, err := range asRows(s.History(ctx, table), jobRow) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// hasJobPrivilege reports whether a job is the user's own, or on a table where the user has a privilege.
func hasJobPrivilege(user *accounts.Account, privilege accounts.Privileges, j queue.Job) bool {
	return j.Account == user.ID() || user.Can(privilege, accounts.Object(j.Table))
}

// describe turns a job of the queue into what a user sees of it.
func (s *Service) describe(j queue.Job, user *accounts.Account) Job {
	d := Job{
		ID:       j.ID,
		Table:    j.Table,
		Kind:     j.Kind,
		Trigger:  j.Reason,
		State:    j.State,
		User:     j.User,
		Message:  j.Result.Message,
		Before:   j.Result.Before,
		After:    j.Result.After,
		MayAbort: hasJobPrivilege(user, accounts.Alter, j),
	}
	if !j.Started.IsZero() && j.State != queue.Queued {
		end := cmp.Or(j.Ended.Time, s.now())
		d.Executor = j.Result.Executor
		d.Started = j.Started.Time
		d.Duration = end.Sub(d.Started)
	}

	if j.State == queue.Running && j.Progress.Phase != "" {
		d.Phase = j.Progress.Phase
		d.Percent = j.Progress.Percent()
		d.Message = fmt.Sprintf("%s, %d%%", d.Phase, d.Percent)
	}
	return d
}

func jobRow(j Job) []any {
	started := !j.Started.IsZero()
	hasTable := j.Kind != procedures.KindCheck
	counted := hasTable && (j.State == queue.Succeeded || j.Before.Files > 0 || j.After.Files > 0)
	return []any{
		j.ID,
		nullUnless(hasTable, j.Table.String()),
		string(j.Kind),
		j.Trigger,
		j.State,
		nullUnless(started, j.Executor),
		textOrNull(j.User),
		nullUnless(started, j.Started),
		nullUnless(started, j.Duration.Milliseconds()),
		nullUnless(counted, int64(j.Before.Files)),
		nullUnless(counted, int64(j.After.Files)),
		nullUnless(counted, j.Before.Bytes),
		nullUnless(counted, j.After.Bytes),
		textOrNull(j.Message),
	}
}
