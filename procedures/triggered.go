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
		mayBeSmall := p.OtherSizes
		if env.Spark != nil {
			mayBeSmall += p.LeftAlone
		}
		if !p.HasDeletes && !toConvert && int64(mayBeSmall) <= limits.FileCount {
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
	hasSpark := d.files.env.Spark != nil
	return fmt.Sprint("tiers ", d.limits, t.Metadata().Version(), t.Encrypted(), d.files.conversion, hasSpark)
}

// An assessment is what the tiers would do.
type assessment struct {
	outlines map[Kind][]plan.Outline
	// advice has, for each partition that needs one, the statement of the first tier that is due there.
	advice map[storage.Partition]string
	// changed has the manifests that the tiers would take files out of.
	changed manifestSet
	// foreign has, by partition, the data files that only Spark could rewrite, but will not.
	foreign map[storage.Partition]foreignFiles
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
		foreign:  map[storage.Partition]foreignFiles{},
	}
	busy := map[storage.Partition]bool{}
	err = d.files.planParts(ctx, d.partsToAssess(ctx), func(_ *storage.Part, files *partFiles) error {
		a.changed.add(d.files.replacedBy(files, d.limits, tiers))
		for _, f := range files.Data {
			if f.ForeignFormat && f.Obstacle != "" {
				a.foreign[f.Partition] = a.foreign[f.Partition].plus(foreignFiles{count: 1, obstacle: f.Obstacle})
			}
		}
		for _, tier := range tiers {
			for _, g := range d.files.tierGroups(files, tier, d.limits, tiers...) {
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

	// A partition is read again if its counts alone would not tell of its foreign files.
	mustRead := func(p *storage.PartitionCounts) bool {
		return busy[p.Partition] || a.foreign[p.Partition].count > d.countedForeign(p).count
	}
	d.survey.Settle(ctx, d.planner(), slices.DeleteFunc(slices.Clone(d.candidates), mustRead))
	return a, nil
}

// partsToAssess returns the files to read. What Spark can take depends on other partitions
// too, so where it may be needed they are the same as for a job.
func (d *triggered) partsToAssess(ctx context.Context) []*storage.Part {
	hasForeign := func(p *storage.PartitionCounts) bool { return p.LeftAlone > 0 }
	if d.files.env.Spark != nil && slices.ContainsFunc(d.unsettled, hasForeign) {
		return d.survey.Parts(ctx, d.unsettled)
	}
	return d.survey.PartsToAssess(ctx, d.unsettled)
}

// countedForeign returns the data files of a partition that its counts show to be waiting for a Spark.
func (d *triggered) countedForeign(p *storage.PartitionCounts) foreignFiles {
	if d.files.env.Spark != nil || d.files.table.Encrypted() || p.LeftAlone == 0 {
		return foreignFiles{}
	}
	const obstacle = "in ORC format, or in Avro without " + plan.ConvertToParquet + "; " + sparkWould
	return foreignFiles{count: p.LeftAlone, obstacle: obstacle}
}

// foreignIn returns the data files of a partition that only Spark could rewrite, but will not.
func (d *triggered) foreignIn(p *storage.PartitionCounts, a *assessment) foreignFiles {
	counted := d.countedForeign(p)
	if read := a.foreign[p.Partition]; read.count > counted.count {
		return read
	}
	return counted
}

// planTier returns the plan of one tier's job.
func (d *triggered) planTier(ctx context.Context, tier Kind) (Plan, error) {
	p := d.files.newTierPlan(tier, d.limits, tiers...)
	p.warnsOfFailures = false // The service must learn of them, or the work would be due for ever.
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
