package procedures

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// triggered finds the work that passes the service's thresholds in one snapshot. It reads the files
// only of those partitions whose counts may pass one, and that have changed since it last found no work there.
type triggered struct {
	files  *selection // all of the table's
	limits plan.Thresholds
	survey *storage.Survey
	// candidates are the partitions whose counts may pass a threshold, and unsettled those of them to read.
	candidates, unsettled []*storage.PartitionCounts
}

func findTriggered(ctx context.Context, env Env, t *storage.Table) (*triggered, error) {
	files, err := selectFiles(ctx, env, t, "", nil)
	if err != nil {
		return nil, err
	}
	limits, err := plan.ParseThresholds(files.props, files.policy.TargetSize)
	if err != nil {
		return nil, err
	}
	survey, err := t.Survey(ctx, files.scope(above(limits.Small)))
	if err != nil {
		return nil, err
	}

	d := &triggered{files: files, limits: limits, survey: survey}
	settled := survey.Settled(ctx, d.planner())
	for _, p := range survey.Partitions {
		toConvert := files.conversion.Wanted && p.WellSizedAvro > 0
		if !p.HasDeletes && !toConvert && int64(p.OtherSizes) <= limits.FileCount {
			continue
		}
		d.candidates = append(d.candidates, p)
		if !settled[p.Partition] {
			d.unsettled = append(d.unsettled, p)
		}
	}
	return d, nil
}

// planner says all that the tiers' plans depend on, beside the files.
func (d *triggered) planner() string {
	t := d.files.table
	return fmt.Sprint("tiers ", d.limits, t.Metadata().Version(), t.Encrypted(), d.files.conversion)
}

// An assessment is what the tiers would do.
type assessment struct {
	outlines map[Kind][]plan.Outline
	// advice has, for each partition that needs one, the statement of the first tier that is due there.
	advice map[storage.Partition]string
	// changed has the manifests that the tiers would take files out of.
	changed manifestSet
}

// assess plans all tiers, and remembers the partitions in which none has work.
func (d *triggered) assess(ctx context.Context) (*assessment, error) {
	columns, err := d.files.table.PartitionColumns()
	if err != nil {
		return nil, err
	}
	a := &assessment{
		outlines: map[Kind][]plan.Outline{},
		advice:   map[storage.Partition]string{},
		changed:  manifestSet{},
	}
	busy := map[storage.Partition]bool{}
	parts := d.survey.PartsToAssess(ctx, d.unsettled)
	err = d.files.planParts(ctx, parts, func(_ *storage.Part, files *partFiles) error {
		a.changed.add(files.replacedBy(d.limits, tiers))
		for _, tier := range tiers {
			for _, g := range files.tierGroups(tier, d.limits, tiers...) {
				a.outlines[tier] = append(a.outlines[tier], g.Outline())
				partition := g.First().Partition
				busy[partition] = true
				if !g.Incidental && a.advice[partition] == "" {
					clause := partitionSQL(d.files.env, columns, files, g)
					a.advice[partition] = statementFor(d.files.table.Name(), tier, clause)
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	isBusy := func(p *storage.PartitionCounts) bool { return busy[p.Partition] }
	d.survey.Settle(ctx, d.planner(), slices.DeleteFunc(slices.Clone(d.candidates), isBusy))
	return a, nil
}

// planTier returns the plan of one tier's job.
func (d *triggered) planTier(ctx context.Context, tier Kind) (Plan, error) {
	p := d.files.newTierPlan(tier, d.limits, tiers...)
	p.whyNoGroups = d.whyNothing(tier)
	if tier == KindFull {
		p.output.Label = d.limits.Label()
	}
	if err := p.planParts(ctx, d.survey.Parts(ctx, d.unsettled), p.addPart); err != nil {
		return nil, err
	}
	return p, nil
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

// planManifests returns the plan of the job of KindManifests.
func (d *triggered) planManifests(ctx context.Context) (Plan, error) {
	a, err := d.assess(ctx)
	if err != nil {
		return nil, err
	}
	p, due, err := d.manifests(ctx, a)
	if err != nil {
		return nil, err
	}
	if !due {
		reason := fmt.Sprintf("a rewrite would not halve the manifests and save %d of them", manifestsWorthSaving)
		return idlePlan(reason), nil
	}
	return p, nil
}

// manifests plans a rewrite of the manifests, and reports whether it is due. A rewrite
// writes all of them again, so the larger the table, the more it must save.
func (d *triggered) manifests(ctx context.Context, a *assessment) (p *manifestPlan, due bool, err error) {
	p, err = planManifestsWithout(ctx, d.files.env, d.files.table, a.changed)
	if err != nil {
		return nil, false, err
	}
	_, outputs := p.planned()
	return p, p.saved() >= max(manifestsWorthSaving, outputs), nil
}
