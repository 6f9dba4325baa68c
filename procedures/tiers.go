package procedures

import (
	"context"

	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// planTier returns the plan of one tier that runs by itself.
func (s *selection) planTier(ctx context.Context, tier Kind, limits plan.Thresholds) (Plan, error) {
	idleSizes := anySize
	if tier == KindFull {
		idleSizes = above(limits.Small)
	}
	parts, idle, err := s.divide(ctx, idleSizes)
	if err != nil {
		return nil, err
	}

	p := s.newTierPlan(tier, limits, tier)
	if err := s.planParts(ctx, parts, p.addPart); err != nil {
		return nil, err
	}
	for _, files := range idle {
		p.idle = append(p.idle, plan.Skipped(plan.Name(files.Partition), files.Tally, limits.WhyIdle(plan.Tier(tier))))
	}
	return p, nil
}

// tierGroups divides a part's files among some tiers, and returns the groups of
// one of them. All calls for the same files must have the same limits and tiers.
func (s *selection) tierGroups(files *partFiles, tier Kind, limits plan.Thresholds, among ...Kind) []plan.Group {
	if files.tiers == nil {
		s.planWithSpark(files, func() []offload.Job { return s.divideAmong(files, limits, among) })
	}
	return files.tiers[plan.Tier(tier)]
}

// divideAmong sets the groups of some tiers, and returns them as the jobs that will run one after the other.
func (s *selection) divideAmong(files *partFiles, limits plan.Thresholds, kinds []Kind) []offload.Job {
	wanted := make([]plan.Tier, len(kinds))
	for i, kind := range kinds {
		wanted[i] = plan.Tier(kind)
	}
	files.tiers = plan.Tiers(files.Files, limits, wanted...)

	jobs := make([]offload.Job, len(kinds))
	for i, tier := range wanted {
		gone := s.replacedBy(files, limits, kinds[:i])
		jobs[i] = offload.Job{Groups: files.tiers[tier], Write: s.tierOutput(), Gone: gone}
	}
	return jobs
}

// replacedBy returns the files that some tiers take out of the table, if all three share the part.
func (s *selection) replacedBy(files *partFiles, limits plan.Thresholds, kinds []Kind) []*storage.File {
	var replaced []*storage.File
	for _, kind := range kinds {
		for _, g := range s.tierGroups(files, kind, limits, tiers...) {
			if g.Action != plan.Skip {
				replaced = append(replaced, g.Replaced()...)
			}
		}
	}
	return replaced
}

// A manifestSet has the locations of some manifests.
type manifestSet map[string]bool

// add adds the manifests that list some files.
func (s manifestSet) add(files []*storage.File) {
	for _, f := range files {
		s[f.Manifest()] = true
	}
}

// tierOutput says how a tier writes its data files.
func (s *selection) tierOutput() storage.RewriteOptions {
	return storage.RewriteOptions{Order: s.table.SortOrder(), Checksum: s.checksum}
}

// newTierPlan returns the plan, as yet without parts, of one of some tiers that share the files.
// It writes its groups in the table's sort order, and commits them as it goes.
func (s *selection) newTierPlan(tier Kind, limits plan.Thresholds, among ...Kind) *rewritePlan {
	return &rewritePlan{
		selection: s,
		group: func(files *partFiles, _ int64) []plan.Group {
			return s.tierGroups(files, tier, limits, among...)
		},
		sparkJob: func(*partFiles) offload.Job { return offload.Job{} },
		output:   s.tierOutput(),
		runOptions: runOptions{
			concurrency:     defaultConcurrency(s.env),
			keepsWork:       true,
			warnsOfFailures: true,
			maxCommits:      1,
		},
	}
}
