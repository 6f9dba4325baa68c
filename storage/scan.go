package storage

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/prune"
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

var errStopped = errors.New("the caller stopped the scan")

// Scan streams the rows of the current snapshot with the given top-level field
// ids (none is allowed, and so are those of the row lineage columns). The unbound
// filter, which may be nil, only skips files: rows that do not match may still come.
func (t *Table) Scan(ctx context.Context, fields []int, filter iceberg.BooleanExpression) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := t.scan(ctx, fields, filter, yield); err != nil && !errors.Is(err, errStopped) {
			yield(Record{}, err)
		}
	}
}

func (t *Table) scan(ctx context.Context, fields []int, filter iceberg.BooleanExpression, yield func(Record, error) bool) error {
	schema, err := t.project(fields)
	if err != nil {
		return err
	}
	mayMatch, err := prune.New(t.schema, filter)
	if err != nil {
		return err
	}
	s, err := t.loaded(ctx)
	if err != nil {
		return err
	}
	var files []int
	for i, base := range s.Bases {
		if mayMatch(base) {
			files = append(files, i)
		}
	}
	// Manifests list the newest files first; people expect the order of insertion.
	slices.SortStableFunc(files, func(a, b int) int { return cmp.Compare(s.Bases[a].Sequence, s.Bases[b].Sequence) })
	for _, i := range files {
		deleted, err := s.Loader.Deleted(ctx, s.Bases[i])
		if err != nil {
			return err
		}
		err = s.Rows(ctx, s.Bases[i], schema, deleted, func(pos int64, row []any) error {
			if !yield(Record{ID: RowID{File: i, Pos: pos}, Row: row}, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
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
