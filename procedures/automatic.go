package procedures

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage"
)

// automatic is the procedure of the service's own jobs. No statement runs it.
var automatic = &Procedure{
	Name:   "automatic",
	Syntax: ownStatement,
	Help:   "Does only the work of one kind that passes its threshold, or that the policy asks for.",
	Params: []Param{
		tableParam,
		{Name: "kind", Type: String, Required: true},
	},
	Planner: planAutomatic,
}

// Automatic returns the request for work that is Due, or for a policy's KindOrphans.
// A missing file makes it fail with storage.ErrDamaged, unless an expiry may have deleted the file meanwhile.
func Automatic(table storage.Name, kind Kind) Request {
	return automatic.On(table, Args{"kind": string(kind)})
}

func planAutomatic(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	kind := Kind(arg[string](args, "kind"))
	p, err := planKind(ctx, env, yieldingToAudits(t, env.now()), kind)
	if err != nil {
		return nil, asDamage(ctx, env, t, err)
	}
	return automaticPlan{Plan: p, env: env, table: t}, nil
}

func planKind(ctx context.Context, env Env, t *storage.Table, kind Kind) (Plan, error) {
	// Orphan removal commits nothing, so it cannot spoil an audit.
	waiting, _ := waitingAudit(t.Metadata(), env.now())
	if waiting != "" && kind != KindOrphans {
		return idlePlan(waiting), nil
	}

	switch kind {
	case KindFull, KindMajor, KindMinor, KindManifests:
		return planByThresholds(ctx, env, t, kind)
	case KindTableStats:
		return sketchRefresher.plan(ctx, env, t)
	case KindPartitionStats:
		return countRefresher.plan(ctx, env, t)
	case KindExpiry, KindOrphans:
		return planByPolicy(ctx, env, t, kind)
	}
	return nil, fault.Errorf(fault.ErrInvalid, "there is no automatic work of the kind %q", kind)
}

// planByThresholds plans a tier or a rewrite of manifests, as far as the table passes its thresholds.
func planByThresholds(ctx context.Context, env Env, t *storage.Table, kind Kind) (Plan, error) {
	due, err := findTriggered(ctx, env, t)
	if err != nil {
		return nil, err
	}
	if kind == KindManifests {
		return due.planManifests(ctx)
	}
	return due.planTier(ctx, kind)
}

// planByPolicy plans an expiry or an orphan removal, if the table's policy asks for one.
func planByPolicy(ctx context.Context, env Env, t *storage.Table, kind Kind) (Plan, error) {
	policy, err := env.policy(ctx, t.Name())
	if err != nil {
		return nil, err
	}
	switch {
	case kind == KindExpiry && policy.Retention != nil:
		p, err := planRetention(ctx, env, t, policy)
		return automaticExpiry{p}, err
	case kind == KindOrphans && policy.Sweep != nil:
		return planSweep(ctx, env, t, policy)
	}
	return idlePlan("no policy asks for this on " + t.Name().String()), nil
}

// planSweep plans the orphan removal that a policy asks for.
func planSweep(ctx context.Context, env Env, t *storage.Table, policy Policy) (Plan, error) {
	if err := t.CheckDeletable(); errors.Is(err, storage.ErrRefused) {
		return idlePlan(err.Error()), nil
	}
	request := orphanRequest{search: storage.OrphanOptions{WritePaths: true}}
	return newOrphanPlan(ctx, env, t, policy, request)
}

// An automaticPlan reports a file that is missing during its run as damage.
type automaticPlan struct {
	Plan
	env   Env
	table *storage.Table
}

func (p automaticPlan) Run(ctx context.Context) (Result, error) {
	r, err := p.Plan.Run(ctx)
	return r, asDamage(ctx, p.env, p.table, err)
}

// asDamage makes a missing file storage.ErrDamaged, unless an expiry since t was
// loaded may have deleted it. It returns any other error as it is.
func asDamage(ctx context.Context, env Env, t *storage.Table, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	now, loadErr := env.Catalog.Table(ctx, t.Name())
	if loadErr != nil {
		return err
	}
	retained := map[int64]bool{}
	for _, s := range history.Stubs(now.Metadata()) {
		retained[s.SnapshotID] = true
	}
	for _, s := range history.Stubs(t.Metadata()) {
		if !retained[s.SnapshotID] {
			// Only the text is kept, so that the error no longer counts as damage.
			return fault.Errorf(fault.ErrConflict,
				"snapshots of %s expired meanwhile, so the work must be planned again: %s", t.Name(), err.Error())
		}
	}
	return fault.Errorf(fault.ErrDamaged, "%w", err)
}
