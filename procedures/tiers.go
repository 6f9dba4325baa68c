package procedures

import (
	"context"

	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// selectForTiers returns a rewrite that has a tier's settings and the selected files, but no groups.
func selectForTiers(
	ctx context.Context, env Env, t *storage.Table, where string, partition []PartitionValue,
) (*rewritePlan, error) {
	p, err := newRewrite(ctx, env, t, where, partition)
	if err != nil {
		return nil, err
	}
	// A group spends part of its time waiting for the disk.
	p.concurrency = 2 * env.Catalog.Threads()
	p.skipDamaged = true
	p.options.Order = t.SortOrder()
	return p, nil
}

// tierGroups divides the selected files among some tiers.
func (p *rewritePlan) tierGroups(limits plan.Thresholds, kinds ...Kind) map[Kind][]plan.Group {
	// Without a filter, Select cannot fail.
	all, _, _ := p.snapshot.Select(storage.Selection{})
	files := plan.Files{
		Data:          p.dataFiles,
		Deletes:       p.deleteFiles,
		AllData:       all,
		FormatVersion: p.table.Metadata().Version(),
	}
	wanted := make([]plan.Tier, len(kinds))
	for i, kind := range kinds {
		wanted[i] = plan.Tier(kind)
	}
	groups := map[Kind][]plan.Group{}
	for tier, planned := range plan.Tiers(files, limits, wanted...) {
		groups[Kind(tier)] = planned
	}
	return groups
}

// planTier returns the plan of one tier that runs by itself.
func (p *rewritePlan) planTier(tier Kind, limits plan.Thresholds) (Plan, error) {
	p.groups = p.tierGroups(limits, tier)[tier]
	if err := p.route(offload.Job{}); err != nil {
		return nil, err
	}
	return p, nil
}
