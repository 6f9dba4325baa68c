package procedures

import (
	"context"
	"fmt"
	"strconv"

	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(checkTable()) }

func checkTable() *Procedure {
	return &Procedure{
		Name: "check_table",
		Help: "Lists missing, truncated and unreadable files, wrong counts and dangling deletes, in every snapshot. " +
			"The last row names the newest snapshot that is whole. It changes nothing.",
		Access: Reads,
		Params: []Param{
			tableParam,
			{
				Name:    "deep",
				Type:    Bool,
				Default: "false",
				Help:    "Also read every page, and hold each row to its file's bounds and partition.",
			},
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
		Planner: planCheck,
	}
}

func planCheck(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	return &checkPlan{table: t, deep: arg[bool](args, "deep")}, nil
}

type checkPlan struct {
	table *storage.Table
	deep  bool
}

func (p *checkPlan) Explain() Result {
	reason := "its manifests and the footers of its files will be read; deep reads every page"
	if p.deep {
		reason = "its manifests and every page of its files will be read"
	}
	var rows [][]any
	for _, s := range history.Stubs(p.table.Metadata()) {
		rows = append(rows, []any{"snapshot", strconv.FormatInt(s.SnapshotID, 10), nil, "check", reason})
	}
	return Result{Rows: rows}
}

func (p *checkPlan) Run(ctx context.Context) (Result, error) {
	c, err := p.table.Check(ctx, p.deep)
	if err != nil {
		return Result{}, err
	}

	eachRow := func(ctx context.Context, visit func(row []any) error) error {
		err := c.EachFinding(ctx, func(f storage.Finding) error {
			return visit([]any{findingStatus(f), f.Kind, f.Location, f.Problem, f.Snapshot, f.Detail})
		})
		if err != nil {
			return err
		}
		return visit(wholeSnapshotRow(c))
	}
	message := fmt.Sprintf("Checked %s of %s: %s, %s",
		plan.Count(c.Files, "file"), plan.Count(c.Snapshots, "snapshot"),
		plan.Count(c.Harmful, "error"), plan.Count(c.Harmless, "warning"))
	return Result{More: eachRow, Message: message}, nil
}

func findingStatus(f storage.Finding) string {
	if f.Harmless {
		return "warning"
	}
	return "error"
}

// wholeSnapshotRow returns the last row of a check, which names the newest snapshot without damage.
func wholeSnapshotRow(c storage.Checkup) []any {
	if c.Snapshots == 0 {
		return []any{"ok", "snapshot", nil, nil, nil, "the table has no snapshots"}
	}
	if c.Whole == nil {
		return []any{"error", "snapshot", nil, "damaged", nil, "no snapshot is whole"}
	}
	id := *c.Whole
	name := strconv.FormatInt(id, 10)
	if c.WholeIsCurrent {
		return []any{"ok", "snapshot", name, nil, id, "the current snapshot is whole"}
	}
	const detail = "the current snapshot is not whole; this is the newest that is"
	return []any{"error", "snapshot", name, "damaged", id, detail}
}
