package testkit

import (
	"context"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
)

// Rows returns the current rows in order of id, as iceberg-go reads them. On
// version 3 they include the row lineage columns.
func (t *Table) Rows() []Row {
	t.T.Helper()
	other := t.Other()
	opts := []table.ScanOption{table.WithMaxConcurrency(1)}
	if other.Metadata().Version() >= 3 {
		opts = append(opts, table.WithRowLineage())
	}
	scan := other.Scan(opts...)
	schema, err := scan.Projection()
	require.NoError(t.T, err)
	_, batches, err := scan.ToArrowRecords(context.Background())
	require.NoError(t.T, err)

	var rows []Row
	for batch, err := range batches {
		require.NoError(t.T, err)
		for i := range int(batch.NumRows()) {
			row := Row{}
			for c, column := range batch.Columns() {
				if s, ok := column.(*array.String); ok && s.IsValid(i) {
					row.set(schema.Field(c).ID, strings.Clone(s.Value(i)))
				} else {
					row.set(schema.Field(c).ID, column.GetOneForMarshal(i))
				}
			}
			rows = append(rows, row)
		}
		batch.Release()
	}
	sortByID(rows)
	return rows
}

// IDs returns the ids of rows.
func IDs(rows []Row) []int64 {
	var ids []int64
	for _, row := range rows {
		ids = append(ids, row.ID())
	}
	return ids
}

// RequireIDs checks that both iceberg-go and Sinter read exactly these rows.
func (t *Table) RequireIDs(want ...int64) {
	t.T.Helper()
	require.ElementsMatch(t.T, want, IDs(t.Rows()), "as iceberg-go reads")
	var ours []int64
	for _, p := range t.Places() {
		ours = append(ours, p.Row.ID())
	}
	require.ElementsMatch(t.T, want, ours, "as Sinter reads")
}

// Strays returns the files, of any age, that the table does not refer to.
func (t *Table) Strays() []string {
	t.T.Helper()
	p, err := t.PlanCall(Quick(), "remove_orphan_files", procedures.Args{"older_than": time.Unix(0, 0)})
	require.NoError(t.T, err)

	var strays []string
	for _, row := range t.AllRows(p.Explain()) {
		strays = append(strays, strings.TrimPrefix(row[1].(string), "file:"))
	}
	return strays
}

// RequireWhole checks that check_table finds no damage. A dangling delete file is not damage.
func (t *Table) RequireWhole(deep bool) {
	t.T.Helper()
	for _, row := range t.Call("check_table", procedures.Args{"deep": deep}).Rows {
		if row[3] != "dangling" {
			require.Equal(t.T, "ok", row[0], "%v", row)
		}
	}
}
