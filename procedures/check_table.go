package procedures

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(checkTable()) }

func checkTable() *Procedure {
	return &Procedure{
		Name:   "check_table",
		Access: Reads,
		Help: "Lists missing, truncated and unreadable files, wrong counts and dangling deletes, in every snapshot. " +
			"The last row names the newest snapshot that is whole. It changes nothing.",
		Params: []Param{
			tableParam,
			{Name: "deep", Type: Bool, Default: "false", Help: "Also read every page, and hold each row to its file's bounds and partition."},
		},
		Columns: []Column{
			{Name: "status", Type: String},
			{Name: "kind", Type: String},
			{Name: "name", Type: String, Nullable: true},
			{Name: "problem", Type: String, Nullable: true},
			{Name: "snapshot_id", Type: Long, Nullable: true},
			{Name: "detail", Type: String},
		},
		Explain: cleanupColumns(),
		Planner: func(ctx context.Context, env Env, args Args) (Plan, error) {
			t, err := env.table(ctx, args)
			return &checkPlan{table: t, deep: arg[bool](args, "deep")}, err
		},
	}
}

type checkPlan struct {
	table *storage.Table
	deep  bool
}

func (p *checkPlan) Explain() (r Result) {
	reason := "its manifests and the footers of its files will be read; deep reads every page"
	if p.deep {
		reason = "its manifests and every page of its files will be read"
	}
	for _, s := range p.table.Metadata().Snapshots() {
		r.Rows = append(r.Rows, []any{"snapshot", strconv.FormatInt(s.SnapshotID, 10), nil, "check", reason})
	}
	return r
}

func (p *checkPlan) Run(ctx context.Context) (r Result, _ error) {
	c, err := p.table.Check(ctx, p.deep)
	if err != nil {
		return r, err
	}
	status := func(f storage.Finding) string { return map[bool]string{false: "error", true: "warning"}[f.Harmless] }
	slices.SortFunc(c.Findings, func(a, b storage.Finding) int {
		return cmp.Or(cmp.Compare(status(a), status(b)), cmp.Compare(a.Location, b.Location))
	})
	counts := map[string]int{}
	for _, f := range c.Findings {
		counts[status(f)]++
		r.Rows = append(r.Rows, []any{status(f), f.Kind, f.Location, f.Problem, f.Snapshot, f.Detail})
	}
	r.Rows = append(r.Rows, p.verdict(c))
	r.Message = fmt.Sprintf("Checked %s of %s: %s, %s",
		plan.Count(c.Files, "file"), plan.Count(c.Snapshots, "snapshot"), plan.Count(counts["error"], "error"), plan.Count(counts["warning"], "warning"))
	return r, nil
}

func (p *checkPlan) verdict(c storage.Checkup) []any {
	switch {
	case c.Snapshots == 0:
		return []any{"ok", "snapshot", nil, nil, nil, "the table has no snapshots"}
	case c.Whole == nil:
		return []any{"error", "snapshot", nil, "damaged", nil, "no snapshot is whole"}
	case c.WholeIsCurrent:
		return []any{"ok", "snapshot", strconv.FormatInt(*c.Whole, 10), nil, *c.Whole, "the current snapshot is whole"}
	}
	return []any{"error", "snapshot", strconv.FormatInt(*c.Whole, 10), "damaged", *c.Whole, "the current snapshot is not whole; this is the newest that is"}
}
