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

// PlanAutomatic plans only what passes the triggers, or what the policy asks for.
// kind is that of a Due, or "orphans". Unlike a statement's plan, it fails with
// storage.ErrDamaged on any damaged or missing file: work that skipped the file
// would be due for ever.
func PlanAutomatic(ctx context.Context, env Env, name storage.Name, kind string) (Plan, error) {
	t, err := env.load(ctx, name)
	if err != nil {
		return nil, err
	}
	p, err := planKind(ctx, env, yieldingToAudits(t, env.now()), kind)
	if err != nil {
		return nil, asDamage(ctx, env, t, err)
	}
	return automaticPlan{p, env, t}, nil
}

func planKind(ctx context.Context, env Env, t *storage.Table, kind string) (Plan, error) {
	if reason, _ := waitingAudit(t.Metadata(), env.now()); reason != "" && kind != "orphans" {
		return idlePlan(reason), nil
	}
	switch kind {
	case "full", "major", "minor", "manifests":
		due, err := findTriggered(ctx, env, t)
		if err != nil {
			return nil, err
		}
		return due.plan(ctx, kind)
	case "expire", "orphans":
		policy, err := env.policy(ctx, t.Name())
		switch {
		case err != nil:
			return nil, err
		case kind == "expire" && policy.Retention != nil:
			return planRetention(ctx, env, t, policy)
		case kind == "orphans" && policy.Sweep != nil:
			return planSweep(ctx, env, t, policy)
		}
		return idlePlan("no policy asks for this on " + t.Name().String()), nil
	}
	return nil, fault.Errorf(fault.ErrInvalid, "there is no automatic work %q; the kinds are full, major, minor, manifests, expire and orphans", kind)
}

// planSweep plans the orphan removal that a policy asks for.
func planSweep(ctx context.Context, env Env, t *storage.Table, policy Policy) (Plan, error) {
	if err := t.CheckDeletable(); errors.Is(err, storage.ErrRefused) {
		return idlePlan(err.Error()), nil
	}
	p := &orphanPlan{env: env, table: t}
	return p, p.prepare(ctx, policy, Args{}, storage.OrphanOptions{WritePaths: true})
}

// triggered is the work that passes the triggers in one snapshot.
type triggered struct {
	all      *rewritePlan // has the files, and no groups
	triggers plan.Triggers
	groups   map[string][]plan.Group // by tier
}

func findTriggered(ctx context.Context, env Env, t *storage.Table) (*triggered, error) {
	all, err := newTier(ctx, env, t, Compaction{})
	if err != nil {
		return nil, err
	}
	triggers, err := plan.ParseTriggers(all.props, all.policy.TargetSize)
	if err != nil {
		return nil, err
	}
	full, major, minor := triggers.Due(all.dataFiles, all.deleteFiles, t.Metadata().Version())
	return &triggered{all, triggers, map[string][]plan.Group{"full": full, "major": major, "minor": minor}}, nil
}

func (d *triggered) plan(ctx context.Context, kind string) (Plan, error) {
	p := *d.all
	p.groups = d.groups[kind]
	p.skipDamaged = false
	switch t := d.triggers; kind {
	case "full":
		p.options.Label = t.Label()
		p.nothing = fmt.Sprintf("no size class has more small data files to merge than %s (%d)", plan.FileCount, t.FileCount)
	case "major":
		p.nothing = fmt.Sprintf("no data file that full leaves has deltas above %s (%g)", plan.DeleteFileRatio, t.DeleteFileRatio)
	case "minor":
		p.nothing = fmt.Sprintf("no data file that full and major leave has more deltas than %s (%d)", plan.DeleteFileCount, t.DeleteFileCount)
	default:
		manifests, err := d.manifests(ctx)
		if err == nil && manifests == nil {
			return idlePlan(fmt.Sprintf("a rewrite would not halve the manifests and save %d of them", manifestsWorthSaving)), nil
		}
		return manifests, err
	}
	return &p, p.route(offload.Job{})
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
