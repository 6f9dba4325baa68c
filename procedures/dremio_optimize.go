package procedures

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(optimizeTable()) }

// dremioTarget is Dremio's size of a data file, for a table that sets none.
const dremioTarget = 256 << 20

// optimizeTable is Dremio's OPTIMIZE TABLE, if it has a clause that makes it rewrite data files.
func optimizeTable() *Procedure {
	return &Procedure{
		Name:           "optimize_table",
		Syntax:         ownStatement,
		Help:           "Merges small data files, splits large ones and applies their deletes.",
		Access:         Alters,
		job:            true,
		kind:           alwaysKind("rewrite_data_files"),
		commitsInSteps: func(args Args) bool { return arg[bool](args, "manifests") },
		inUTC:          true,
		Params: []Param{
			tableParam,
			{Name: "target_file_size_mb", Type: Int, Help: "The size of the files to write."},
			{Name: "min_file_size_mb", Type: Int, Help: "A smaller file is picked."},
			{Name: "max_file_size_mb", Type: Int, Help: "A larger file is picked."},
			{Name: "min_input_files", Type: Int, Help: "How many picked files make a partition worth rewriting."},
			{Name: "manifests", Type: Bool, Help: "Rewrite the manifests afterwards."},
			whereParam,
		},
		Explain: rewriteColumns(),
		Planner: planOptimizeTable,
	}
}

func planOptimizeTable(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	options, err := dremioOptions(t, args)
	if err != nil {
		return nil, err
	}
	call := Args{tableParam.Name: args[tableParam.Name], "options": options}
	if where, given := args[whereParam.Name]; given {
		call[whereParam.Name] = where
	}
	rewrite, err := planRewriteDataFiles(ctx, env, call)
	if err != nil {
		return nil, err
	}

	steps := sequence{plans: []Plan{rewrite}}
	if arg[bool](args, "manifests") {
		steps.plans = append(steps.plans, laterManifests{env: env, table: Args{tableParam.Name: args[tableParam.Name]}})
	}
	return steps, nil
}

// dremioOptions returns the options of rewrite_data_files that pick the files that Dremio would.
func dremioOptions(t *storage.Table, args Args) (map[string]string, error) {
	given := map[string]int64{}
	for _, name := range []string{"target_file_size_mb", "max_file_size_mb", "min_input_files"} {
		n, err := positive(args, name)
		if err != nil {
			return nil, err
		}
		given[name] = int64(n)
	}
	target, err := setting.Int(t.Metadata().Properties(), table.WriteTargetFileSizeBytesKey, dremioTarget, 1)
	if err != nil {
		return nil, err
	}

	target = cmp.Or(given["target_file_size_mb"]<<20, target)
	most := cmp.Or(given["max_file_size_mb"]<<20, target+target*4/5)
	least := target * 3 / 4
	if mb, ok := args["min_file_size_mb"].(int32); ok {
		least = int64(mb) << 20
	}
	if least < 0 || least > target || most < target {
		return nil, fault.Errorf(fault.ErrInvalid, "MIN_FILE_SIZE_MB must be from 0 to TARGET_FILE_SIZE_MB, "+
			"and MAX_FILE_SIZE_MB no less than that, which is %s", plan.Bytes(target))
	}

	// Dremio lets a limit equal the target, and Spark does not.
	return map[string]string{
		"target-file-size-bytes": strconv.FormatInt(target, 10),
		"min-file-size-bytes":    strconv.FormatInt(min(least, target-1), 10),
		"max-file-size-bytes":    strconv.FormatInt(max(most, target+1), 10),
		"min-input-files":        strconv.FormatInt(cmp.Or(given["min_input_files"], 5), 10),
		"delete-file-threshold":  "1",
	}, nil
}

// laterManifests is a rewrite of manifests that can be planned only after a rewrite of data files has committed.
type laterManifests struct {
	env   Env
	table Args
}

func (laterManifests) Explain() Result {
	const reason = "the manifests that this leaves are then regrouped by partition"
	return Result{Rows: [][]any{{nil, "rewrite manifests", int32(0), int32(0), int64(0), int32(0), reason}}}
}

func (p laterManifests) Run(ctx context.Context) (Result, error) {
	manifests, err := planManifests(ctx, p.env, p.table)
	if err != nil {
		return Result{}, fmt.Errorf("rewrite the manifests: %w", err)
	}
	result, err := manifests.Run(ctx)
	result.Replaced = 0 // The statement counts data files and delete files.
	return result, err
}
