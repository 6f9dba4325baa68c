package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/procedures/service/internal/queue"
)

// runAutomatic runs a job that a check queued, and notes the outcome for later
// checks. A job that is stopped or passed over notes nothing, so its work stays due.
func (s *Service) runAutomatic(ctx context.Context, env procedures.Env, job queue.Job) (procedures.Result, error) {
	env.Now = s.now()
	result, ran, err := s.tryAutomatic(ctx, env, job)
	switch {
	case absent(err):
		return procedures.Result{Message: "Nothing to do: the table has been dropped"}, nil
	case err == nil && !ran, err != nil && ctx.Err() != nil:
		return result, err
	}
	paused := false
	noteErr := s.store().Amend(context.WithoutCancel(ctx), job.Table, func(r *policy.Record) {
		if err == nil {
			r.Done(job.Kind, s.now())
		} else {
			r.Failed(job.Kind, fault.ForAnyReader(err), s.now())
		}
		paused = r.Paused != ""
	})
	switch {
	case err == nil && noteErr != nil:
		result.Warnings = append(result.Warnings, "The job may be queued again: "+noteErr.Error())
		return result, nil //nolint:nilerr // The job's work is done.
	case err != nil && noteErr == nil && paused:
		return result, fmt.Errorf("%w. The table's maintenance is paused until %s", err, resumeCall(job.Table))
	}
	return result, errors.Join(err, noteErr)
}

func (s *Service) tryAutomatic(ctx context.Context, env procedures.Env, job queue.Job) (_ procedures.Result, ran bool, err error) {
	defer fault.Recover(&err)
	effective, obstacle, err := s.admit(ctx, job)
	if err != nil {
		return procedures.Result{}, false, err
	}
	if obstacle != "" {
		return procedures.Result{Message: "Nothing to do: " + obstacle}, false, nil
	}
	ctx = budget.WithThreads(ctx, s.catalog.Threads())
	p, err := procedures.Automatic(job.Table, job.Kind).Plan(planning(ctx, env, job), following(env, effective))
	if err != nil {
		return procedures.Result{}, false, err
	}
	result, err := p.Run(ctx)
	return result, true, err
}

// admit looks for what has come in a job's way while it waited.
func (s *Service) admit(ctx context.Context, job queue.Job) (e policy.Effective, obstacle string, _ error) {
	scope, err := s.scope(ctx, job.Table.Namespace)
	if err != nil {
		return e, "", err
	}
	record, err := s.store().Record(ctx, job.Table)
	if err != nil {
		return e, "", err
	}
	if record.Paused != "" {
		return e, "the table is paused: " + record.Paused, nil
	}
	t, err := s.catalog.Table(ctx, job.Table)
	if err != nil {
		return e, "", err
	}
	e = scope.For(job.Table, identity(t))
	if a := policy.ActivityOf(job.Kind); !e.On(a) {
		return e, fmt.Sprintf("%s is no longer on for the table", a), nil
	}
	window, err := scope.Window(t.Metadata().Properties())
	if err != nil {
		return e, "", err
	}
	if open, err := plan.InWindow(window, s.now()); err != nil || !open {
		return e, fmt.Sprintf("the window %s has closed", window), err
	}
	return e, "", nil
}

// backOff keeps the next checks from queueing again a job that was aborted or given up.
func (s *Service) backOff(ctx context.Context, job queue.Job, reason string) error {
	return s.store().Amend(ctx, job.Table, func(r *policy.Record) { r.Aborted(job.Kind, reason, s.now()) })
}
