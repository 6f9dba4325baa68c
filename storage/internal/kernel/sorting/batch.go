package sorting

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// RowBytes is what a row takes in a Batch, beside any spilled block that holds it.
const RowBytes = 24

// A Batch is rows in order. It stays valid while later ones are made.
type Batch struct {
	// Origins are those that Feed.Add was given, and Sizes about the rows' bytes.
	Origins []uint64
	Sizes   []uint32

	blocks  []*block
	refs    []column.Ref
	largest uint32 // of Sizes
	claimed atomic.Int64
}

// Reset lets go of the rows.
func (b *Batch) Reset() {
	clear(b.blocks)
	*b = Batch{Origins: b.Origins[:0], Sizes: b.Sizes[:0], blocks: b.blocks[:0], refs: b.refs[:0]}
}

// grow doubles the room for rows, which leaves less garbage than append does.
func (b *Batch) grow() {
	n := max(len(b.refs), 256)
	b.Origins = slices.Grow(b.Origins, n)
	b.Sizes = slices.Grow(b.Sizes, n)
	b.refs = slices.Grow(b.refs, n)
}

// load reads the blocks that are spilled. Concurrent callers share the work.
func (b *Batch) load() error {
	for i := b.claimed.Add(1); i <= int64(len(b.blocks)); i = b.claimed.Add(1) {
		if load := b.blocks[i-1].load; load != nil {
			_ = load() // It gives the error again below.
		}
	}
	for _, block := range b.blocks {
		if block.load == nil {
			continue
		}
		if err := block.load(); err != nil {
			return err
		}
	}
	return nil
}

func (b *Batch) aim(g *column.Gatherer, col int) {
	g.Reset(len(b.blocks), func(i int) *column.Vector { return &b.blocks[i].columns[col] })
}

// Encode gives an encoder, which has just been reset, a column of the rows
// [from, to). It may be called concurrently.
func (b *Batch) Encode(ctx context.Context, e *column.Encoder, g *column.Gatherer, col, from, to int) error {
	if err := b.load(); err != nil {
		return err
	}
	b.aim(g, col)
	defer g.Reset(0, nil)
	for from < to && ctx.Err() == nil {
		end := b.step(from, to)
		batch := g.Batch(b.refs[from:end])
		if err := e.Write(&batch); err != nil {
			return err
		}
		from = end
	}
	return ctx.Err()
}

// step returns the end of as many rows as stay in the cache until they are encoded.
func (b *Batch) step(from, to int) int {
	const rows, bytes = 4096, 4 << 20
	to = min(to, from+rows)
	if b.largest <= bytes/rows {
		return to
	}
	for size := 0; from < to && size < bytes; from++ {
		size += int(b.Sizes[from])
	}
	return from
}
