package kernel

import (
	"context"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// maxBlockBytes keeps a block's 32-bit offsets from overflowing. Only a single huge row can get near it.
const maxBlockBytes = 2 << 30

// A blockReader decodes the surviving rows of one row group after another into a block, which has a vector for each
// leaf. Whenever the block is full, it hands that on and starts the next.
type blockReader struct {
	layout *layout.Layout
	// books has a codebook for each leaf, or is nil.
	books []*column.Codebook
	// blockBytes returns the size at which the next block is full.
	blockBytes func() int64
	// keyed lists the leaves whose values will also be in the rows' keys, and so count twice towards that size.
	keyed []int
	// readBytes limits the input that is read ahead.
	readBytes int64
	// memory limits all that the leaf readers hold.
	memory int64
	// emit takes a full block, whose columns are indexed. It must not keep its arguments.
	emit func(columns []column.Vector, origins []uint64) error

	paths   Paths
	spiller *leafSpiller
	leaves  []leafReader

	// These describe the open block.
	columns []column.Vector
	origins []uint64
	limit   int64 // the size at which it is full
}

// read adds the surviving rows of a row group, whose first row has the origin firstOrigin.
func (r *blockReader) read(ctx context.Context, g rowGroup, firstOrigin uint64) error {
	whole := newPiece(g, 0, g.Rows)
	spans := whole.keep
	if len(spans) == 0 {
		return nil
	}
	segments := newSegmentStore(r.memory / 4)
	defer segments.spill.Close()
	if err := whole.reshred(ctx, r.layout, segments, r.window()); err != nil {
		return err
	}
	reshredded, _ := g.reshredSize()
	r.paths.Reencoded += reshredded
	r.startGroup(whole.rowGroup, spans)
	defer r.spiller.clear()

	// row is the next surviving row, and lies in spans[span].
	span := 0
	row := spans[0].From
	for span < len(spans) {
		step, err := r.step(ctx)
		if err != nil {
			return err
		}
		rows := 0
		for ; span < len(spans) && rows < step; rows++ {
			r.origins = append(r.origins, firstOrigin+uint64(row))
			row++
			if row == spans[span].To {
				span++
				row = spans[min(span, len(spans)-1)].From
			}
		}

		if err := ctx.Err(); err != nil {
			return err
		}
		if err := r.take(ctx, rows, 0); err != nil {
			return err
		}
		if err := r.flushIfFull(g.in); err != nil {
			return err
		}
	}

	// Asking for one row more makes every leaf read to its end, where it checks its chunk's row count.
	return r.take(ctx, 1, 1)
}

// flushIfFull hands on the block if it has reached its limit. Its last rows came from in.
func (r *blockReader) flushIfFull(in *input) error {
	size := r.size()
	if size > maxBlockBytes {
		return in.wrap(fault.Errorf(fault.ErrUnsupported,
			"a row of about %d bytes is too large to be sorted; use the binpack strategy", size))
	}
	if size < r.limit {
		return nil
	}
	return r.flush()
}

// step returns how many rows to take next, so that the block does not pass its limit by much. Small rows may be
// followed by huge ones, so it looks at the pages that hold them.
func (r *blockReader) step(ctx context.Context) (int, error) {
	const maxStep = 4096
	rows := int(min(r.limit/4/sorting.FeedBytes+1, maxStep))
	for i := range r.leaves {
		var err error
		rows, err = r.leaves[i].fit(ctx, rows, int(r.limit)/2/len(r.leaves))
		if err != nil {
			return 0, err
		}
	}
	return rows, nil
}

// startGroup starts every leaf on a row group, of which the rows in spans survive.
func (r *blockReader) startGroup(g rowGroup, spans []column.Span) {
	if r.leaves == nil {
		r.leaves = make([]leafReader, len(r.layout.Leaves))
		r.columns = make([]column.Vector, len(r.layout.Leaves))
		r.spiller = newLeafSpiller(r.memory, len(r.leaves))
		r.startBlock()
	}

	for i := range r.leaves {
		l := &r.leaves[i]
		l.spiller = r.spiller
		l.reset(g, i, spans, r.window())
		if chunk := l.scanner.chunk; chunk != nil {
			r.paths.addReencoded(l.scanner.binding, chunk.Column.Size)
		}
	}
}

// window returns how many bytes each leaf reads at a time.
func (r *blockReader) window() int {
	return int(min(max(r.readBytes/int64(len(r.layout.Leaves)), minWindow), maxWindow))
}

// take adds rows from each leaf to the block. Each must come up short by exactly wantLacking of them.
func (r *blockReader) take(ctx context.Context, rows, wantLacking int) error {
	for i := range r.leaves {
		lacking, err := r.leaves[i].take(ctx, &r.columns[i], rows)
		if err != nil {
			return err
		}
		if lacking != wantLacking {
			return r.leaves[i].scanner.wrap(errMisaligned)
		}
	}
	return nil
}

// size estimates the memory that the block takes while it is sorted.
func (r *blockReader) size() int64 {
	n := sorting.FeedBytes * len(r.origins)
	for _, i := range r.keyed {
		n += r.columns[i].Size()
	}
	for i := range r.columns {
		n += r.columns[i].Size()
	}
	return int64(n)
}

func (r *blockReader) startBlock() {
	r.origins = r.origins[:0]
	r.limit = r.blockBytes()

	// Each vector keeps the room that it once needed. If the large values move from column to column, that adds up.
	var memory int64
	for i := range r.columns {
		memory += int64(r.columns[i].Memory())
	}
	if memory > 2*r.limit {
		clear(r.columns)
	}

	for i := range r.columns {
		var book *column.Codebook
		if r.books != nil {
			book = r.books[i]
		}
		r.columns[i].Reset(r.layout.Leaves[i].Type, book)
	}
}

// flush hands on the rows that have been read.
func (r *blockReader) flush() error {
	if len(r.origins) == 0 {
		return nil
	}
	defer r.startBlock()
	for i := range r.columns {
		r.columns[i].Index()
	}
	return r.emit(r.columns, r.origins)
}
