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
		Name: "add_files",
		Help: "Adds Parquet files to a table where they are, without copying them. " +
			"An expiry deletes those outside the table's location only with `delete_imported`.",
		Access:      Administers,
		takesBranch: true,
		Params: []Param{
			tableParam,
			{
				Name:     "source_table",
				Type:     String,
				Path:     true,
				Required: true,
				Help:     "A folder or a file, as `` `parquet`.`/path` ``.",
			},
			{
				Name: "partition_filter",
				Type: StringMap,
				Help: "Only the partitions that have these values.",
			},
			{
				Name:    "check_duplicate_files",
				Type:    Bool,
				Default: "true",
				Help:    "Refuse files that the table already has.",
			},
			{
				Name:    "parallelism",
				Type:    Int,
				Default: "the number of cores",
				Help:    "The most files to read at once.",
			},
		},
		Columns: []Column{
			{Name: "added_files_count", Type: Long},
			{Name: "changed_partition_count", Type: Long, Nullable: true},
		},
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

func planAddFiles(ctx context.Context, env Env, args Args) (Plan, error) {
	parallel, err := positive(args, "parallelism")
	if err != nil {
		return nil, err
	}
	location, err := sourceLocation(arg[string](args, "source_table"))
	if err != nil {
		return nil, err
	}
	t, err := env.branch(ctx, args)
	if err != nil {
		return nil, err
	}

	checkDuplicates, given := args["check_duplicate_files"].(bool)
	files, err := t.PlanImport(ctx, storage.ImportOptions{
		Location:        location,
		Parallel:        parallel,
		Filter:          arg[map[string]string](args, "partition_filter"),
		AllowDuplicates: given && !checkDuplicates,
		Parse: func(text string, typ iceberg.Type) (iceberg.Literal, error) {
			return predicate.Literal(text, typ, env.now().Location())
		},
	})
	if err != nil {
		return nil, err
	}
	return &importPlan{location: location, files: files}, nil
}

// sourceLocation returns the path in source_table, which Spark writes as if it were a table's name.
func sourceLocation(source string) (string, error) {
	const form = "`parquet`.`/path/to/folder`"
	parts, err := predicate.TableName(source)
	if err != nil {
		return "", fault.Errorf(fault.ErrInvalid, "source_table is %.200q; write it as %s", source, form)
	}
	if len(parts) != 2 || !strings.EqualFold(parts[0], "parquet") {
		return "", fault.Errorf(fault.ErrUnsupported,
			"adding files from %.200s is not supported; source_table must be Parquet files, as in %s", source, form)
	}
	if err := checkAbsolute("the path of source_table", parts[1]); err != nil {
		return "", err
	}
	return parts[1], nil
}

func (p *importPlan) warnings() []string {
	var warnings []string
	if strays := p.files.Strays; len(strays) > 0 {
		warnings = append(warnings, fmt.Sprintf("Left out %s in folders that are not named column=value, such as %s",
			plan.Count(len(strays), "file"), strays[0]))
	}
	if unused := p.files.Unused; len(unused) > 0 {
		warnings = append(warnings,
			"The files have columns that the table lacks, which a rewrite will drop: "+strings.Join(unused, ", "))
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

	added := len(p.files.Files)
	message := p.whyNothing()
	if added > 0 {
		message = fmt.Sprintf("Added %s (%s) with %s",
			plan.Count(added, "data file"), plan.Bytes(size), plan.Count(rows, "row"))
	}
	return Result{
		Rows:     [][]any{{int64(added), int64(len(partitions))}},
		Message:  message,
		Warnings: p.warnings(),
	}, nil
}
