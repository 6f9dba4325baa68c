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
	files  *selectedFiles // all of the table's
	limits plan.Thresholds
	groups map[Kind][]plan.Group // by tier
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
	return &triggered{files: files, limits: limits, groups: files.tierGroups(limits, tiers...)}, nil
}

// planTier returns the plan of one tier's job.
func (d *triggered) planTier(tier Kind) (Plan, error) {
	p := d.files.newTierPlan(d.groups[tier])
	p.skipDamaged = false // See Automatic.
	p.whyNoGroups = d.whyNothing(tier)
	if tier == KindFull {
		p.output.Label = d.limits.Label()
	}
	if err := p.offloadToSpark(offload.Job{}); err != nil {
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
	p, due, err := d.manifests(ctx)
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
func (d *triggered) manifests(ctx context.Context) (p *manifestPlan, due bool, err error) {
	var replaced []*storage.File
	for _, groups := range d.groups {
		for _, g := range groups {
			replaced = append(replaced, g.Replaced()...)
		}
	}
	p, err = planManifestsWithout(ctx, d.files.env, d.files.table, replaced)
	if err != nil {
		return nil, false, err
	}
	_, outputs := p.planned()
	return p, p.saved() >= max(manifestsWorthSaving, outputs), nil
}
