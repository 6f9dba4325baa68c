package procedures

import (
	"context"
	"fmt"

	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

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
