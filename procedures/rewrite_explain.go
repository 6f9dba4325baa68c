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
	outlines := p.outlines()
	if len(outlines) == 0 {
		row := []any{nil, string(plan.Skip), int32(0), int32(0), int64(0), int32(0), p.whyNothing()}
		return Result{Rows: [][]any{row}, Warnings: p.allNotes()}
	}

	for _, part := range p.parts {
		outlines = append(outlines, part.moves...)
	}
	var rows [][]any
	for _, o := range outlines {
		if order := p.orderOf(o.Action); len(order.Fields) > 0 {
			o.Reason += "; sorted by " + ordering.Describe(order, p.table.Schema())
		}
		rows = append(rows, []any{
			o.Partition,
			string(o.Action),
			int32(o.DataFiles),
			int32(o.DeleteFiles),
			o.Bytes,
			int32(o.Outputs),
			o.Why(),
		})
	}
	return Result{Rows: rows, Warnings: p.allNotes()}
}

// allNotes returns the warnings about the arguments, the settings and Spark.
func (p *rewritePlan) allNotes() []string { return slices.Concat(p.sparkNotes(), p.notes) }

// whyNothing gives the commonest reasons of a plan that skips everything.
func (p *rewritePlan) whyNothing() string {
	outlines := p.outlines()
	switch {
	case len(outlines) > 0:
		return plan.Summarize(outlines)
	case p.whyNoGroups != "":
		return p.whyNoGroups
	case p.filtered:
		return "no data file matches the selection"
	}
	return "the table has no data files"
}

// leftAlone warns, once for each reason, of skips that the caller may not expect.
func (p *rewritePlan) leftAlone() []string {
	dataFiles := map[string]int{}
	deleteFiles := map[string]int{}
	for _, o := range p.outlines() {
		if o.Notable {
			dataFiles[o.Reason] += o.DataFiles
			deleteFiles[o.Reason] += o.DeleteFiles
		}
	}
	var warnings []string
	for _, reason := range slices.Sorted(maps.Keys(dataFiles)) {
		files := describeGroup(dataFiles[reason], deleteFiles[reason])
		warnings = append(warnings, fmt.Sprintf("Left %s alone: %s", files, reason))
	}
	return warnings
}

// describeGroup counts a group's data files or, if it has none, its delete files.
func describeGroup(dataFiles, deleteFiles int) string {
	if dataFiles == 0 {
		return plan.Count(deleteFiles, "delete file")
	}
	return plan.Count(dataFiles, "data file")
}
