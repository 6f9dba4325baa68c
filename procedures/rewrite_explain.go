package procedures

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sinter/sinter/procedures/internal/ordering"
	"github.com/sinter/sinter/procedures/internal/plan"
)

// rewriteColumns are the columns of a rewrite's plan.
func rewriteColumns() []Column {
	return []Column{
		{Name: "partition", Type: String, Nullable: true},
		{Name: "action", Type: String},
		{Name: "data_files", Type: Int},
		{Name: "delete_files", Type: Int},
		{Name: "input_bytes", Type: Long},
		{Name: "output_files", Type: Int},
		{Name: "reason", Type: String},
	}
}

// Explain returns a row for each group.
func (p *rewritePlan) Explain() Result {
	if len(p.groups) == 0 {
		row := []any{nil, string(plan.Skip), int32(0), int32(0), int64(0), int32(0), p.whyNothing()}
		return Result{Rows: [][]any{row}, Warnings: p.notes}
	}

	_, allDeletes := p.allFiles()
	moves := plan.Moves(p.groups, allDeletes)
	var rows [][]any
	for _, g := range slices.Concat(p.groups, moves) {
		if order := p.orderOf(g); len(order.Fields) > 0 {
			g.Reason += "; sorted by " + ordering.Describe(order, p.table.Schema())
		}
		rows = append(rows, []any{
			g.Partition,
			string(g.Action),
			int32(len(g.DataFiles)),
			int32(len(g.DeleteFiles)),
			g.Bytes(),
			int32(g.Outputs),
			g.Why(),
		})
	}
	return Result{Rows: rows, Warnings: p.notes}
}

// whyNothing gives the commonest reasons of a plan that skips everything.
func (p *rewritePlan) whyNothing() string {
	switch {
	case len(p.groups) > 0:
		return plan.Summarize(p.groups)
	case p.whyNoGroups != "":
		return p.whyNoGroups
	case p.filtered:
		return "no data file matches the selection"
	}
	return "the table has no data files"
}

// leftAlone warns, once for each reason, of skips that the caller may not expect.
func (p *rewritePlan) leftAlone() []string {
	files := map[string]int{}
	for _, g := range p.groups {
		if g.Notable {
			files[g.Reason] += len(g.DataFiles)
		}
	}
	var warnings []string
	for _, reason := range slices.Sorted(maps.Keys(files)) {
		warnings = append(warnings, fmt.Sprintf("Left %s alone: %s", plan.Count(files[reason], "data file"), reason))
	}
	return warnings
}
