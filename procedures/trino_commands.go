package procedures

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(rollbackCommand(), addFilesCommand(), dropExtendedStats()) }

// rollbackCommand is Trino's rollback_to_snapshot, which takes any snapshot and not only an ancestor.
func rollbackCommand() *Procedure {
	p := rollbackToSnapshot().variant(Execute, snapshotParam.Name)
	p.Planner = planSetCurrentSnapshot
	return p
}

func addFilesCommand() *Procedure {
	p := addFiles().variant(Execute)
	p.takesBranch = false
	p.Params = append(p.Params,
		Param{Name: "location", Type: String, Path: true, Required: true, Help: "A folder or a file."},
		Param{Name: "format", Type: String, Required: true, Help: "`PARQUET`."},
		Param{
			Name:    "recursive_directory",
			Type:    String,
			Path:    true,
			Default: "'fail'",
			Help:    "Whether files in subfolders are added (`true`), left out (`false`) or an error (`fail`).",
		},
	)
	p.Planner = planAddFilesCommand
	return p
}

func planAddFilesCommand(ctx context.Context, env Env, args Args) (Plan, error) {
	location := arg[string](args, "location")
	if err := checkAbsolute("location", location); err != nil {
		return nil, err
	}
	if format := arg[string](args, "format"); !strings.EqualFold(format, "parquet") {
		return nil, fault.Errorf(fault.ErrUnsupported, "adding %.20s files is not supported; only PARQUET is", format)
	}
	recursive := strings.ToLower(cmp.Or(arg[string](args, "recursive_directory"), "fail"))
	if recursive != "true" && recursive != "false" && recursive != "fail" {
		return nil, fault.Errorf(fault.ErrInvalid,
			"recursive_directory is %q; it must be 'true', 'false' or 'fail'", recursive)
	}
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	if spec := t.Metadata().PartitionSpec(); !spec.IsUnpartitioned() {
		return nil, fault.Errorf(fault.ErrUnsupported,
			"as in Trino, this takes no partitioned table; CALL add_files reads partitions from the folders' names")
	}

	files, err := t.PlanImport(ctx, storage.ImportOptions{Location: location, Flat: true, Nested: recursive == "true"})
	if err != nil {
		return nil, err
	}
	if recursive == "fail" && len(files.Strays) > 0 {
		return nil, fault.Errorf(fault.ErrInvalid,
			"%s is in a subfolder; set recursive_directory to 'true' to add such files, or to 'false' to leave them",
			files.Strays[0])
	}
	files.Strays = nil
	return &importPlan{location: location, files: files}, nil
}

func dropExtendedStats() *Procedure {
	return &Procedure{
		Name:    "drop_extended_stats",
		Syntax:  Execute,
		Help:    "Takes the files of column statistics out of the table.",
		Access:  Alters,
		Params:  []Param{tableParam},
		Explain: cleanupColumns(),
		Planner: func(ctx context.Context, env Env, args Args) (Plan, error) {
			t, err := env.table(ctx, args)
			return dropStatsPlan{table: t}, err
		},
	}
}

// A dropStatsPlan deletes no file, since a running query may be reading it. An orphan removal does that later.
type dropStatsPlan struct{ table *storage.Table }

func (p dropStatsPlan) Explain() Result {
	var r Result
	for f := range p.table.Metadata().Statistics() {
		reason := "it has the statistics of snapshot " + strconv.FormatInt(f.SnapshotID, 10)
		r.Rows = append(r.Rows, []any{"statistics", f.StatisticsPath, f.FileSizeInBytes, "drop", reason})
	}
	if len(r.Rows) == 0 {
		r.Message = "Nothing to do: the table has no column statistics"
	}
	return r
}

func (p dropStatsPlan) Run(ctx context.Context) (Result, error) {
	planned := p.Explain()
	if len(planned.Rows) == 0 {
		return planned, nil
	}
	if err := p.table.DropStatistics(ctx); err != nil {
		return Result{}, err
	}
	files := plan.Count(len(planned.Rows), "statistics file")
	return Result{Message: fmt.Sprintf("Dropped %s, which an orphan removal will delete", files)}, nil
}
