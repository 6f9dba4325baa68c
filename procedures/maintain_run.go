package procedures

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
)

// A stepOutcome is what became of a step.
type stepOutcome struct {
	name string
	// text says what the step did, or why it did nothing. A step that failed has err in its place.
	text string
	err  error
}

// Run runs the steps in order, and goes on after one that fails. It then ends in an error that tells of them all.
func (p *maintenancePlan) Run(ctx context.Context) (Result, error) {
	total := Result{Warnings: slices.Clone(p.warnings)}
	var outcomes []stepOutcome
	finished := 0
	stopped := false
	for _, s := range p.steps {
		outcome := stepOutcome{name: s.name, err: s.failure}
		switch {
		case s.run == nil:
			outcome.text = "skipped, since " + s.reason
			total.Rows = append(total.Rows, append(s.row(), nil))
		case stopped:
			outcome.text = "not begun"
		default:
			result, err := s.run(ctx)
			p.addResult(&total, result)
			total.Rows = append(total.Rows, append(s.row(), result.Message))
			outcome.text = result.Message
			outcome.err = accounts.From(ctx).Conceal(err)
			if err == nil {
				finished++
			} else {
				stopped = endsMaintenance(ctx, err)
			}
		}
		outcomes = append(outcomes, outcome)
	}

	total.Message = fmt.Sprintf("Ran %d of %d steps", finished, len(p.steps))
	if total.Executor != "" {
		total.Message += "; what Spark rewrote had no carry-over or checksum"
	}
	return total, failedSteps(outcomes)
}

// endsMaintenance reports whether the error of a step rules the later ones out. Most errors do
// not: a step commits by itself, and on a full disk an expiry is the very thing that makes room.
func endsMaintenance(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, fault.ErrUnknownOutcome) || errors.Is(err, fault.ErrNoTable)
}

// addResult adds the result of a step, which may have failed, to that of the whole run.
func (p *maintenancePlan) addResult(total *Result, r Result) {
	if r.Executor != "" {
		total.Executor = r.Executor
	}
	total.Replaced += r.Replaced
	total.Before = total.Before.Plus(r.Before)
	total.After = total.After.Plus(r.After)
	for _, warning := range r.Warnings {
		// A tier repeats the warnings that its plan has given.
		if !slices.Contains(p.warnings, warning) {
			total.Warnings = append(total.Warnings, warning)
		}
	}
}

// failedSteps returns nil unless a step has failed. A client gets either rows or
// an error, so the error must say what became of the other steps too.
func failedSteps(outcomes []stepOutcome) error {
	var failed []string
	for _, o := range outcomes {
		if o.err != nil {
			failed = append(failed, o.name)
		}
	}
	if len(failed) == 0 {
		return nil
	}

	err := fmt.Errorf("%d of %d steps failed (%s)", len(failed), len(outcomes), strings.Join(failed, ", "))
	for i, o := range outcomes {
		switch {
		case o.err == nil:
			err = fmt.Errorf("%w. Step %s: %s", err, o.name, o.text)
		case i > 0 && errors.Is(o.err, outcomes[i-1].err):
			err = fmt.Errorf("%w. Step %s failed likewise", err, o.name)
		default:
			err = fmt.Errorf("%w. Step %s failed: %w", err, o.name, o.err)
		}
	}
	return err
}
