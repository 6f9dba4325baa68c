package storage

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/dml"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/scan"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Row holds one value per field: nil, bool, int32, int64, float32, float64,
// string, []byte (binary and fixed), uuid.UUID, or iceberg's Decimal, Date,
// Time, Timestamp or TimestampNano. A struct or list is a []any, and a map is a
// [][2]any of keys and values. A variant is a [Variant].
type Row = []any

// A Variant is a value of type variant, as the Metadata and the Data of Parquet's variant encoding.
type Variant = variant.Value

// A RowID names a row within one loaded Table, so that a [Batch] can update or delete it.
// Two scans may give one row different ids. To recognize it, compare what Place returns.
type RowID struct {
	id dml.RowID
}

// A RowPlace is where a row is stored.
type RowPlace struct {
	File string // the location of its data file
	Pos  int64  // its position in that file
}

// Place returns where the row is.
func (r RowID) Place() RowPlace {
	if r.id.File == nil {
		return RowPlace{}
	}
	return RowPlace{File: r.id.File.Path, Pos: r.id.Pos}
}

// A Record is a row that a scan found.
type Record struct {
	ID  RowID
	Row Row
}

// Scan streams the table's rows. fields are the ids of the top-level columns to read.
// They may include the row lineage columns, and there may be none.
//
// The filter is an unbound expression, or nil. It only skips whole files and row
// groups, so rows that do not match it may still come. The oldest rows come first; if the list of files
// is too large to hold at once, that is so only roughly.
func (t *Table) Scan(ctx context.Context, fields []int, filter iceberg.BooleanExpression) iter.Seq2[Record, error] {
	newFunc := func() RowsFunc[[]Record] { return toRecords }
	return func(yield func(Record, error) bool) {
		for records, err := range ScanRows(ctx, t, fields, filter, newFunc) {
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

func toRecords(c *Columns, emit func([]Record, []int32) error) error {
	for rows := range c.Portions(c.Live) {
		records := make([]Record, len(rows))
		for i, row := range rows {
			records[i] = c.Record(row)
		}
		if err := emit(records, rows); err != nil {
			return err
		}
	}
	return nil
}

// RowCount adds up the rows of the table's data files, as the manifests record them.
// The sum is exact unless some file has deletes, or a count that is not plausible.
func (t *Table) RowCount(ctx context.Context) (rows int64, exact bool, err error) {
	return scan.RowCount(ctx, t.loaded)
}

// A ColumnFunc computes a result from Columns, which it must not change or keep.
// size is roughly the result's bytes, which limit how far the scan runs ahead of
// its reader. A size of 0 means that there is no result.
type ColumnFunc[T any] func(*Columns) (result T, size int, err error)

// ScanColumns reads what [Table.Scan] would, by column and on all threads. It calls
// newFunc once for each thread, on the caller's goroutine. A thread gives its
// function some of the rows, in the table's order, and the results of all threads come
// in that order too. No function is running once the iteration has ended.
//
// The scan keeps its memory while the caller has a result, and other scans may wait for that.
// So the caller must not wait for another scan, or for long. [ScanRows] has no such rule.
func ScanColumns[T any](
	ctx context.Context, t *Table, fields []int, filter iceberg.BooleanExpression, newFunc func() ColumnFunc[T],
) iter.Seq2[T, error] {
	request := scan.Request{Fields: fields, Filter: filter}
	return scan.Run(ctx, t.loaded, request, func() scan.Func[T] {
		compute := newFunc()
		var columns Columns
		return func(dataFile *snapshot.File, b *kernel.Batch, emit scan.Emit[T]) error {
			columns.load(t, dataFile, b)
			result, size, err := compute(&columns)
			if err != nil || size == 0 {
				return err
			}
			return emit(result, size, end(b.Live))
		}
	})
}

// A RowsFunc makes results of some of the rows of Columns, which it must not change or keep. It
// passes each to emit with the rows that it was made of, in their order, and stops if emit fails.
// A result that is made of no rows must come before the others.
type RowsFunc[T any] func(c *Columns, emit func(result T, rows []int32) error) error

// ScanRows is like [ScanColumns], for results that follow from their own rows alone. If the caller
// stays away with one, the scan gives up its memory and the results that are unread. When the caller
// is back, it calls newFunc anew, and goes on after the last row that has been delivered.
func ScanRows[T any](
	ctx context.Context, t *Table, fields []int, filter iceberg.BooleanExpression, newFunc func() RowsFunc[T],
) iter.Seq2[T, error] {
	request := scan.Request{Fields: fields, Filter: filter, Repeatable: true}
	return scan.Run(ctx, t.loaded, request, func() scan.Func[T] {
		compute := newFunc()
		var columns Columns
		return func(dataFile *snapshot.File, b *kernel.Batch, emit scan.Emit[T]) error {
			columns.load(t, dataFile, b)
			return compute(&columns, func(result T, rows []int32) error {
				return emit(result, columns.Size(rows), end(rows))
			})
		}
	})
}

// end returns the row after the last of some, or 0 if there are none.
func end(rows []int32) int32 {
	if len(rows) == 0 {
		return 0
	}
	return rows[len(rows)-1] + 1
}

// Columns are up to a few thousand consecutive rows of one data file.
type Columns struct {
	// Live are the rows that are not deleted, in order. There is at least one.
	Live []int32
	// Vectors has one vector for each field of the scan.
	Vectors []*Vector

	first dml.RowID // of row 0
}

// load points c at the next rows. It copies no values.
func (c *Columns) load(t *Table, dataFile *snapshot.File, b *kernel.Batch) {
	c.Live = b.Live
	c.first = dml.RowID{Table: t.loaded, File: dataFile, Pos: b.First}
	for i, v := range b.Vectors {
		if i == len(c.Vectors) {
			c.Vectors = append(c.Vectors, &Vector{})
		}
		*c.Vectors[i] = Vector{
			Codes:      v.Codes,
			Dictionary: v.Dictionary,
			Entries:    v.Entries,
			Nulls:      v.Nulls,
			Ints:       v.Ints,
			Floats:     v.Floats,
			Bytes:      v.Bytes,
			decoded:    v,
		}
	}
}

// Record returns a row, which the caller may keep.
func (c *Columns) Record(row int32) Record {
	values := make(Row, len(c.Vectors))
	for i, v := range c.Vectors {
		values[i] = v.Value(v.Entry(row))
	}
	id := c.first
	id.Pos += int64(row)
	return Record{ID: RowID{id: id}, Row: values}
}

// Size estimates the bytes that some rows take as records.
func (c *Columns) Size(rows []int32) int {
	const perRecord = 56
	size := perRecord * len(rows)
	for _, v := range c.Vectors {
		size += v.decoded.Size(rows)
	}
	return size
}

// Portions cuts rows into runs that take little memory as records. A result should be made of one
// run, because a caller that stalls keeps the result that it has.
func (c *Columns) Portions(rows []int32) iter.Seq[[]int32] {
	const portionBytes = 32 << 10
	portions := c.Size(rows)/portionBytes + 1
	return slices.Chunk(rows, max((len(rows)+portions-1)/portions, 1))
}

// A Vector holds one field of consecutive rows as a list of entries. Where the data
// file has a dictionary, the entries are the dictionary's, and many rows share one.
type Vector struct {
	// Codes has the entry of each row. If it is nil, row i has entry i.
	Codes []int32
	// Dictionary is 0 if Codes is nil. Otherwise vectors with the same number have the same entries.
	Dictionary uint64
	// Entries counts the entries.
	Entries int
	// Nulls marks the entries that are NULL. It may be nil if no row is.
	Nulls []bool

	// The field's type says which of these holds the entries. A nested field uses none.
	Ints   []int64   // booleans, integers, dates, times, timestamps, and unscaled decimals of up to 18 digits
	Floats []float64 // floats and doubles
	Bytes  [][]byte  // strings, binaries, UUIDs, and wider decimals in big-endian two's complement

	decoded *kernel.Vector
}

// Entry returns the entry of a row.
func (v *Vector) Entry(row int32) int32 {
	if v.Codes != nil {
		return v.Codes[row]
	}
	return row
}

// Value returns an entry as a [Row] would hold it. The caller may keep it.
func (v *Vector) Value(entry int32) any { return v.decoded.Value(entry) }
