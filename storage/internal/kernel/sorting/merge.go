package sorting

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// A run is sorted rows: a block in memory, or spilled ones.
type run struct {
	held *block

	spill   *Spill
	spilled []spilledBlock
	// memory is about the most that reading it holds at a time.
	memory int64
}

// A head is what a merge needs of a row: the first 16 bytes of its key, and its trailer.
type head struct {
	hi, lo, origin uint64
	size, row      uint32
}

// A cursor reads a run. It takes several heads at a time, so that their cache
// misses overlap.
type cursor struct {
	run
	block *block // nil after the last
	// slot is the place of block among those of the batch being filled, or -1.
	slot int
	// heads[at] is the current row's, and taken counts those of the block.
	heads [32]head
	at, n int
	taken int
}

func (c *cursor) refill(s *Sorter) (err error) {
	if c.block == nil || c.taken == c.block.keys.n {
		c.block = c.held
		c.held = nil
		c.slot = -1
		c.taken = 0
		if len(c.spilled) > 0 {
			c.block, err = s.readBlock(c.spill, c.spilled[0])
			c.spilled = c.spilled[1:]
		}
	}
	c.at = 0
	if c.block == nil {
		c.heads[0] = head{hi: math.MaxUint64, lo: math.MaxUint64}
		return err
	}
	c.n = min(len(c.heads), c.block.keys.n-c.taken)
	for i := range c.n {
		h := &c.heads[i]
		h.row = uint32(c.taken + i)
		key := c.block.keys.at(h.row)
		h.hi = be.Uint64(key)
		h.lo = wordAt(key, 8)
		h.origin, h.size = trailer(key)
	}
	c.taken += c.n
	return nil
}

// before compares the whole keys of two cursors.
func (c *cursor) before(o *cursor) bool {
	if c.block == nil || o.block == nil {
		return c.block != nil
	}
	return bytes.Compare(c.block.keys.at(c.heads[c.at].row), o.block.keys.at(o.heads[o.at].row)) < 0
}

// A Merge reads several runs as one, through a tree of losers.
type Merge struct {
	sorter  *Sorter
	cursors []cursor
	// tree[0] is the winner. Node i has the children 2i and 2i+1, and the
	// cursors are the nodes from len(tree) on.
	tree []player
}

type player struct{ hi, lo, cursor uint64 }

func (s *Sorter) newMerge(runs []run) (*Merge, error) {
	n := max(len(runs), 1)
	m := &Merge{sorter: s, cursors: make([]cursor, n), tree: make([]player, n)}
	for i, r := range runs {
		m.cursors[i].run = r
		if err := m.cursors[i].refill(s); err != nil {
			return nil, err
		}
	}
	m.tree[0] = m.play(1)
	return m, nil
}

// play fills in the tree below a node, and returns the winner there.
func (m *Merge) play(node int) player {
	if i := node - len(m.tree); i >= 0 {
		return player{m.cursors[i].heads[0].hi, m.cursors[i].heads[0].lo, uint64(i)}
	}
	a, b := m.play(2*node), m.play(2*node+1)
	if m.cursors[b.cursor].before(&m.cursors[a.cursor]) {
		a, b = b, a
	}
	m.tree[node] = b
	return a
}

// replay finds the winner once the last has moved on to a new key. Who wins a
// match cannot be predicted, so it swaps without branching.
func (m *Merge) replay(hi, lo, cursor uint64) {
	tree := m.tree
	for node := (cursor + uint64(len(tree))) / 2; node > 0; node /= 2 {
		o := &tree[node]
		_, less := bits.Sub64(o.lo, lo, 0)
		_, less = bits.Sub64(o.hi, hi, less)
		dHi := o.hi ^ hi
		dLo := o.lo ^ lo
		if dHi|dLo == 0 && m.cursors[o.cursor].before(&m.cursors[cursor]) {
			less = 1
		}
		dHi = dHi & -less
		dLo = dLo & -less
		dCursor := (o.cursor ^ cursor) & -less
		o.hi = o.hi ^ dHi
		o.lo = o.lo ^ dLo
		o.cursor = o.cursor ^ dCursor
		hi = hi ^ dHi
		lo = lo ^ dLo
		cursor = cursor ^ dCursor
	}
	tree[0].cursor = cursor
}

// More reports whether rows are left.
func (m *Merge) More() bool { return m.cursors[m.tree[0].cursor].block != nil }

// Next sets b to the next rows, until full says that those of a size are enough.
func (m *Merge) Next(b *Batch, full func(rows, size int64) bool) error {
	b.Reset()
	for i := range m.cursors {
		m.cursors[i].slot = -1
	}
	for size := int64(0); m.More(); {
		winner := m.tree[0].cursor
		c := &m.cursors[winner]
		if c.slot < 0 {
			c.slot = len(b.blocks)
			b.blocks = append(b.blocks, c.block)
		}
		if len(b.refs) == cap(b.refs) {
			b.grow()
		}
		h := &c.heads[c.at]
		b.Origins = append(b.Origins, h.origin)
		b.Sizes = append(b.Sizes, h.size)
		b.refs = append(b.refs, column.Ref{Vector: uint32(c.slot), Row: h.row})
		size, b.largest = size+int64(h.size), max(b.largest, h.size)
		c.at++
		if c.at == c.n {
			if err := c.refill(m.sorter); err != nil {
				return err
			}
		}
		m.replay(c.heads[c.at].hi, c.heads[c.at].lo, winner)
		if full(int64(len(b.refs)), size) {
			break
		}
	}
	return nil
}
