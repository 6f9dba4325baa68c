package sorting

import (
	"bytes"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// A run is sorted rows that are read once. One in memory has entries that refer
// to its blocks. A spilled one holds a block at a time, whose rows are in order.
type run struct {
	blocks  []block
	entries []entry

	spill   *Spill
	types   []column.Type
	extents []Extent // yet to be read

	// ref and key are the current row's. first is the place of the run's blocks
	// among those of the batch being filled.
	ref   column.Ref
	key   []byte
	first uint32
}

// next moves to the next row, or sets key to nil. It reports whether it has read
// another block.
func (r *run) next() (fresh bool, _ error) {
	switch {
	case len(r.entries) > 0:
		r.ref, r.entries = r.entries[0].ref, r.entries[1:]
	case r.spill != nil && r.key != nil && int(r.ref.Row)+1 < r.blocks[0].keys().Rows():
		r.ref.Row++
	case len(r.extents) > 0:
		data, err := r.spill.Read(r.extents[0])
		if err != nil {
			return false, err
		}
		r.blocks, r.extents, r.ref, fresh = []block{unpack(r.types, data)}, r.extents[1:], column.Ref{}, true
	default:
		*r = run{}
		return false, nil
	}
	r.key = r.blocks[r.ref.Vector].key(r.ref.Row)
	return fresh, nil
}

// A Batch is rows in order. It stays valid while later ones are made.
type Batch struct {
	// Origins are those that Feed.Add was given, and Sizes about the rows' bytes.
	Origins []uint64
	Sizes   []uint32

	blocks []block
	refs   []column.Ref
}

// Gather sets v to a column of the rows [from, to). It may be called concurrently.
func (b *Batch) Gather(v *column.Vector, col, from, to int) {
	vectors := make([]*column.Vector, len(b.blocks))
	for i := range b.blocks {
		vectors[i] = &b.blocks[i][col]
	}
	v.Gather(vectors, b.refs[from:to])
}

func (b *Batch) hold(r *run) {
	r.first, b.blocks = uint32(len(b.blocks)), append(b.blocks, r.blocks...)
}

// A Merge reads several runs as one.
type Merge struct {
	heap []*run // the run with the least key first
}

func newMerge(runs []*run) (*Merge, error) {
	m := new(Merge)
	for _, r := range runs {
		if _, err := r.next(); err != nil {
			return nil, err
		}
		if r.key != nil {
			m.heap = append(m.heap, r)
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.sink(i)
	}
	return m, nil
}

// More reports whether rows are left.
func (m *Merge) More() bool { return len(m.heap) > 0 }

// Next sets b to the next rows, which take about size bytes of memory.
func (m *Merge) Next(b *Batch, size int64) error {
	// What a row costs beside its values: its trailer, and a batch's account of it.
	const overhead = 40
	clear(b.blocks)
	*b = Batch{Origins: b.Origins[:0], Sizes: b.Sizes[:0], blocks: b.blocks[:0], refs: b.refs[:0]}
	for _, r := range m.heap {
		b.hold(r)
	}
	for size > 0 && m.More() {
		r := m.heap[0]
		origin, n := trailer(r.key)
		b.Origins, b.Sizes = append(b.Origins, origin), append(b.Sizes, n)
		b.refs = append(b.refs, column.Ref{Vector: r.first + r.ref.Vector, Row: r.ref.Row})
		size -= int64(n) + overhead
		switch fresh, err := r.next(); {
		case err != nil:
			return err
		case fresh:
			b.hold(r)
		case r.key == nil:
			last := len(m.heap) - 1
			m.heap[0], m.heap = m.heap[last], m.heap[:last]
		}
		m.sink(0)
	}
	return nil
}

func (m *Merge) sink(i int) {
	h := m.heap
	for child := 2*i + 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && bytes.Compare(h[child+1].key, h[child].key) < 0 {
			child++
		}
		if bytes.Compare(h[i].key, h[child].key) < 0 {
			return
		}
		h[i], h[child] = h[child], h[i]
	}
}
