package procedures

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A refresher brings one kind of statistics that a table has up to its current snapshot.
type refresher struct {
	name string
	kind Kind
	// lag returns nil for a table without such statistics, which never gets any.
	lag func(table.Metadata) *plan.Lag
	// planStale returns the plan for statistics that are stale, and the files that it reads.
	planStale func(context.Context, Env, *storage.Table) (Plan, storage.Tally, error)
}

var (
	sketchRefresher = refresher{
		name: "statistics",
		kind: KindTableStats,
		lag: func(m table.Metadata) *plan.Lag {
			lag, _ := plan.SketchesLag(m)
			return lag
		},
		planStale: planStaleSketches,
	}
	countRefresher = refresher{
		name:      "partition statistics",
		kind:      KindPartitionStats,
		lag:       plan.CountsLag,
		planStale: planStaleCounts,
	}
	refreshers = []refresher{sketchRefresher, countRefresher}
)

func planStaleSketches(ctx context.Context, env Env, t *storage.Table) (Plan, storage.Tally, error) {
	lag, request := plan.SketchesLag(t.Metadata())
	p, err := newSketchPlan(ctx, env, t, request, lag.Reason)
	if err != nil {
		return nil, storage.Tally{}, err
	}
	return p, p.sketching.DataFiles, nil
}

func planStaleCounts(ctx context.Context, env Env, t *storage.Table) (Plan, storage.Tally, error) {
	p, err := newCountPlan(ctx, env, t, t.Metadata().CurrentSnapshot().SnapshotID)
	if err != nil {
		return nil, storage.Tally{}, err
	}
	return p, p.counting.Manifests, nil
}

// A refresh is a refresher's plan for one version of a table.
type refresh struct {
	Plan
	needed bool
	inputs storage.Tally
	reason string
}

func noRefresh(reason string) refresh { return refresh{Plan: idlePlan(reason), reason: reason} }

// plan plans a refresh. One that Sinter cannot do, as of a table with ORC files, is not needed.
func (r refresher) plan(ctx context.Context, env Env, t *storage.Table) (refresh, error) {
	lag := r.lag(t.Metadata())
	if lag == nil {
		return noRefresh("the table has no " + r.name), nil
	}
	if !lag.Stale {
		return noRefresh(lag.Reason), nil
	}
	p, inputs, err := r.planStale(ctx, env, t)
	if errors.Is(err, storage.ErrUnsupported) || errors.Is(err, storage.ErrInvalid) {
		why := accounts.From(ctx).Conceal(err)
		return noRefresh(fmt.Sprintf("the %s are stale, but cannot be refreshed: %s", r.name, why)), nil
	}
	if err != nil {
		return refresh{}, err
	}
	return refresh{Plan: p, needed: true, inputs: inputs, reason: lag.Reason}, nil
}

// runOnNewest refreshes the statistics of whatever snapshot is current now.
func (r refresher) runOnNewest(ctx context.Context, env Env, name storage.Name) (Result, error) {
	t, err := env.load(ctx, name)
	if err != nil {
		return Result{}, err
	}
	p, err := r.plan(ctx, env, t)
	if err != nil {
		return Result{}, err
	}
	return p.Run(ctx)
}

// step returns the step of maintain. It is planned again when it runs, since the steps before it make new snapshots.
func (r refresher) step(ctx context.Context, env Env, t *storage.Table) (step, error) {
	p, err := r.plan(ctx, env, t)
	if err != nil || !p.needed {
		return step{reason: p.reason}, err
	}
	run := func(ctx context.Context) (Result, error) { return r.runOnNewest(ctx, env, t.Name()) }
	return step{inputs: p.inputs, reason: p.reason, run: run}, nil
}

// assessStatistics finds the statistics whose refresh is due.
// It returns when, with no commit, more will be; zero for never.
func (h *Health) assessStatistics(env Env, t *storage.Table) (next time.Time) {
	if t.Encrypted() {
		return next
	}
	for _, r := range refreshers {
		lag := r.lag(t.Metadata())
		switch {
		case lag == nil || !lag.Stale:
		case env.now().Before(lag.Due):
			next = earlier(next, lag.Due)
		default:
			h.Due = append(h.Due, Due{Kind: r.kind, Reason: lag.Reason, Weight: 1})
		}
	}
	return next
}

// An automaticExpiry first refreshes the statistics that would go with their snapshot.
// The table would otherwise have none, and so never get any again.
type automaticExpiry struct {
	*expiryPlan
}

func (p automaticExpiry) Run(ctx context.Context) (Result, error) {
	var messages, warnings []string
	for _, r := range refreshers {
		lag := r.lag(p.table.Metadata())
		if lag == nil || !lag.Stale || !slices.Contains(p.expiry.Snapshots, lag.Snapshot) {
			continue
		}
		refreshed, err := r.runOnNewest(ctx, p.env, p.table.Name())
		switch {
		case err != nil && endsMaintenance(ctx, err):
			return Result{}, err
		case err != nil:
			warnings = append(warnings, fmt.Sprintf("The %s expire with their snapshot: %s", r.name, err))
		case len(refreshed.Rows) == 0:
			warnings = append(warnings, fmt.Sprintf("The %s expire with their snapshot. %s", r.name, refreshed.Message))
		default:
			messages = append(messages, refreshed.Message)
			warnings = append(warnings, refreshed.Warnings...)
		}
	}

	result, err := p.expiryPlan.Run(ctx)
	result.Message = strings.Join(append(messages, result.Message), ". ")
	result.Warnings = append(warnings, result.Warnings...)
	return result, err
}

// handOnStatistics gives the snapshot of a rewrite by Spark the statistics from before it, as
// storage does for Sinter's own. It returns a warning for each kind with which that fails.
func handOnStatistics(ctx context.Context, env Env, planned *storage.Table) (warnings []string) {
	for _, r := range refreshers {
		if r.lag(planned.Metadata()) == nil {
			continue
		}
		if err := r.handOn(ctx, env, planned.Name()); err != nil {
			why := accounts.From(ctx).Conceal(err)
			warnings = append(warnings,
				fmt.Sprintf("The %s were not handed on; maintain refreshes them: %s", r.name, why))
		}
	}
	return warnings
}

func (r refresher) handOn(ctx context.Context, env Env, name storage.Name) error {
	t, err := env.load(ctx, name)
	if err != nil {
		return err
	}
	if lag := r.lag(t.Metadata()); lag == nil || !lag.SameRows {
		return nil
	}
	p, err := r.plan(ctx, env, t)
	if err != nil {
		return err
	}
	_, err = p.Run(ctx)
	return err
}
