package procedures

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// A Compaction is an ALTER TABLE ... COMPACT statement.
type Compaction struct {
	Table     storage.Name
	Tier      string // "minor", "major" or "full", in any case; empty is "full"
	Partition []PartitionValue
	Where     string // a SQL predicate; empty for none
}

// A PartitionValue is one "name = value" of a PARTITION clause. Value is the
// text of the SQL value, or nil for NULL.
type PartitionValue struct {
	Name  string
	Value *string
}

// PlanCompaction plans a tier. Its result has no rows.
func PlanCompaction(ctx context.Context, env Env, c Compaction) (Plan, error) {
	tier := strings.ToLower(cmp.Or(c.Tier, "full"))
	if tier != "minor" && tier != "major" && tier != "full" {
		return nil, fault.Errorf(fault.ErrInvalid, "there is no compaction tier %q%s; the tiers are 'minor', 'major' and 'full'",
			c.Tier, suggest.Nearest(tier, []string{"minor", "major", "full"}))
	}
	t, err := env.load(ctx, c.Table)
	if err != nil {
		return nil, err
	}
	p, err := newTier(ctx, env, t, c)
	if err != nil {
		return nil, err
	}
	if p.groups, err = p.planTier(tier); err != nil {
		return nil, err
	}
	return p, p.route(offload.Job{})
}

// newTier is newRewrite for a tier.
func newTier(ctx context.Context, env Env, t *storage.Table, c Compaction) (*rewritePlan, error) {
	p, err := newRewrite(ctx, env, t, c.Where, c.Partition)
	if err != nil {
		return nil, err
	}
	// A group spends part of its time waiting for the disk.
	p.concurrency = 2 * env.Catalog.Threads()
	p.skipDamaged = true
	p.options.Order = t.SortOrder()
	return p, nil
}

func (p *rewritePlan) planTier(tier string) ([]plan.Group, error) {
	switch tier {
	case "minor":
		all, _, err := p.snapshot.Select(storage.Selection{})
		return plan.Minor(p.dataFiles, all, p.table.Metadata().Version()), err
	case "major":
		return plan.Major(p.dataFiles), nil
	}
	sizes, err := plan.TierSizes(p.props, p.policy.TargetSize)
	if err != nil {
		return nil, err
	}
	return plan.Full(p.dataFiles, p.deleteFiles, sizes), nil
}

// partitionCondition resolves one "name = value" to partition field ids.
func partitionCondition(env Env, columns []storage.PartitionColumn, v PartitionValue) (map[int]any, error) {
	condition := map[int]any{}
	var names []string
	for _, c := range columns {
		names = append(names, cmp.Or(c.Column, c.Name))
		if !strings.EqualFold(v.Name, c.Name) && !strings.EqualFold(v.Name, c.Column) {
			continue
		}
		condition[c.ID] = nil
		if v.Value != nil {
			lit, err := predicate.Literal(*v.Value, c.Type, env.now().Location())
			if err != nil {
				return nil, fmt.Errorf("partition field %s: %w", c.Name, err)
			}
			condition[c.ID] = lit.Any()
		}
	}
	switch {
	case len(names) == 0:
		return nil, fault.Errorf(fault.ErrInvalid, "the table is not partitioned; leave PARTITION out, or use WHERE")
	case len(condition) == 0:
		return nil, fault.Errorf(fault.ErrNoColumn, "%q is not a partition field; the choices are %s, and WHERE takes any column", v.Name, strings.Join(names, ", "))
	}
	return condition, nil
}
