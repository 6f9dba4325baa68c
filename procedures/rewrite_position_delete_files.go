package procedures

import (
	"context"

	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
)

func init() { declare(rewritePositionDeleteFiles()) }

func rewritePositionDeleteFiles() *Procedure {
	return &Procedure{
		Name: "rewrite_position_delete_files",
		Help: "Merges small position-delete files, and drops their rows for data files that are gone. " +
			"On version 3 it turns them into deletion vectors.",
		Access:         Alters,
		job:            true,
		compacts:       true,
		commitsInSteps: hasPartialProgress,
		Params: []Param{
			tableParam,
			{
				Name: "options",
				Type: StringMap,
				Help: "See [Position deletes](maintenance.md#position-deletes).",
			},
			{
				Name: whereParam.Name,
				Type: String,
				Help: "A predicate. It picks the partitions that may hold a match.",
			},
		},
		Columns: []Column{
			{Name: "rewritten_delete_files_count", Type: Int},
			{Name: "added_delete_files_count", Type: Int},
			{Name: "rewritten_bytes_count", Type: Long},
			{Name: "added_bytes_count", Type: Long},
		},
		Explain: rewriteColumns(),
		Planner: planPositions,
	}
}

func positionsRow(r *report) []any {
	return []any{
		int32(r.removedDeleteFiles.Files),
		int32(r.addedDeleteFiles.Files),
		r.removedDeleteFiles.Bytes,
		r.addedDeleteFiles.Bytes,
	}
}

func planPositions(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	m := t.Metadata()
	options, err := plan.ParsePositionOptions(arg[map[string]string](args, "options"), m.Properties(), m.Version())
	if err != nil {
		return nil, err
	}
	files, err := selectFilesForCall(ctx, env, t, args)
	if err != nil {
		return nil, err
	}
	parts, _, err := files.divide(ctx, anySize)
	if err != nil {
		return nil, err
	}

	p := &rewritePlan{
		selection:  files,
		sparkJob:   func(*partFiles) offload.Job { return offload.Job{} },
		runOptions: runOptionsForCall(env, options.Packing),
		whyNoGroups: "the selected partitions have no position-delete files; " +
			"COMPACT 'minor' looks after deletion vectors and equality deletes",
		resultRow: positionsRow,
	}
	p.group = p.withSpark(func(files *partFiles, _ int64) []plan.Group { return plan.Positions(files.Files, options) })
	if err := p.planParts(ctx, parts, p.addPart); err != nil {
		return nil, err
	}
	if err := p.fitCommits(ctx, options.RewriteAll); err != nil {
		return nil, err
	}
	return p, nil
}
