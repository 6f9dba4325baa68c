package sorting

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// A run is rows in sorted order: either one block in memory, or a series of spilled ones.
type run struct {
	held *block

	spill   *Spill
	spilled []spilledBlock
	// memory is about the most that reading it holds at a time.
	memory int64
}

// A head is what a merge needs of a row: the first 16 bytes of its key, and its trailer.
type head struct {
	hi, lo uint64
	origin uint64
	size   uint32
	row    uint32 // its index in its block
}

// A cursor reads a run. It takes several heads at a time, so that their cache
// misses overlap.
type cursor struct {
	run
	block *block // nil after the last
	// slot is the index of block among those of the batch that is being filled, or noSlot.
	slot int

	heads [32]head
	at    int // the index in heads of the current row
	n     int // how many of heads are filled
	taken int // how many of the block's rows have been put in heads
}

const noSlot = -1

// refill takes the next heads, from the next block if this one is used up.
func (c *cursor) refill(s *Sorter) error {
	var err error
	if c.block == nil || c.taken == c.block.keys.n {
		c.block = c.held
		c.held = nil
		c.slot = noSlot
		c.taken = 0
		if len(c.spilled) > 0 {
			c.block, err = s.readBlock(c.spill, c.spilled[0])
			c.spilled = c.spilled[1:]
		}
	}

	c.at = 0
	if c.block == nil {
		// A cursor at its end loses to every other.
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

// before reports whether c's row comes before o's, by their whole keys.
func (c *cursor) before(o *cursor) bool {
	if c.block == nil || o.block == nil {
		return c.block != nil
	}
	key := c.block.keys.at(c.heads[c.at].row)
	other := o.block.keys.at(o.heads[o.at].row)
	return bytes.Compare(key, other) < 0
}

// A Merge reads several runs as one.
//
// It holds a knockout tournament among the runs' current rows, which the least key wins. Each node of the tree keeps
// the loser of the match that was played there. When the winning run moves on to its next row, that row only has to
// play the losers on its way to the root.
type Merge struct {
	sorter  *Sorter
	cursors []cursor
	// tree[0] is the overall winner. Node i has the children 2i and 2i+1, and the cursors are the nodes from
	// len(tree) on.
	tree []player
}

// A player is a cursor in the tournament, with the first 16 bytes of its key, which decide most matches.
type player struct {
	hi, lo uint64
	cursor uint64
}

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
		h := &m.cursors[i].heads[0]
		return player{hi: h.hi, lo: h.lo, cursor: uint64(i)}
	}

	winner := m.play(2 * node)
	loser := m.play(2*node + 1)
	if m.cursors[loser.cursor].before(&m.cursors[winner.cursor]) {
		winner, loser = loser, winner
	}
	m.tree[node] = loser
	return winner
}

// replay finds the next winner, once the last one's cursor has moved on to a key that begins with hi and lo. The
// processor cannot predict who wins a match, so replay uses arithmetic in place of branches.
func (m *Merge) replay(hi, lo, cursor uint64) {
	tree := m.tree
	for node := (cursor + uint64(len(tree))) / 2; node > 0; node /= 2 {
		// Subtracting the 128-bit keys borrows, and sets less to 1, exactly if the node's key is less.
		o := &tree[node]
		_, less := bits.Sub64(o.lo, lo, 0)
		_, less = bits.Sub64(o.hi, hi, less)
		dHi := o.hi ^ hi
		dLo := o.lo ^ lo
		if dHi|dLo == 0 && m.cursors[o.cursor].before(&m.cursors[cursor]) {
			less = 1
		}

		// If the node's player wins, -less is all ones and the two swap places. Otherwise nothing changes.
		dHi &= -less
		dLo &= -less
		dCursor := (o.cursor ^ cursor) & -less
		o.hi ^= dHi
		o.lo ^= dLo
		o.cursor ^= dCursor
		hi ^= dHi
		lo ^= dLo
		cursor ^= dCursor
	}
	tree[0].cursor = cursor
}

// More reports whether rows are left.
func (m *Merge) More() bool { return m.cursors[m.tree[0].cursor].block != nil }

// Next sets b to the next rows. After each, it asks full whether so many rows of that total size are enough.
func (m *Merge) Next(b *Batch, full func(rows, size int64) bool) error {
	b.Reset()
	for i := range m.cursors {
		m.cursors[i].slot = noSlot
	}

	size := int64(0)
	for m.More() {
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
		size += int64(h.size)
		b.largest = max(b.largest, h.size)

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
