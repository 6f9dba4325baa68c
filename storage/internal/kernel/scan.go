package kernel

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A batch of a scan fits a core's cache. Nested values can be any size, so their batches are shorter.
const batchRows, nestedBatchRows = 4096, 256

// A Batch is consecutive rows of a file, by column.
type Batch struct {
	First   int64   // the position in the file of row 0
	Live    []int32 // the rows that are not deleted, in order
	Vectors []*Vector
}

// A Scan is an open file, whose row groups may be read concurrently.
type Scan struct {
	in     *input
	layout *layout.Layout
	groups []rowGroup
}

// OpenScan reads src as schema, like NewReader. It leaves out the row groups
// whose metrics, which cover the schema's top-level primitives, keep rejects.
func OpenScan(ctx context.Context, src Source, schema *iceberg.Schema, keep func(metrics func() Metrics) bool) (_ *Scan, err error) {
	rows, err := openRows(ctx, &src, schema)
	if err != nil {
		return nil, err
	}
	s := &Scan{in: rows.in, layout: rows.layout}
	defer func() {
		if err != nil {
			_ = s.Close() // the first error says more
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
	return s, s.in.loadDeleted(ctx)
}

// Groups returns the number of row groups to read.
func (s *Scan) Groups() int { return len(s.groups) }

// Close releases the file. No Read may be running.
func (s *Scan) Close() error { return s.in.close() }

// Read passes the batches of a row group to yield, which must not change or keep them.
func (s *Scan) Read(ctx context.Context, group int, yield func(*Batch) error) (err error) {
	defer fault.Recover(&err)
	r := s.newGroupReader(s.groups[group])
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
		if err := yield(&r.batch); err != nil {
			return err
		}
	}
	r.rows.nextGroup() // It checks that every column ends here.
	return r.rows.err
}

// A groupReader cuts a row group into batches, each within one page of every flat column.
type groupReader struct {
	Reader
	flat    []vectorReader // by field; without a cursor if the field is nested
	batch   Batch
	deleted roaring64.IntPeekable64
	live    []int32
}

func (s *Scan) newGroupReader(g rowGroup) *groupReader {
	rows := newRowCursor(s.in, s.layout, []rowGroup{g})
	rows.nextGroup()
	rows.pos = g.first
	rows.end = g.first + g.Rows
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
		r.deleted.AdvanceIfNeeded(uint64(g.first))
	}
	return r
}

func (r *groupReader) read() {
	n := int(min(r.rows.end-r.rows.pos, batchRows))
	for i := range r.flat {
		switch c := r.flat[i].cursor; {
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
	r.batch.First, r.batch.Live = r.rows.pos, r.liveRows(n)
	r.rows.pos += int64(n)
}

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

var allRows = func() (rows [batchRows]int32) {
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}()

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
