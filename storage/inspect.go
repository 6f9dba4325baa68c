package storage

import (
	"context"
	"iter"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/check"
	"github.com/sinter/sinter/storage/internal/inspect"
)

// A MetadataTable is one of the tables in which Iceberg describes a table.
type MetadataTable struct {
	Schema *iceberg.Schema

	rows inspect.Rows
}

// Inspect returns a metadata table, such as "snapshots" or "files", with Spark's columns. An unknown
// name is ErrNoTable. After At or OnBranch, only the tables about a single snapshot can be had.
func (t *Table) Inspect(name string) (*MetadataTable, error) {
	schema, rows, err := inspect.Open(t.loaded, name)
	if err != nil {
		return nil, err
	}
	return &MetadataTable{Schema: schema, rows: rows}, nil
}

// Scan reads the rows as they are iterated. They have the columns with the given field ids.
func (m *MetadataTable) Scan(ctx context.Context, fieldIDs []int) iter.Seq2[Row, error] {
	return m.rows(ctx, fieldIDs)
}

// A Checkup is the result of [Table.Check].
type Checkup struct {
	// Harmful and Harmless count the findings, which EachFinding visits.
	Harmful, Harmless int
	// Whole is the newest snapshot with no harmful finding, preferring the
	// current one and its ancestors. It is nil if there is none.
	Whole *int64
	// WholeIsCurrent says that the table needs no rollback to read correctly.
	WholeIsCurrent bool
	// Snapshots and Files count what was checked.
	Snapshots, Files int

	report check.Report
}

// EachFinding calls visit for the harmful findings and then for the harmless ones, each in
// order of location. It stops at the first error.
func (c Checkup) EachFinding(ctx context.Context, visit func(Finding) error) error {
	if c.report.Findings == nil {
		return nil
	}
	return c.report.Findings.Each(ctx, func(f check.Finding) error { return visit(Finding(f)) })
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
	return Checkup{
		Harmful:        report.Findings.Len() - report.Harmless,
		Harmless:       report.Harmless,
		Whole:          report.Whole,
		WholeIsCurrent: report.WholeIsCurrent,
		Snapshots:      report.Snapshots,
		Files:          report.Files,
		report:         report,
	}, nil
}
