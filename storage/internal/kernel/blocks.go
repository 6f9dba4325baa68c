package kernel

import (
	"context"
	"errors"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A blockReader decodes the surviving rows of one file after another into
// vectors, and hands those on whenever they reach a size.
type blockReader struct {
	layout *layout.Layout
	// blockBytes is that size, and readBytes limits the input that is read ahead.
	blockBytes, readBytes int64
	// emit must not keep its arguments. The columns are indexed.
	emit  func(columns []column.Vector, origins []uint64) error
	paths Paths

	leaves  []leafReader
	columns []column.Vector
	origins []uint64
}

// A leafReader takes the surviving rows of a chunk, some at a time.
type leafReader struct {
	scanner scanner
	filter  column.Filter
	batch   column.Batch
	at      column.Offset
}

// take appends rows to v, and returns how many of them the chunk did not have.
func (l *leafReader) take(v *column.Vector, rows int) (lacking int, _ error) {
	for {
		if l.at.Entry < l.batch.Len {
			rows -= v.Append(&l.batch, &l.at, rows)
		}
		// The last row of a list may go on in the next page.
		if l.at.Entry < l.batch.Len || rows == 0 && l.scanner.binding.Leaf.Rep == 0 {
			return rows, nil
		}
		first := l.scanner.row
		l.at = column.Offset{}
		if more, err := l.scanner.nextBatch(&l.batch); !more || err != nil {
			l.batch = column.Batch{}
			return rows, l.scanner.wrap(err)
		}
		l.filter.Apply(&l.batch, first)
	}
}

// read reads a file, whose rows have the origins from first on.
func (r *blockReader) read(ctx context.Context, src *Source, first uint64) (err error) {
	in, err := openInput(ctx, src, min(wholeBytes, r.readBytes))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.close()) }()
	if err := in.bind(r.layout); err != nil {
		return err
	}
	if err := in.loadDeleted(ctx); err != nil {
		return err
	}
	if r.leaves == nil {
		r.leaves, r.columns = make([]leafReader, len(r.layout.Leaves)), make([]column.Vector, len(r.layout.Leaves))
		r.startBlock()
	}
	for _, g := range in.rowGroups() {
		if err := r.readGroup(ctx, g, first+uint64(g.first)); err != nil {
			return err
		}
	}
	return nil
}

func (r *blockReader) readGroup(ctx context.Context, g rowGroup, first uint64) error {
	const firstStep, maxStep = 16, 4096
	spans := newPiece(g, 0, g.Rows).keep
	if len(spans) == 0 {
		return nil
	}
	r.startGroup(g, spans)
	step, span, row := firstStep, 0, spans[0].From
	for span < len(spans) {
		before, size := len(r.origins), r.size()
		for span < len(spans) && len(r.origins)-before < step {
			r.origins = append(r.origins, first+uint64(row))
			if row++; row == spans[span].To {
				span++
				row = spans[min(span, len(spans)-1)].From
			}
		}
		rows := len(r.origins) - before
		if err := errors.Join(ctx.Err(), r.take(rows, 0)); err != nil {
			return err
		}
		// Rows may be of any size, so a step grows only as far as the last allows.
		rowBytes := (r.size()-size)/int64(rows) + 1
		step = int(min(r.blockBytes/4/rowBytes+1, int64(4*step), maxStep))
		if r.size() >= r.blockBytes {
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
	// Reading on to the end checks the chunks' row counts.
	return r.take(1, 1)
}

func (r *blockReader) startGroup(g rowGroup, spans []column.Span) {
	window := int(min(max(r.readBytes/int64(len(r.leaves)), minWindow), maxWindow))
	for i := range r.leaves {
		l := &r.leaves[i]
		l.scanner.reset(g, i, nil, window)
		l.filter.Reset(spans)
		l.batch, l.at = column.Batch{}, column.Offset{}
		if b := l.scanner.binding; b.Legacy {
			r.paths.Fallback += l.scanner.chunk.Column.Size
		} else if !b.Absent {
			r.paths.Reencoded += l.scanner.chunk.Column.Size
		}
	}
}

// take asks each leaf for rows, of which it must lack just the given number.
func (r *blockReader) take(rows, lacking int) error {
	for i := range r.leaves {
		if n, err := r.leaves[i].take(&r.columns[i], rows); err != nil {
			return err
		} else if n != lacking {
			return r.leaves[i].scanner.wrap(errMisaligned)
		}
	}
	return nil
}

func (r *blockReader) size() int64 {
	// A row also has its origin, and will have a key.
	const overhead = 40
	n := overhead * len(r.origins)
	for i := range r.columns {
		n += r.columns[i].Size()
	}
	return int64(n)
}

func (r *blockReader) startBlock() {
	r.origins = r.origins[:0]
	for i := range r.columns {
		r.columns[i].Reset(r.layout.Leaves[i].Type)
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
