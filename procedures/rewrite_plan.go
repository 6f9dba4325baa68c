package procedures

import (
	"context"
	"slices"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// A rewritePlan is the plan of every tier, and of the procedures that rewrite data
// or delete files.
type rewritePlan struct {
	env                    Env
	table                  *storage.Table
	policy                 Policy
	props                  map[string]string // the table's, over the policy's defaults
	snapshot               *storage.Snapshot
	selection              storage.Selection
	filtered               bool
	dataFiles, deleteFiles []*storage.File
	groups                 []plan.Group
	onSpark                *offload.Call // for the groups that Spark takes, if any

	options     storage.RewriteOptions
	concurrency int
	rate        int64 // input bytes per second, or 0
	// skipDamaged lets the other groups commit when one's inputs cannot be read.
	skipDamaged bool
	// partial goes on after a rejected commit. Of the most that it makes, commits,
	// mayFail may be rejected without the call ending in an error.
	partial          bool
	commits, mayFail int64
	// notes are warnings about the arguments.
	notes []string
	// nothing is why a plan without groups does nothing, if not for want of data files.
	nothing string
	// row, if set, makes the one row of the result.
	row func(*report) []any
}

// newRewrite returns a plan that has its files selected but no groups yet.
func newRewrite(ctx context.Context, env Env, t *storage.Table, where string, partition []PartitionValue) (_ *rewritePlan, err error) {
	var sel storage.Selection
	if where != "" {
		if sel.Where, err = predicate.Parse(where, t.Schema(), env.now()); err != nil {
			return nil, err
		}
	}
	p := &rewritePlan{env: env, table: t, filtered: where != "" || len(partition) > 0, commits: 1}
	if p.policy, err = env.policy(ctx, t.Name()); err != nil {
		return nil, err
	}
	if p.props, err = overlay(p.policy.Defaults, t.Metadata().Properties()); err != nil {
		return nil, err
	}
	if p.options.Checksum, err = wantsChecksum(p.props, plan.Verify); err != nil {
		return nil, err
	}
	if p.rate, err = setting.Int(p.props, plan.MaxRate, 0, 0); err != nil {
		return nil, err
	}
	if p.snapshot, err = t.Snapshot(ctx); err != nil {
		return nil, err
	}
	for _, v := range partition {
		condition, err := partitionCondition(env, p.snapshot.PartitionColumns(), v)
		if err != nil {
			return nil, err
		}
		sel.Partition = append(sel.Partition, condition)
	}
	p.selection = sel
	if p.dataFiles, p.deleteFiles, err = p.snapshot.Select(sel); err != nil {
		return nil, err
	}
	if t.Encrypted() {
		// Spark gets none of them either: through most catalogs it would write plaintext too.
		for _, f := range slices.Concat(p.dataFiles, p.deleteFiles) {
			f.Obstacle = "in an encrypted table"
		}
	}
	return p, nil
}

// orderOf returns the order that a group is sorted in. A base that is rewritten
// by itself keeps the order that it has.
func (p *rewritePlan) orderOf(g plan.Group) storage.Order {
	if g.Action != plan.Rewrite {
		return storage.Order{}
	}
	return p.options.Order
}
