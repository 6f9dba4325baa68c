package sorting

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// RowBytes is what a row takes in a Batch, beside any spilled block that holds it.
const RowBytes = 24

// A Batch is some rows in sorted order. It stays valid while later ones are made.
type Batch struct {
	// Origins has the origin that Feed.Add was given for each row.
	Origins []uint64
	// Sizes has about the bytes of each row.
	Sizes []uint32

	blocks  []*block     // the blocks that hold the rows
	refs    []column.Ref // where each row is among blocks
	largest uint32       // the greatest of Sizes
	claimed atomic.Int64 // how many of blocks a goroutine has begun to load
}

// Reset lets go of the rows.
func (b *Batch) Reset() {
	clear(b.blocks)
	*b = Batch{
		Origins: b.Origins[:0],
		Sizes:   b.Sizes[:0],
		blocks:  b.blocks[:0],
		refs:    b.refs[:0],
	}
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
			_ = load() // The loop below gets the same error.
		}
	}

	// Wait for the blocks that other callers are still reading.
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

// selectColumn starts a gatherer on one column of the batch's blocks.
func (b *Batch) selectColumn(g *column.Gatherer, col int) {
	g.Reset(len(b.blocks), func(i int) *column.Vector { return &b.blocks[i].columns[col] })
}

// Encode writes one column of the rows [from, to) to an encoder, which has just been reset. It may be called
// concurrently.
func (b *Batch) Encode(ctx context.Context, e *column.Encoder, g *column.Gatherer, col, from, to int) error {
	if err := b.load(); err != nil {
		return err
	}
	b.selectColumn(g, col)
	defer g.Reset(0, nil)

	for from < to && ctx.Err() == nil {
		end := b.stepEnd(from, to)
		batch := g.Batch(b.refs[from:end])
		if err := e.Write(&batch); err != nil {
			return err
		}
		from = end
	}
	return ctx.Err()
}

// stepEnd returns where the next rows to gather end. They are few enough to stay in the cache until they are encoded.
func (b *Batch) stepEnd(from, to int) int {
	const (
		maxRows  = 4096
		maxBytes = 4 << 20
	)
	to = min(to, from+maxRows)
	if b.largest <= maxBytes/maxRows {
		return to
	}
	for size := 0; from < to && size < maxBytes; from++ {
		size += int(b.Sizes[from])
	}
	return from
}
