package procedures

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage"
)

// automatic is the procedure of the service's own jobs. No statement runs it.
var automatic = &Procedure{
	Name:    "automatic",
	Syntax:  OwnStatement,
	Help:    "Does only the work of one kind that passes its threshold, or that the policy asks for.",
	Params:  []Param{tableParam, {Name: "kind", Type: String, Required: true}},
	Planner: planAutomatic,
}

// Automatic returns the request for work that is Due, or for a policy's KindOrphans.
// Unlike a statement, it fails with storage.ErrDamaged on any damaged or missing file,
// because work that skipped the file would be due for ever.
func Automatic(table storage.Name, kind Kind) Request {
	return automatic.On(table, Args{"kind": string(kind)})
}

func planAutomatic(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	p, err := planKind(ctx, env, yieldingToAudits(t, env.now()), Kind(arg[string](args, "kind")))
	if err != nil {
		return nil, asDamage(ctx, env, t, err)
	}
	return automaticPlan{p, env, t}, nil
}

func planKind(ctx context.Context, env Env, t *storage.Table, kind Kind) (Plan, error) {
	// Orphan removal commits nothing, so it cannot spoil an audit.
	if reason, _ := waitingAudit(t.Metadata(), env.now()); reason != "" && kind != KindOrphans {
		return idlePlan(reason), nil
	}
	switch kind {
	case KindFull, KindMajor, KindMinor, KindManifests:
		due, err := findTriggered(ctx, env, t)
		if err != nil {
			return nil, err
		}
		return due.plan(ctx, kind)
	case KindExpiry, KindOrphans:
		policy, err := env.policy(ctx, t.Name())
		switch {
		case err != nil:
			return nil, err
		case kind == KindExpiry && policy.Retention != nil:
			return planRetention(ctx, env, t, policy)
		case kind == KindOrphans && policy.Sweep != nil:
			return planSweep(ctx, env, t, policy)
		}
		return idlePlan("no policy asks for this on " + t.Name().String()), nil
	}
	return nil, fault.Errorf(fault.ErrInvalid, "there is no automatic work of the kind %q", kind)
}

// planSweep plans the orphan removal that a policy asks for.
func planSweep(ctx context.Context, env Env, t *storage.Table, policy Policy) (Plan, error) {
	if err := t.CheckDeletable(); errors.Is(err, storage.ErrRefused) {
		return idlePlan(err.Error()), nil
	}
	p := &orphanPlan{env: env, table: t}
	return p, p.prepare(ctx, policy, Args{}, storage.OrphanOptions{WritePaths: true})
}

// An idlePlan is the reason why there is nothing to do.
type idlePlan string

func (p idlePlan) Explain() Result { return Result{Message: "Nothing to do: " + string(p)} }

func (p idlePlan) Run(context.Context) (Result, error) { return p.Explain(), nil }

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
// loaded may have deleted it.
func asDamage(ctx context.Context, env Env, t *storage.Table, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	now, loadErr := env.Catalog.Table(ctx, t.Name())
	if loadErr != nil {
		return err
	}
	retained := map[int64]bool{}
	for _, s := range now.Metadata().Snapshots() {
		retained[s.SnapshotID] = true
	}
	for _, s := range t.Metadata().Snapshots() {
		if !retained[s.SnapshotID] {
			// Only the text is kept, so that the error no longer counts as damage.
			return fault.Errorf(fault.ErrConflict, "snapshots of %s expired meanwhile: %s", t.Name(), err.Error())
		}
	}
	return fault.Errorf(fault.ErrDamaged, "%w", err)
}
