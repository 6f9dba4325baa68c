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

// runAutomatic runs a job that a check queued, and records the outcome for later
// checks. A job that is stopped or skipped records nothing, so its work stays due.
func (s *Service) runAutomatic(ctx context.Context, env procedures.Env, job queue.Job) (procedures.Result, error) {
	env.Now = s.now()
	result, ran, err := s.tryAutomatic(ctx, env, job)
	if isDropped(err) {
		return procedures.Result{Message: "Nothing to do: the table has been dropped"}, nil
	}
	skipped := err == nil && !ran
	stopped := err != nil && ctx.Err() != nil
	if skipped || stopped {
		return result, err
	}

	ctx = context.WithoutCancel(ctx)
	if err != nil {
		return result, s.recordFailure(ctx, job, result, err)
	}
	err = s.store().Amend(ctx, job.Table, func(r *policy.Record) { r.Done(job.Kind, s.now()) })
	if err != nil {
		// The work is done, so the job still succeeds.
		result.Warnings = append(result.Warnings, "The job may be queued again: "+err.Error())
	}
	return result, nil
}

// recordFailure backs a failed job's work off, or pauses its table, and returns the job's error.
func (s *Service) recordFailure(ctx context.Context, job queue.Job, done procedures.Result, failure error) error {
	paused := false
	err := s.store().Amend(ctx, job.Table, func(r *policy.Record) {
		if done.Replaced > 0 && errors.Is(failure, procedures.ErrIncomplete) {
			r.Progressed(job.Kind)
		}
		r.Failed(job.Kind, fault.ForAnyReader(failure), s.now())
		paused = r.Paused != ""
	})
	if err == nil && paused {
		return fmt.Errorf("%w. The table's maintenance is paused until %s", failure, resumeCall(job.Table))
	}
	return errors.Join(failure, err)
}

// tryAutomatic plans and runs a job if its table's policy still allows that.
func (s *Service) tryAutomatic(
	ctx context.Context, env procedures.Env, job queue.Job,
) (result procedures.Result, ran bool, err error) {
	defer fault.Recover(&err)
	effective, obstacle, err := s.admit(ctx, job)
	if err != nil {
		return procedures.Result{}, false, err
	}
	if obstacle != "" {
		return procedures.Result{Message: "Nothing to do: " + obstacle}, false, nil
	}

	earlier, err := s.earlierCommits(ctx, job)
	if err != nil {
		return procedures.Result{}, false, err
	}
	ctx = budget.WithThreads(ctx, s.catalog.Threads())
	request := procedures.Automatic(job.Table, job.Kind)
	p, err := request.Plan(startPlanning(ctx, env, job), withPolicy(env, effective))
	if err != nil {
		return procedures.Result{}, false, err
	}
	result, err = earlier.addTo(p.Run(ctx))
	return result, true, err
}

// admit returns the policy that a job must follow. If something has come in the
// job's way while it waited, such as a pause, obstacle says what.
func (s *Service) admit(ctx context.Context, job queue.Job) (e policy.Effective, obstacle string, err error) {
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
	e = scope.For(job.Table, tableUUID(t))
	if a := policy.ActivityOf(job.Kind); !e.On(a) {
		return e, fmt.Sprintf("%s is no longer on for the table", a), nil
	}

	window, err := scope.Window(t.Metadata().Properties(), policy.ActivityOf(job.Kind))
	if err != nil {
		return e, "", err
	}
	open, err := plan.InWindow(window, s.now())
	if err != nil {
		return e, "", err
	}
	if !open {
		return e, fmt.Sprintf("the window %s has closed", window), nil
	}
	return e, "", nil
}

// backOff keeps the next checks from queueing again a job that was aborted or given up.
func (s *Service) backOff(ctx context.Context, job queue.Job, reason string) error {
	return s.store().Amend(ctx, job.Table, func(r *policy.Record) { r.Aborted(job.Kind, reason, s.now()) })
}
