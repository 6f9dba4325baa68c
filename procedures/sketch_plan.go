package procedures

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A sketchPlan writes a snapshot's statistics file, for a statement or to refresh an earlier one.
type sketchPlan struct {
	env       Env
	table     *storage.Table
	request   storage.SketchRequest
	sketching *storage.Sketching
	reason    string
	warnings  []string
}

func newSketchPlan(
	ctx context.Context, env Env, t *storage.Table, request storage.SketchRequest, reason string,
) (*sketchPlan, error) {
	sketching, err := t.PlanSketching(ctx, request)
	if err != nil {
		return nil, err
	}
	p := &sketchPlan{env: env, table: t, request: request, sketching: sketching, reason: reason}
	if sketching.Unusable != nil {
		p.warnings = append(p.warnings,
			"The earlier statistics cannot be used, so all rows are read: "+sketching.Unusable.Error())
	}
	if request.Earlier != nil {
		p.warnOfOtherBlobs()
		p.warnOfDropped()
	}
	return p, nil
}

// warnOfOtherBlobs says what becomes of the earlier file's statistics that are no sketches.
func (p *sketchPlan) warnOfOtherBlobs() {
	kept := map[string]bool{}
	for _, blobType := range p.sketching.OtherBlobs {
		kept[blobType] = true
	}
	lost := map[string]bool{}
	for _, b := range p.request.Earlier.BlobMetadata {
		if _, isSketch := plan.Sketched(b); !isSketch && !kept[string(b.Type)] {
			lost[string(b.Type)] = true
		}
	}

	list := func(types map[string]bool) string { return strings.Join(slices.Sorted(maps.Keys(types)), ", ") }
	if len(kept) > 0 {
		p.warnings = append(p.warnings, "The statistics of type "+list(kept)+
			" are kept as they are; only the engine that wrote them can refresh them")
	}
	if len(lost) > 0 {
		p.warnings = append(p.warnings, "The statistics of type "+list(lost)+
			" cannot be taken over; compute them again in the engine that wrote them")
	}
}

// warnOfDropped names the columns that lose their sketches, because the request leaves them out.
func (p *sketchPlan) warnOfDropped() {
	requested := slices.Concat(p.request.Fields, p.request.Unchanged)
	isRequested := func(id int) bool { return slices.Contains(requested, id) }
	dropped := slices.DeleteFunc(plan.SketchedFields(*p.request.Earlier, p.table.Schema()), isRequested)
	if len(dropped) > 0 {
		p.warnings = append(p.warnings,
			"The new statistics leave out columns that the earlier ones had: "+columnNames(p.table.Metadata(), dropped))
	}
}

func columnNames(m table.Metadata, ids []int) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i], _ = m.CurrentSchema().FindColumnName(id)
	}
	return strings.Join(names, ", ")
}

func (p *sketchPlan) Explain() Result {
	inputs := p.sketching.DataFiles
	columns := columnNames(p.table.Metadata(), p.request.Fields)
	row := []any{p.request.Snapshot, columns, int32(inputs.Files), inputs.Bytes, p.reason}
	return Result{Rows: [][]any{row}, Warnings: p.warnings}
}

func (p *sketchPlan) Run(ctx context.Context) (Result, error) {
	location, err := p.sketching.Run(p.env.enter(ctx, p.table.Name(), progress.Write))
	if err != nil {
		return Result{}, err
	}
	if location == "" {
		return Result{Message: "Nothing to do: another writer has computed the statistics meanwhile"}, nil
	}

	columns := len(p.request.Fields) + len(p.request.Unchanged)
	inputs := p.sketching.DataFiles
	message := fmt.Sprintf("Gave snapshot %d statistics of %s, reading %s (%s)", p.request.Snapshot,
		plan.Count(columns, "column"), plan.Count(inputs.Files, "data file"), plan.Bytes(inputs.Bytes))
	return Result{Rows: [][]any{{location}}, Message: message, Warnings: p.warnings}, nil
}
