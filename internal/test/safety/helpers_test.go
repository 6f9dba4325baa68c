package safety

import (
	"context"
	"fmt"
	"testing"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
)

func eachVersion(t *testing.T, f func(t *testing.T, version int)) {
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprintf("v%d", version), func(t *testing.T) { f(t, version) })
	}
}

// A planner plans one kind of rewrite.
type planner func(ctx context.Context, tbl *testkit.Table) (procedures.Plan, error)

func tier(name string) planner {
	return func(ctx context.Context, tbl *testkit.Table) (procedures.Plan, error) {
		return tbl.PlanTier(ctx, name, "")
	}
}

func call(name string, args procedures.Args) planner {
	return func(ctx context.Context, tbl *testkit.Table) (procedures.Plan, error) {
		return tbl.PlanCall(ctx, name, args)
	}
}

func (p planner) run(ctx context.Context, tbl *testkit.Table) (procedures.Result, error) {
	plan, err := p(ctx, tbl)
	if err != nil {
		return procedures.Result{}, err
	}
	return plan.Run(ctx)
}

var binpack = call("rewrite_data_files", testkit.Options("rewrite-all", "true"))

func eachRewrite(t *testing.T, f func(t *testing.T, version int, rewrite planner)) {
	for name, rewrite := range map[string]planner{"minor": tier("minor"), "major": tier("major"), "full": tier("full"), "binpack": binpack} {
		t.Run(name, func(t *testing.T) {
			eachVersion(t, func(t *testing.T, version int) { f(t, version, rewrite) })
		})
	}
}

// fragmented returns a table in which every kind of rewrite has work on both of
// its data files. The ids 3, 4, 5, 8, 9 and 10 are live.
func fragmented(t testkit.T, version int) *testkit.Table {
	tbl := testkit.New(t).Create("t", version)
	tbl.Insert("a", 1, 2, 3, 4, 5)
	tbl.Insert("a", 6, 7, 8, 9, 10)
	tbl.Delete(1, 6)
	tbl.DeleteKeys(nil, 2, 7)
	return tbl
}

func span(from, to int64) (ids []int64) {
	for id := from; id <= to; id++ {
		ids = append(ids, id)
	}
	return ids
}
