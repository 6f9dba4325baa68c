package procedures

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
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

// triggered is the work that passes the service's thresholds in one snapshot.
type triggered struct {
	all    *rewritePlan // has the files, and no groups
	limits plan.Thresholds
	groups map[Kind][]plan.Group // by tier
}

func findTriggered(ctx context.Context, env Env, t *storage.Table) (*triggered, error) {
	all, err := selectForTiers(ctx, env, t, "", nil)
	if err != nil {
		return nil, err
	}
	limits, err := plan.ParseThresholds(all.props, all.policy.TargetSize)
	if err != nil {
		return nil, err
	}
	return &triggered{all: all, limits: limits, groups: all.tierGroups(limits, tiers...)}, nil
}

// plan returns the plan of a tier, or of KindManifests.
func (d *triggered) plan(ctx context.Context, kind Kind) (Plan, error) {
	if kind == KindManifests {
		manifests, err := d.manifests(ctx)
		if err != nil {
			return nil, err
		}
		if manifests == nil {
			reason := fmt.Sprintf("a rewrite would not halve the manifests and save %d of them", manifestsWorthSaving)
			return idlePlan(reason), nil
		}
		return manifests, nil
	}

	p := *d.all
	p.groups = d.groups[kind]
	p.skipDamaged = false
	p.nothing = d.whyNothing(kind)
	if kind == KindFull {
		p.options.Label = d.limits.Label()
	}
	if err := p.route(offload.Job{}); err != nil {
		return nil, err
	}
	return &p, nil
}

func (d *triggered) whyNothing(tier Kind) string {
	switch tier {
	case KindFull:
		return fmt.Sprintf("no partition has more than %d small files of a similar size to merge (see %s)",
			d.limits.FileCount, plan.FileCount)
	case KindMajor:
		return fmt.Sprintf("no data file that full leaves has deletes above %s of its rows or bytes (see %s)",
			plan.Percent(d.limits.DeleteRatio), plan.DeleteFileRatio)
	default:
		return fmt.Sprintf("no data file that full and major leave has more than %s (see %s)",
			plan.Count(d.limits.DeleteFileCount, "delete file"), plan.DeleteFileCount)
	}
}

// manifests returns nil unless they have piled up. A rewrite writes all of them
// again, so the larger the table, the more it must save.
func (d *triggered) manifests(ctx context.Context) (*manifestPlan, error) {
	var replaced []*storage.File
	for _, groups := range d.groups {
		for _, g := range groups {
			replaced = append(replaced, g.Replaced()...)
		}
	}
	p, err := planManifestsWithout(ctx, d.all.env, d.all.table, replaced)
	if err != nil {
		return nil, err
	}
	if inputs, outputs := p.planned(); inputs.Files-outputs < max(manifestsWorthSaving, outputs) {
		return nil, nil
	}
	return p, nil
}

// An idlePlan is the reason why there is nothing to do.
type idlePlan string

func (p idlePlan) Explain() Result                     { return Result{Message: "Nothing to do: " + string(p)} }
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
