package kernel

import (
	"context"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// A leafReader takes the surviving rows of a chunk, some at a time.
type leafReader struct {
	scanner scanner
	filter  column.Filter
	batch   column.Batch
	at      column.Offset

	shelf *shelf
	// held is the memory of the scanner and the filter, as the shelf knows it.
	held int64
	// shelved says that the rest of the chunk is in pieces.
	shelved bool
	pieces  []sorting.Extent
}

// A shelf keeps the leaves of one reader within a limit. Each needs a page and a
// dictionary, which for hundreds can come to the whole row group, decoded. So a
// leaf that passes the limit decodes the rest of its chunk at once, spills that
// in small pieces, and lets go of both.
type shelf struct {
	limit, held int64
	pieceBytes  int
	spill       sorting.Spill

	vector column.Vector
	data   []byte
}

func newShelf(memory int64, leaves int) *shelf {
	const minPiece, maxPiece = 512, 256 << 10
	// A piece that is being read takes up to twice its size.
	return &shelf{limit: memory - memory/4, pieceBytes: int(min(max(memory/8/int64(leaves), minPiece), maxPiece))}
}

// clear frees the pieces of a row group.
func (s *shelf) clear() {
	s.spill.Close()
	s.spill = sorting.Spill{}
}

// reset starts on a leaf, of which some spans survive.
func (l *leafReader) reset(g rowGroup, leaf int, spans []column.Span, window int) {
	l.scanner.reset(g, leaf, nil, window)
	l.filter.Reset(spans)
	l.batch = column.Batch{}
	l.at = column.Offset{}
	l.shelved = false
	l.pieces = nil
}

// take appends rows to v, and returns how many of them the chunk did not have.
func (l *leafReader) take(ctx context.Context, v *column.Vector, rows int) (lacking int, _ error) {
	for {
		if l.at.Entry < l.batch.Len {
			rows -= v.Append(&l.batch, &l.at, rows)
		}
		// The last row of a list may go on in the next page.
		if l.at.Entry < l.batch.Len || rows == 0 && l.scanner.binding.Leaf.Rep == 0 {
			return rows, nil
		}
		if more, err := l.next(ctx); !more {
			return rows, err
		}
	}
}

// fit returns how many of some rows can be taken within about a number of bytes.
func (l *leafReader) fit(ctx context.Context, rows, bytes int) (int, error) {
	if t := &l.scanner.binding.Leaf.Type; t.Width > 0 && t.MaxRep == 0 {
		return min(rows, bytes/t.Width+1), nil
	}
	for l.at.Entry == l.batch.Len {
		if more, err := l.next(ctx); !more {
			return rows, err
		}
	}
	return l.batch.Fit(l.at, rows, bytes), nil
}

// next moves to the next batch, if there is one.
func (l *leafReader) next(ctx context.Context) (more bool, _ error) {
	if !l.shelved {
		if more, err := l.decode(); !more || l.staysWithinLimit() {
			return more, err
		}
		if err := l.shelve(ctx); err != nil {
			return false, err
		}
	}
	l.batch = (column.Batch{})
	l.at = (column.Offset{})
	if len(l.pieces) == 0 {
		return false, nil
	}
	data, err := l.shelf.spill.Read(l.pieces[0])
	if err != nil {
		return false, err
	}
	var piece column.Vector
	piece.Unpack(l.scanner.binding.Leaf.Type, nil, data)
	l.batch = piece.Batch()
	l.pieces = l.pieces[1:]
	return true, nil
}

// decode moves to the surviving entries of the chunk's next page.
func (l *leafReader) decode() (more bool, err error) {
	s := &l.scanner
	l.at = (column.Offset{})
	if s.chunk != nil && s.binding.From.MaxRep == 0 {
		more, err = l.nextWithSurvivors()
	} else {
		more, err = s.nextBatch(&l.batch)
	}
	if !more || err != nil {
		l.batch = column.Batch{}
		return false, s.wrap(err)
	}
	l.filter.Apply(&l.batch, s.row-int64(l.batch.Rows()))
	return true, nil
}

// nextWithSurvivors is nextBatch for a chunk whose headers count its pages' rows.
func (l *leafReader) nextWithSurvivors() (more bool, _ error) {
	for s := &l.scanner; ; {
		page, err := s.nextPage()
		if page == nil {
			return false, err
		}
		if page.Type == format.DictionaryPage {
			continue
		}
		if kept, until := l.filter.Run(s.row); kept || until-s.row < int64(page.Entries()) {
			return true, s.decode(page, &l.batch)
		}
		if err := s.pass(page.Entries()); err != nil {
			return false, err
		}
	}
}

// staysWithinLimit reports whether the leaf may keep what it now holds.
func (l *leafReader) staysWithinLimit() bool {
	l.hold(int64(l.scanner.pages.Memory() + l.scanner.decoder.Memory() + l.filter.Memory()))
	return l.shelf.held <= l.shelf.limit || l.held <= 2*int64(l.shelf.pieceBytes)
}

func (l *leafReader) hold(memory int64) { l.shelf.held, l.held = l.shelf.held+memory-l.held, memory }

// shelve spills the batch and all that follows it.
func (l *leafReader) shelve(ctx context.Context) error {
	for more := true; more; {
		for l.at.Entry < l.batch.Len {
			if err := l.shelvePiece(ctx); err != nil {
				return err
			}
		}
		var err error
		if more, err = l.decode(); err != nil {
			return err
		}
	}
	l.scanner = scanner{group: l.scanner.group, binding: l.scanner.binding}
	l.filter = column.Filter{}
	l.shelved = true
	l.hold(0)
	return nil
}

func (l *leafReader) shelvePiece(ctx context.Context) error {
	const rowBytes = 8 // of an unpacked vector, beside its levels and values
	s := l.shelf
	rows, err := l.fit(ctx, s.pieceBytes/rowBytes, s.pieceBytes)
	if err != nil {
		return err
	}
	s.vector.Reset(l.scanner.binding.Leaf.Type, nil)
	s.vector.Append(&l.batch, &l.at, rows)
	s.data = s.vector.Pack(s.data[:0])
	piece, err := s.spill.Write(s.data)
	if err != nil {
		return err
	}
	l.pieces = append(l.pieces, piece)
	return ctx.Err()
}
