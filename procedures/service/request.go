package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/queue"
)

// newJob returns the job of a request, and the UUID of its table. The job belongs to the account
// of the context. If no other process could understand the request, the job has no lane,
// which means that only this process may run it.
func (s *Service) newJob(ctx context.Context, env procedures.Env, r procedures.Request) (queue.Job, uuid.UUID, error) {
	user, err := accounts.Require(ctx)
	if err != nil {
		return queue.Job{}, uuid.Nil, err
	}
	kind, err := r.Kind()
	if err != nil {
		return queue.Job{}, uuid.Nil, err
	}
	t, err := r.Table(ctx, env)
	if err != nil {
		return queue.Job{}, uuid.Nil, err
	}

	tableID := t.Metadata().TableUUID()
	j := queue.Job{Table: t.Name(), Kind: kind, Reason: "manual", User: user.User, Account: user.ID()}
	if text, ok := encodeRequest(r, env, tableID); ok {
		j.Request = text
		j.Lane = queue.Compactor
		if env.Local {
			j.Lane = queue.Server
		}
	}
	return j, tableID, nil
}

// Do runs a request and returns its result. A request that runs as a job first waits until
// its table has no other job. A live compactor then does the work, or else this process.
// The end of ctx aborts the job.
func (s *Service) Do(ctx context.Context, env procedures.Env, r procedures.Request) (procedures.Result, error) {
	env = s.Env(env)
	if !r.IsJob() {
		return r.Run(ctx, env)
	}
	j, tableID, err := s.newJob(ctx, env, r)
	if err != nil {
		return procedures.Result{}, err
	}
	// Only this process knows a preview, so another might delete more than the preview listed.
	if env.Local || procedures.IsWithinPreview(ctx) {
		j.Lane = ""
	}

	var (
		ranHere bool
		result  procedures.Result
		failure error
	)
	runHere := func(ctx context.Context, j queue.Job, report func(procedures.Event)) (procedures.Result, error) {
		ranHere = true
		result, failure = s.runRequest(ctx, jobEnv(env, j, report), j, r, tableID)
		cause := context.Cause(ctx)
		if failure != nil && errors.Is(cause, fault.ErrAborted) {
			failure = queue.WithCause(failure, cause)
		}
		return result, failure
	}
	relayProgress := func(e procedures.Event) {
		if env.Observe != nil && e.Phase != "" {
			e.Table = j.Table
			env.Observe(e)
		}
	}
	ended, err := s.queue.Await(ctx, j, runHere, relayProgress)
	if ranHere {
		if err != nil {
			result.Warnings = append(result.Warnings, "The history lacks this job's end: "+err.Error())
		}
		return result, failure
	}
	if err != nil {
		return procedures.Result{}, err
	}
	return ended.Answer(r.Procedure.Columns)
}

// Submit checks a request by planning it, queues it and returns the job's id.
// The job is planned again when it starts.
func (s *Service) Submit(
	ctx context.Context, env procedures.Env, r procedures.Request,
) (id int64, warnings []string, err error) {
	if !r.IsJob() {
		return 0, nil, fault.Errorf(fault.ErrInvalid, "%s does not run as a job", r.Procedure.Name)
	}
	env = s.Env(env)
	if _, err := r.Plan(ctx, env); err != nil {
		return 0, nil, err
	}
	j, _, err := s.newJob(ctx, env, r)
	if err != nil {
		return 0, nil, err
	}
	if j.Lane == "" {
		return 0, nil, fault.Errorf(fault.ErrUnsupported,
			"a statement that names a view or holds bytes that are not UTF-8 cannot be queued; run it without ASYNC")
	}

	serving, err := s.queue.Serving(ctx)
	if err != nil {
		return 0, nil, err
	}
	// A server takes statements from the moment that it listens, and may not have joined the workers yet.
	if !serving && s.cfg.Role == Client {
		warnings = []string{
			"No service is running, so the job waits; start sinter serve or sinter compactor, or leave ASYNC out",
		}
	}
	id, err = s.queue.Add(ctx, j)
	return id, warnings, err
}

// Abort stops a job, waits for that, and says what became of it.
func (s *Service) Abort(ctx context.Context, id int64) (string, error) {
	user, err := accounts.Require(ctx)
	if err != nil {
		return "", err
	}
	j, err := s.queue.Job(ctx, id)
	if err != nil {
		return "", err
	}
	if !hasJobPrivilege(user, accounts.Alter, j) {
		return "", fault.Errorf(accounts.ErrDenied,
			"access denied: job %d is not yours, and you lack ALTER on its table", id)
	}
	if !j.Ended.IsZero() {
		return fmt.Sprintf("Job %d had already ended: it is %s", id, j.State), nil
	}

	j, err = s.queue.Abort(ctx, id, "aborted by "+user.User)
	switch {
	case err != nil:
		return "", err
	case j.State == queue.Aborted:
		return fmt.Sprintf("Job %d was %s", id, j.Result.Message), nil
	case j.Ended.IsZero():
		return fmt.Sprintf("Job %d was told to stop, and %s has not answered yet; see SHOW COMPACTIONS",
			id, j.Result.Executor), nil
	}
	return fmt.Sprintf("Job %d %s before it could be stopped: %s", id, j.State, j.Result.Message), nil
}
