package service

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/queue"
)

// work runs a job from the queue.
func (s *Service) work(ctx context.Context, j queue.Job, report func(procedures.Event)) (procedures.Result, error) {
	start := time.Now()
	env := jobEnv(s.Env(procedures.Env{}), j, report)
	result, err := s.runQueued(procedures.AsRoot(ctx), env, j)

	elapsed := time.Since(start).Round(time.Millisecond)
	log := s.log.With("job", j.ID, "kind", string(j.Kind), "table", j.Table.String(), "elapsed", elapsed)
	switch {
	case err == nil:
		log.Info("job done", "result", result.Summary())
	case ctx.Err() != nil:
		log.Info("job stopped", "cause", context.Cause(ctx), "error", err)
	default:
		log.Warn("job failed", "error", err)
	}
	return result, err
}

func (s *Service) runQueued(ctx context.Context, env procedures.Env, j queue.Job) (procedures.Result, error) {
	if j.Automatic {
		// The thresholds say what is left to do, whatever an earlier attempt did.
		return s.runAutomatic(ctx, env, j)
	}
	stored, r, err := decodeRequest(j.Request)
	if err != nil {
		return procedures.Result{}, err
	}
	env.Database = stored.Database
	env.Now = inZone(stored.Now, stored.Zone)
	return s.runRequest(ctx, env, j, r, stored.TableUUID)
}

// jobEnv returns an environment that marks its commits as a job's, and reports its progress to the job.
func jobEnv(env procedures.Env, j queue.Job, report func(procedures.Event)) procedures.Env {
	observe := env.Observe
	env.Job = j.Token
	env.Observe = func(e procedures.Event) {
		report(e)
		if observe != nil {
			observe(e)
		}
	}
	return env
}

// startPlanning reports that a job is being planned, and returns the context to plan it in.
func startPlanning(ctx context.Context, env procedures.Env, j queue.Job) context.Context {
	if env.Observe == nil {
		return ctx
	}
	report := func(_ string, done, total int64) {
		env.Observe(procedures.Event{Table: j.Table, Phase: progress.Plan, Done: done, Total: total})
	}
	report(progress.Plan, 0, 0)
	return progress.With(ctx, report)
}

// runRequest plans and runs a statement's job, unless an earlier attempt committed it.
// tableID is that of the table for which the job was queued.
func (s *Service) runRequest(
	ctx context.Context, env procedures.Env, j queue.Job, r procedures.Request, tableID uuid.UUID,
) (_ procedures.Result, err error) {
	defer fault.Recover(&err)
	t, err := s.catalog.Table(ctx, j.Table)
	if err != nil {
		return procedures.Result{}, err
	}
	if t.Metadata().TableUUID() != tableID {
		return procedures.Result{}, fault.Errorf(fault.ErrConflict,
			"%s is not the table that the job was queued for: it was dropped and created again, "+
				"or %s has another catalog", j.Table, j.Result.Executor)
	}

	// Spark's commits do not carry the job's token. So where Spark may have had a share,
	// a commit that does carry it may be only a part of the job.
	earlier := earlierCommitsOf(j, t.Metadata())
	oneCommit := !r.CommitsInSteps() && env.Spark == nil
	if earlier.snapshots > 0 && oneCommit {
		return earlier.asWholeJob(), nil
	}

	// Errors go back to the job's owner, so they must hide what that account may not see.
	owner, err := s.owner(ctx, j)
	if err != nil {
		return procedures.Result{}, err
	}
	ctx = accounts.NewContext(ctx, owner)
	ctx = budget.WithThreads(ctx, s.catalog.Threads())
	plan, err := r.Plan(startPlanning(ctx, env, j), env)
	if err != nil {
		return procedures.Result{}, owner.Conceal(err)
	}
	result, err := plan.Run(ctx)
	return earlier.addTo(result, owner.Conceal(err))
}

// owner returns the account that a job runs as. It refuses the job of a dropped
// account, whether or not another has taken the name.
func (s *Service) owner(ctx context.Context, j queue.Job) (*accounts.Account, error) {
	account, err := accounts.Of(s).FindID(ctx, j.Account)
	if errors.Is(err, accounts.ErrNotFound) {
		return nil, fault.Errorf(fault.ErrRefused,
			"the account of %s was dropped while its job waited, so the job was not run; "+
				"run the statement again if it is still wanted", j.User)
	}
	return account, err
}
