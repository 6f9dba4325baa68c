package storage

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
)

// A Row holds one value per field: nil, bool, int32, int64, float32, float64,
// string, []byte (binary and fixed), uuid.UUID, or iceberg's Decimal, Date,
// Time, Timestamp or TimestampNano. A struct or list is a []any, and a map is a
// [][2]any of keys and values.
type Row = []any

// A RowID names a row within one loaded Table.
type RowID struct {
	File int
	Pos  int64
}

// A Record is a row that a scan found.
type Record struct {
	ID  RowID
	Row Row
}

// Scan streams the rows of the current snapshot with the given top-level field
// ids (none is allowed, and so are those of the row lineage columns). The unbound
// filter, which may be nil, only skips files and row groups: rows that do not
// match may still come.
func (t *Table) Scan(ctx context.Context, fields []int, filter iceberg.BooleanExpression) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for records, err := range ScanColumns(ctx, t, fields, filter, func() ColumnFunc[[]Record] { return toRecords }) {
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, r := range records {
				if !yield(r, nil) {
					return
				}
			}
		}
	}
}

func toRecords(c *Columns) (records []Record, size int, _ error) {
	records = make([]Record, len(c.Live))
	for i, row := range c.Live {
		records[i] = c.Record(row)
	}
	return records, c.Size(c.Live), nil
}

// RowCount returns the rows of the current snapshot's data files, from its
// manifests. That is exact unless deletes apply to some of them, or a count is not plausible.
func (t *Table) RowCount(ctx context.Context) (rows int64, exact bool, _ error) {
	s, err := t.loaded(ctx)
	if err != nil {
		return 0, false, err
	}
	const mostRows = 1 << 36 // of one file
	exact = true
	for _, dataFile := range s.DataFiles {
		rows += dataFile.Rows
		exact = exact && len(s.DeleteFiles(dataFile)) == 0 && dataFile.Rows > 0 && dataFile.Rows <= mostRows
	}
	return rows, exact, nil
}

func (t *Table) project(ids []int) (*iceberg.Schema, error) {
	all := iceberg.SchemaWithRowLineage(t.schema).Fields()
	fields := make([]iceberg.NestedField, len(ids))
	for i, id := range ids {
		at := slices.IndexFunc(all, func(f iceberg.NestedField) bool { return f.ID == id })
		if at < 0 {
			return nil, fault.Errorf(fault.ErrNoColumn, "%s has no column with id %d", t.Name(), id)
		}
		fields[i] = all[at]
	}
	return iceberg.NewSchema(t.schema.ID, fields...), nil
}
