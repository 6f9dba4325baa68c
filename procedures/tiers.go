package procedures

import (
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// planTier returns the plan of one tier that runs by itself.
func (f *selectedFiles) planTier(tier Kind, limits plan.Thresholds) (Plan, error) {
	groups := f.tierGroups(limits, tier)
	p := f.newTierPlan(groups[tier])
	if err := p.offloadToSpark(offload.Job{}); err != nil {
		return nil, err
	}
	return p, nil
}

// tierGroups divides the selected files among some tiers.
func (f *selectedFiles) tierGroups(limits plan.Thresholds, kinds ...Kind) map[Kind][]plan.Group {
	allData, _ := f.allFiles()
	files := plan.Files{
		Data:          f.dataFiles,
		Deletes:       f.deleteFiles,
		AllData:       allData,
		FormatVersion: f.table.Metadata().Version(),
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

// newTierPlan returns the plan that writes a tier's groups in the table's sort order, and commits them at once.
func (f *selectedFiles) newTierPlan(groups []plan.Group) *rewritePlan {
	return &rewritePlan{
		selectedFiles: f,
		groups:        groups,
		output: storage.RewriteOptions{
			Order:    f.table.SortOrder(),
			Checksum: f.checksum,
		},
		runOptions: runOptions{
			concurrency: defaultConcurrency(f.env),
			skipDamaged: true,
			maxCommits:  1,
		},
	}
}
