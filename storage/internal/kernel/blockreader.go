package kernel

import (
	"context"
	"errors"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// maxBlockBytes keeps offsets of 32 bits from wrapping. Only one huge row gets near it.
const maxBlockBytes = 2 << 30

// A blockReader decodes the surviving rows of one row group after another into
// vectors, and hands those on whenever they reach a size.
type blockReader struct {
	layout *layout.Layout
	// books has one for each leaf, or is nil.
	books []*column.Codebook
	// blockBytes gives the size of the next block, in which the keyed leaves count twice.
	blockBytes func() int64
	keyed      []int
	// readBytes limits the input that is read ahead, and memory all that the leaves hold.
	readBytes, memory int64
	// emit must not keep its arguments. The columns are indexed.
	emit  func(columns []column.Vector, origins []uint64) error
	paths Paths

	shelf   *shelf
	leaves  []leafReader
	columns []column.Vector
	origins []uint64
	limit   int64
}

// read reads a row group, whose rows have the origins from first on.
func (r *blockReader) read(ctx context.Context, g rowGroup, first uint64) error {
	spans := newPiece(g, 0, g.Rows).keep
	if len(spans) == 0 {
		return nil
	}
	r.startGroup(g, spans)
	defer r.shelf.clear()
	for span, row := 0, spans[0].From; span < len(spans); {
		step, err := r.step(ctx)
		if err != nil {
			return err
		}
		before := len(r.origins)
		for span < len(spans) && len(r.origins)-before < step {
			r.origins = append(r.origins, first+uint64(row))
			row++
			if row == spans[span].To {
				span++
				row = spans[min(span, len(spans)-1)].From
			}
		}
		if err := errors.Join(ctx.Err(), r.take(ctx, len(r.origins)-before, 0)); err != nil {
			return err
		}
		if size := r.size(); size > maxBlockBytes {
			return g.in.wrap(fault.Errorf(fault.ErrUnsupported, "a row of about %d bytes is too large to be sorted; use the binpack strategy", size))
		} else if size >= r.limit {
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
	// Reading on to the end checks the chunks' row counts.
	return r.take(ctx, 1, 1)
}

// step returns how many rows to take next. Small ones may be followed by huge
// ones, so it asks the pages that hold them.
func (r *blockReader) step(ctx context.Context) (rows int, err error) {
	const maxStep = 4096
	rows = int(min(r.limit/4/sorting.FeedBytes+1, maxStep))
	for i := 0; i < len(r.leaves) && err == nil; i++ {
		rows, err = r.leaves[i].fit(ctx, rows, int(r.limit)/2/len(r.leaves))
	}
	return rows, err
}

func (r *blockReader) startGroup(g rowGroup, spans []column.Span) {
	if r.leaves == nil {
		r.leaves = make([]leafReader, len(r.layout.Leaves))
		r.columns = make([]column.Vector, len(r.layout.Leaves))
		r.shelf = newShelf(r.memory, len(r.leaves))
		r.startBlock()
	}
	window := int(min(max(r.readBytes/int64(len(r.leaves)), minWindow), maxWindow))
	for i := range r.leaves {
		l := &r.leaves[i]
		l.shelf = r.shelf
		l.reset(g, i, spans, window)
		if b := l.scanner.binding; b.Legacy {
			r.paths.Fallback += l.scanner.chunk.Column.Size
		} else if !b.Absent {
			r.paths.Reencoded += l.scanner.chunk.Column.Size
		}
	}
}

// take asks each leaf for rows, of which it must lack just the given number.
func (r *blockReader) take(ctx context.Context, rows, lacking int) error {
	for i := range r.leaves {
		if n, err := r.leaves[i].take(ctx, &r.columns[i], rows); err != nil {
			return err
		} else if n != lacking {
			return r.leaves[i].scanner.wrap(errMisaligned)
		}
	}
	return nil
}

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
	r.origins, r.limit = r.origins[:0], r.blockBytes()
	var memory int64
	for i := range r.columns {
		memory += int64(r.columns[i].Memory())
	}
	// If the large values move from column to column, each keeps room for them.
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
