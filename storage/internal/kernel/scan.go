package kernel

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

const (
	// batchRows is few enough for a batch to fit in a core's cache.
	batchRows = 4096
	// nestedBatchRows is fewer, because a nested value can have any size.
	nestedBatchRows = 256
	// batchValues limits the rows of a batch that has very many columns.
	batchValues = 64 * batchRows
)

// A Batch is consecutive rows of a file, by column.
type Batch struct {
	First   int64     // the position in the file of row 0
	Live    []int32   // the rows that are not deleted, in order
	Vectors []*Vector // one for each top-level field
	Memory  int64     // about the bytes that the reader of the row group holds
}

// A Scan is an open file, whose row groups may be read concurrently.
type Scan struct {
	in     *input
	layout *layout.Layout
	groups []rowGroup
}

// OpenScan reads src as schema, like NewReader. It leaves out each row group for which keep returns false. keep can
// ask for the row group's metrics, which cover the schema's top-level primitive fields.
func OpenScan(
	ctx context.Context, src Source, schema *iceberg.Schema, keep func(metrics func() Metrics) bool,
) (_ *Scan, err error) {
	rows, err := openRows(ctx, &src, schema)
	if err != nil {
		return nil, err
	}
	s := &Scan{in: rows.in, layout: rows.layout}
	defer func() {
		if err != nil {
			_ = s.Close() // The first error says more.
		}
	}()
	defer fault.Recover(&err)

	for _, g := range rows.groups {
		if keep(g.metrics) {
			s.groups = append(s.groups, g)
		}
	}
	if len(s.groups) == 0 {
		return s, nil
	}
	if err := s.in.loadDeleted(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// Groups returns the number of row groups to read.
func (s *Scan) Groups() int { return len(s.groups) }

// Close releases the file. No Read may be running.
func (s *Scan) Close() error { return s.in.close() }

// Read passes the batches of a row group to yield, which must not change or keep them. It leaves out the rows before
// the position from in the file.
func (s *Scan) Read(ctx context.Context, group int, from int64, yield func(*Batch) error) (err error) {
	defer fault.Recover(&err)
	g := s.groups[group]
	if from >= g.first+g.Rows {
		return nil
	}
	r := s.newGroupReader(g, max(from, g.first))
	if r.rows.err != nil {
		return r.rows.err
	}

	for r.rows.pos < r.rows.end {
		if err := ctx.Err(); err != nil {
			return err
		}
		r.read()
		if r.rows.err != nil {
			return r.rows.err
		}
		if len(r.batch.Live) == 0 {
			continue
		}
		r.batch.Memory = r.memory()
		if err := yield(&r.batch); err != nil {
			return err
		}
	}

	r.rows.nextGroup() // There is none, but this checks that every column ends here.
	return r.rows.err
}

// A groupReader cuts a row group into batches. Each batch lies within one page of every flat field, which is a
// top-level primitive one. The Reader assembles the values of the other fields.
type groupReader struct {
	Reader
	flat    []vectorReader // one for each field, without a cursor if the field is not flat
	batch   Batch
	deleted roaring64.IntPeekable64 // the deleted positions from the next batch on, or nil
	live    []int32
}

// newGroupReader starts at the position from, which must lie in g.
func (s *Scan) newGroupReader(g rowGroup, from int64) *groupReader {
	rows := newRowCursor(s.in, s.layout, []rowGroup{g})
	rows.nextGroup()
	rows.pos = from
	rows.end = g.first + g.Rows
	if from > g.first {
		for i := range rows.leaves {
			rows.leaves[i].skipTo(from - g.first)
		}
	}

	r := &groupReader{Reader: Reader{rows: rows}, flat: make([]vectorReader, len(s.layout.Fields))}
	for i, n := range s.layout.Fields {
		r.batch.Vectors = append(r.batch.Vectors, &Vector{})
		if n.Kind == layout.Primitive && n.First < n.End {
			empty := Vector{leaf: &s.layout.Leaves[n.First]}
			r.flat[i] = vectorReader{cursor: &rows.leaves[n.First], coded: empty, plain: empty}
		}
	}

	if s.in.deleted != nil {
		r.deleted = s.in.deleted.Iterator()
		r.deleted.AdvanceIfNeeded(uint64(from))
	}
	return r
}

// read sets r.batch to the next rows. It leaves an error in r.rows.err.
func (r *groupReader) read() {
	n := int(min(r.rows.end-r.rows.pos, batchRows))
	n = min(n, batchValues/(len(r.flat)+1)+1)
	for i := range r.flat {
		c := r.flat[i].cursor
		switch {
		case c == nil:
			n = min(n, nestedBatchRows)
		case c.more():
			n = min(n, c.batch.Len-c.entry)
		default:
			c.fail(errMisaligned)
			return
		}
	}

	for i, field := range r.rows.layout.Fields {
		if r.flat[i].cursor != nil {
			r.batch.Vectors[i] = r.flat[i].read(n)
		} else {
			r.readNested(field, r.batch.Vectors[i], n)
		}
	}
	r.batch.First = r.rows.pos
	r.batch.Live = r.liveRows(n)
	r.rows.pos += int64(n)
}

// memory returns about the bytes that r holds, with those of its file.
func (r *groupReader) memory() int64 {
	bytes := r.rows.in.memory() + r.rows.loadedBytes
	for i := range r.rows.leaves {
		s := &r.rows.leaves[i].scanner
		bytes += int64(s.pages.Allocated() + s.decoder.Memory())
	}
	for i := range r.flat {
		bytes += int64(r.flat[i].plain.memory() + r.flat[i].coded.memory())
	}
	return bytes
}

// readNested sets v to the next n values of a field that is not flat.
func (r *groupReader) readNested(field *layout.Node, v *Vector, n int) {
	v.Entries = n
	v.nested = resize(v.nested, n)
	v.Nulls = resize(v.Nulls, n)
	for row := range n {
		for i := field.First; i < field.End; i++ {
			if c := &r.rows.leaves[i]; !c.repeats(0) {
				c.fail(errMisaligned)
			}
		}
		v.nested[row] = r.assemble(field)
		v.Nulls[row] = v.nested[row] == nil
	}
}

// allRows has the numbers 0, 1, 2 and so on, from which liveRows copies whole runs.
var allRows = func() (rows [batchRows]int32) {
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}()

// liveRows returns those of the next n rows that are not deleted, counted from the first.
func (r *groupReader) liveRows(n int) []int32 {
	first := uint64(r.rows.pos)
	from := 0
	r.live = r.live[:0]
	for r.deleted != nil && r.deleted.HasNext() && r.deleted.PeekNext() < first+uint64(n) {
		row := int(r.deleted.Next() - first)
		r.live = append(r.live, allRows[from:row]...)
		from = row + 1
	}
	r.live = append(r.live, allRows[from:n]...)
	return r.live
}
