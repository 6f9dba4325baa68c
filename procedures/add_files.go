package procedures

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

func init() { declare(addFiles()) }

func addFiles() *Procedure {
	return &Procedure{
		Name:   "add_files",
		Access: Administers,
		Help:   "Adds Parquet files to a table where they are, without copying them. An expiry deletes those outside the table's location only with `delete_imported`.",
		Params: []Param{
			tableParam,
			{Name: "source_table", Type: String, Path: true, Required: true, Help: "A folder or a file, as `` `parquet`.`/path` ``."},
			{Name: "partition_filter", Type: StringMap, Help: "Only the partitions that have these values."},
			{Name: "check_duplicate_files", Type: Bool, Default: "true", Help: "Refuse files that the table already has."},
			{Name: "parallelism", Type: Int, Default: "the number of cores", Help: "The most files to read at once."},
		},
		Columns: []Column{{Name: "added_files_count", Type: Long}, {Name: "changed_partition_count", Type: Long, Nullable: true}},
		Explain: []Column{
			{Name: "file", Type: String},
			{Name: "action", Type: String},
			{Name: "partition", Type: String, Nullable: true},
			{Name: "records", Type: Long, Nullable: true},
			{Name: "bytes", Type: Long, Nullable: true},
		},
		Planner: planAddFiles,
	}
}

type importPlan struct {
	location string
	files    *storage.Import
}

func planAddFiles(ctx context.Context, env Env, args Args) (_ Plan, err error) {
	check, given := args["check_duplicate_files"].(bool)
	opts := storage.ImportOptions{
		Filter:          arg[map[string]string](args, "partition_filter"),
		AllowDuplicates: given && !check,
		Parse: func(text string, typ iceberg.Type) (iceberg.Literal, error) {
			return predicate.Literal(text, typ, env.now().Location())
		},
	}
	if opts.Parallel, err = positive(args, "parallelism"); err != nil {
		return nil, err
	}
	if opts.Location, err = sourceLocation(arg[string](args, "source_table")); err != nil {
		return nil, err
	}
	t, err := env.branch(ctx, args)
	if err != nil {
		return nil, err
	}
	files, err := t.PlanImport(ctx, opts)
	return &importPlan{opts.Location, files}, err
}

func sourceLocation(source string) (string, error) {
	const form = "`parquet`.`/path/to/folder`"
	parts, err := predicate.TableName(source)
	switch {
	case err != nil:
		return "", fault.Errorf(fault.ErrInvalid, "source_table is %.200q; write it as %s", source, form)
	case len(parts) != 2 || !strings.EqualFold(parts[0], "parquet"):
		return "", fault.Errorf(fault.ErrUnsupported, "adding files from %.200s is not supported; source_table must be Parquet files, as in %s", source, form)
	}
	return parts[1], checkAbsolute("the path of source_table", parts[1])
}

func (p *importPlan) warnings() (warnings []string) {
	if strays := p.files.Strays; len(strays) > 0 {
		warnings = append(warnings, fmt.Sprintf("Left out %s in folders that are not named column=value, such as %s", plan.Count(len(strays), "file"), strays[0]))
	}
	if unused := p.files.Unused; len(unused) > 0 {
		warnings = append(warnings, "The files have columns that the table lacks, which a rewrite will drop: "+strings.Join(unused, ", "))
	}
	return warnings
}

func (p *importPlan) Explain() Result {
	r := Result{Warnings: p.warnings()}
	for _, f := range p.files.Files {
		var partition any
		if f.Partition != "" {
			partition = f.Partition
		}
		r.Rows = append(r.Rows, []any{f.Location, "add", partition, f.Rows, f.Size})
	}
	for _, location := range p.files.Strays {
		r.Rows = append(r.Rows, []any{location, string(plan.Skip), nil, nil, nil})
	}
	if len(p.files.Files) == 0 {
		r.Message = p.whyNothing()
	}
	return r
}

func (p *importPlan) whyNothing() string {
	return "Nothing to do: " + p.location + " has no files to add"
}

func (p *importPlan) Run(ctx context.Context) (Result, error) {
	if err := p.files.Run(ctx); err != nil {
		return Result{}, err
	}
	var rows, size int64
	partitions := map[string]bool{}
	for _, f := range p.files.Files {
		rows += f.Rows
		size += f.Size
		partitions[f.Partition] = true
	}
	n := len(p.files.Files)
	r := Result{
		Rows: [][]any{{int64(n), int64(len(partitions))}}, Warnings: p.warnings(),
		Message: fmt.Sprintf("Added %s (%s) with %s", plan.Count(n, "data file"), plan.Bytes(size), plan.Count(rows, "row")),
	}
	if n == 0 {
		r.Message = p.whyNothing()
	}
	return r, nil
}
