package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/queue"
	"github.com/sinter/sinter/storage"
)

// A Request is a statement that is to run as a job. The job belongs to the account of the context.
type Request struct {
	// Compaction is nil for a call of Procedure, which is one of
	// procedures.Builtin, or with Command one of procedures.Commands.
	Compaction *procedures.Compaction
	Procedure  string
	Command    bool
	Args       procedures.Args

	// Local keeps the job away from compactors.
	Local bool
}

func (r Request) procedure() (*procedures.Procedure, error) {
	registry := procedures.Builtin
	if r.Command {
		registry = procedures.Commands
	}
	p, err := registry().Lookup(r.Procedure)
	if err == nil && !p.Job {
		err = fault.Errorf(fault.ErrInvalid, "%s does not run as a job", p.Name)
	}
	return p, err
}

func (r Request) plan(ctx context.Context, env procedures.Env) (procedures.Plan, error) {
	if r.Compaction != nil {
		return procedures.PlanCompaction(ctx, env, *r.Compaction)
	}
	p, err := r.procedure()
	if err != nil {
		return nil, err
	}
	return p.Plan(ctx, env, r.Args)
}

// subject returns the table that a request is about, and the kind of its job.
func (r Request) subject(ctx context.Context, env procedures.Env) (name storage.Name, kind string, _ error) {
	if r.Compaction != nil {
		return r.Compaction.Table, strings.ToLower(cmp.Or(r.Compaction.Tier, "full")), nil
	}
	p, err := r.procedure()
	if err != nil {
		return name, "", err
	}
	name, err = procedures.JobTable(ctx, env, r.Args)
	return name, cmp.Or(commandKinds[p.Name], p.Name), err
}

// commandKinds gives Trino's commands the kinds of the same work by other names.
var commandKinds = map[string]string{"optimize": "full", "optimize_manifests": "rewrite_manifests"}

// newJob fixes what a request means now. A job that no other process could
// understand has no lane.
func (s *Service) newJob(ctx context.Context, env procedures.Env, r Request) (queue.Job, order, error) {
	user, err := accounts.Require(ctx)
	if err != nil {
		return queue.Job{}, order{}, err
	}
	name, kind, err := r.subject(ctx, env)
	if err != nil {
		return queue.Job{}, order{}, err
	}
	t, err := s.catalog.Table(ctx, name)
	if err != nil {
		return queue.Job{}, order{}, err
	}
	o := order{Request: r, table: t.Metadata().TableUUID(), database: env.Database, now: env.Now}
	j := queue.Job{Table: name, Kind: kind, Reason: "manual", User: user.User, Account: user.ID()}
	if text, portable := o.encode(); portable {
		j.Request = text
		j.Lane = queue.Compactor
		if r.Local {
			j.Lane = queue.Server
		}
	}
	return j, o, nil
}

// Do runs a request as a job, once its table has no other, and returns its
// result. A live compactor does the work, or else this process. The end of ctx
// aborts the job.
func (s *Service) Do(ctx context.Context, env procedures.Env, r Request) (procedures.Result, error) {
	env = s.Env(env)
	j, o, err := s.newJob(ctx, env, r)
	if err != nil {
		return procedures.Result{}, err
	}
	// A preview is known only here, and another process would take more than it has listed.
	if r.Local || procedures.IsWithinPreview(ctx) {
		j.Lane = ""
	}
	var (
		ran     bool
		result  procedures.Result
		failure error
	)
	here := func(ctx context.Context, j queue.Job, report func(queue.Progress)) (queue.Outcome, error) {
		ran = true
		result, failure = s.carryOut(ctx, reporting(env, j, report), j, o)
		if cause := context.Cause(ctx); failure != nil && errors.Is(cause, fault.ErrAborted) {
			failure = queue.Explain(failure, cause)
		}
		return outcome(j, result), failure
	}
	ended, err := s.queue.Await(ctx, j, here, func(p queue.Progress) {
		if env.Observe != nil && p.Phase != "" {
			env.Observe(procedures.Event{Table: j.Table, Phase: p.Phase, Done: p.Done, Total: p.Total})
		}
	})
	switch {
	case ran && err != nil:
		result.Warnings = append(result.Warnings, "The history lacks this job's end: "+err.Error())
		return result, failure
	case ran:
		return result, failure
	case err != nil:
		return result, err
	}
	return o.answer(ended)
}

// Submit checks a request by planning it, queues it and returns the job's id.
// The job is planned again when it starts.
func (s *Service) Submit(ctx context.Context, env procedures.Env, r Request) (id int64, warnings []string, _ error) {
	env = s.Env(env)
	if _, err := r.plan(ctx, env); err != nil {
		return 0, nil, err
	}
	j, _, err := s.newJob(ctx, env, r)
	if err != nil {
		return 0, nil, err
	}
	if j.Lane == "" {
		return 0, nil, fault.Errorf(fault.ErrUnsupported, "a statement that names a view or holds bytes that are not UTF-8 cannot be queued; run it without ASYNC")
	}
	serving, err := s.queue.Serving(ctx)
	if err != nil {
		return 0, nil, err
	}
	// A server takes statements from the moment that it listens, and joins the workers beside that.
	if !serving && s.cfg.Role == Client {
		warnings = []string{"No service is running, so the job waits; start sinter serve or sinter compactor, or leave ASYNC out"}
	}
	id, err = s.queue.Add(ctx, j)
	return id, warnings, err
}

// Abort stops a job, waits for that, and says what became of it.
func (s *Service) Abort(ctx context.Context, id int64) (message string, _ error) {
	user, err := accounts.Require(ctx)
	if err != nil {
		return "", err
	}
	j, err := s.queue.Job(ctx, id)
	if err != nil {
		return "", err
	}
	if !mayTouch(user, accounts.Alter, j) {
		return "", fault.Errorf(accounts.ErrDenied, "access denied: job %d is not yours, and you lack ALTER on its table", id)
	}
	if !j.Ended.IsZero() {
		return fmt.Sprintf("Job %d had already ended: it is %s", id, j.State), nil
	}
	j, err = s.queue.Abort(ctx, id, "aborted by "+user.User)
	switch {
	case err != nil:
		return "", err
	case j.State == queue.Aborted:
		return fmt.Sprintf("Job %d was %s", id, j.Message), nil
	case j.Ended.IsZero():
		return fmt.Sprintf("Job %d was told to stop, and %s has not answered yet; see SHOW COMPACTIONS", id, j.Executor), nil
	}
	return fmt.Sprintf("Job %d %s before it could be stopped: %s", id, j.State, j.Message), nil
}
