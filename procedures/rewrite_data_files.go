package procedures

import (
	"context"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
)

func rewriteDataFiles() *Procedure {
	return &Procedure{
		Name: "rewrite_data_files",
		Help: "Merges small data files, splits large ones and applies their deletes. It picks the files that Spark's procedure would.",
		Params: []Param{
			tableParam,
			{Name: "strategy", Type: String, Default: "'binpack'", Help: "Only `binpack` is supported."},
			{Name: "sort_order", Type: String, Help: "Not supported."},
			{Name: "options", Type: StringMap, Help: "See [Options of rewrite_data_files](maintenance.md#options-of-rewrite_data_files)."},
			whereParam,
			{Name: "branch", Type: String, Default: "'main'", Help: "The branch to rewrite. The table may also be written `db.t.branch_NAME`."},
			{Name: "verify", Type: String, Default: "`" + verifyProperty + "` ('count')", Help: "`count` checks the number of rows before the commit; `checksum` also checks their values."},
		},
		Columns: []Column{
			{Name: "rewritten_data_files_count", Type: Int},
			{Name: "added_data_files_count", Type: Int},
			{Name: "rewritten_bytes_count", Type: Long},
			{Name: "failed_data_files_count", Type: Int},
			{Name: "removed_delete_files_count", Type: Int},
		},
		Explain: RewriteColumns(),
		Plan:    planRewriteDataFiles,
	}
}

func planRewriteDataFiles(ctx context.Context, env Env, args Args) (Plan, error) {
	if err := checkStrategy(args); err != nil {
		return nil, err
	}
	t, err := env.branch(ctx, args)
	if err != nil {
		return nil, err
	}
	m := t.Metadata()
	o, err := plan.ParseOptions(arg[map[string]string](args, "options"), m.Properties(), m.DefaultPartitionSpec())
	if err != nil {
		return nil, err
	}
	if m.PartitionSpecByID(o.OutputSpec) == nil {
		return nil, fault.Errorf(fault.ErrInvalid, "output-spec-id is %d, but %s has no such partition spec", o.OutputSpec, t.Name())
	}
	p, err := newCalledRewrite(ctx, env, t, args, o.Packing)
	if err != nil {
		return nil, err
	}
	p.groups = plan.BinPack(p.bases, p.deltas, m.DefaultPartitionSpec(), o)
	p.options.Spec, p.options.NewSequence = &o.OutputSpec, !o.UseStartingSequence
	if mode, given := args["verify"].(string); given {
		if p.options.Checksum, err = wantsChecksum(map[string]string{"verify": mode}, "verify"); err != nil {
			return nil, err
		}
	}
	p.row = func(r *report) []any {
		return []any{int32(r.removedBases.Files), int32(r.addedBases.Files), r.removedBases.Bytes, int32(r.failedBases), int32(r.removedDeltas.Files)}
	}
	return p, nil
}

func checkStrategy(args Args) error {
	strategy, hasStrategy := args["strategy"].(string)
	_, hasOrder := args["sort_order"]
	binpack := strings.EqualFold(strategy, "binpack")
	switch {
	case hasStrategy && !binpack && !strings.EqualFold(strategy, "sort"):
		return fault.Errorf(fault.ErrInvalid, "there is no strategy %q; use 'binpack'", strategy)
	case binpack && hasOrder:
		return fault.Errorf(fault.ErrInvalid, "binpack does not sort; leave sort_order out")
	case hasOrder || hasStrategy && !binpack:
		return fault.Errorf(fault.ErrUnsupported, "sorting is not supported; use strategy => 'binpack' without sort_order")
	}
	return nil
}
