package storage

import (
	"context"
	"iter"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/check"
	"github.com/sinter/sinter/storage/internal/inspect"
)

// Inspect returns one of Iceberg's metadata tables, such as "snapshots" or "files",
// with Spark's columns. An unknown name is ErrNoTable. The rows are read as they are
// iterated. After At or OnBranch, only the tables about a single snapshot can be had.
func (t *Table) Inspect(ctx context.Context, name string) (*iceberg.Schema, iter.Seq2[Row, error], error) {
	return inspect.Read(ctx, t.loaded, name)
}

// A Checkup is the result of [Table.Check].
type Checkup struct {
	Findings []Finding
	// Whole is the newest snapshot with no harmful finding, preferring the
	// current one and its ancestors. It is nil if there is none.
	Whole *int64
	// WholeIsCurrent says that the table needs no rollback to read correctly.
	WholeIsCurrent bool
	// Snapshots and Files count what was checked.
	Snapshots, Files int
}

// A Finding is one problem with one file of a table.
type Finding struct {
	// Harmless says that the table's rows still read correctly.
	Harmless bool
	// Kind is "data file", "manifest" and so on.
	Kind     string
	Location string
	// Problem is "missing", "truncated", "unreadable", "wrong count", "wrong
	// bounds", "dangling" or "not checked".
	Problem string
	Detail  string
	// Snapshot is the newest that has the file.
	Snapshot int64
}

// Check looks for damage in every snapshot. It reads manifests and footers. With deep
// it also reads every row, and compares it with the bounds in the manifests.
func (t *Table) Check(ctx context.Context, deep bool) (Checkup, error) {
	report, err := check.Run(ctx, t.loaded, deep)
	if err != nil {
		return Checkup{}, err
	}
	c := Checkup{
		Whole:          report.Whole,
		WholeIsCurrent: report.WholeIsCurrent,
		Snapshots:      report.Snapshots,
		Files:          report.Files,
	}
	for _, f := range report.Findings {
		c.Findings = append(c.Findings, Finding(f))
	}
	return c, nil
}
