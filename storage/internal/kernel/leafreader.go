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
	at      column.Offset // the next entry of batch

	spiller *leafSpiller
	// held is the memory of the scanner and the filter, as the spiller last counted it.
	held int64
	// spilled says that the rest of the chunk has been spilled, as segments.
	spilled  bool
	segments []sorting.Extent
}

// A leafSpiller keeps the leaves of one blockReader within a limit on memory.
//
// Each leaf needs a decoded page and dictionary, which for hundreds of columns can come to the whole row group. So
// a leaf that passes the limit decodes the rest of its chunk at once, spills that in small segments, and lets go of
// its page and dictionary. It then reads the segments back one at a time.
type leafSpiller struct {
	limit        int64
	held         int64 // the sum over the leaves
	segmentBytes int
	spill        sorting.Spill

	// These are scratch space for a segment.
	vector column.Vector
	data   []byte
}

func newLeafSpiller(memory int64, leaves int) *leafSpiller {
	const (
		minSegmentBytes = 512
		maxSegmentBytes = 256 << 10
	)
	// A quarter of the memory is for the segments, each of which takes up to twice its size while it is read.
	segmentBytes := min(max(memory/8/int64(leaves), minSegmentBytes), maxSegmentBytes)
	return &leafSpiller{limit: memory - memory/4, segmentBytes: int(segmentBytes)}
}

// clear frees the segments of a row group.
func (s *leafSpiller) clear() {
	s.spill.Close()
	s.spill = sorting.Spill{}
}

// reset starts on a leaf of a row group, of which the rows in spans survive.
func (l *leafReader) reset(g rowGroup, leaf int, spans []column.Span, window int) {
	l.scanner.reset(g, leaf, nil, window)
	l.filter.Reset(spans)
	l.batch = column.Batch{}
	l.at = column.Offset{}
	l.spilled = false
	l.segments = nil
}

// take appends rows to v, and returns how many of them the chunk did not have.
func (l *leafReader) take(ctx context.Context, v *column.Vector, rows int) (lacking int, err error) {
	flat := l.scanner.binding.Leaf.Rep == 0
	for {
		if l.at.Entry < l.batch.Len {
			rows -= v.Append(&l.batch, &l.at, rows)
		}
		// In a list, the last row may go on in the next page. Only the start of another row shows that it is complete.
		if l.at.Entry < l.batch.Len || (rows == 0 && flat) {
			return rows, nil
		}
		if more, err := l.next(ctx); !more {
			return rows, err
		}
	}
}

// fit returns how many rows, up to the given number, can be taken within about so many bytes.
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

// next moves to the next batch, and reports whether there is one. After an error there is none.
func (l *leafReader) next(ctx context.Context) (bool, error) {
	if l.spilled {
		return l.readSegment()
	}

	if more, err := l.decode(); !more {
		return false, err
	}
	l.setHeld(int64(l.scanner.pages.Memory() + l.scanner.decoder.Memory() + l.filter.Memory()))
	if !l.shouldSpill() {
		return true, nil
	}

	if err := l.spillRest(ctx); err != nil {
		return false, err
	}
	return l.readSegment()
}

// decode moves to the surviving entries of the chunk's next page, and reports whether there is one.
func (l *leafReader) decode() (more bool, err error) {
	s := &l.scanner
	l.at = column.Offset{}
	if s.chunk != nil && s.binding.From.MaxRep == 0 {
		more, err = l.nextWithSurvivors()
	} else {
		more, err = s.nextBatch(&l.batch)
	}
	if !more || err != nil {
		l.batch = column.Batch{}
		return false, s.wrap(err)
	}

	firstRow := s.row - int64(l.batch.Rows())
	l.filter.Apply(&l.batch, firstRow)
	return true, nil
}

// nextWithSurvivors is scanner.nextBatch for a column outside lists and maps. There a page's header tells how many
// rows it has, so a page whose rows are all deleted need not be decoded.
func (l *leafReader) nextWithSurvivors() (bool, error) {
	s := &l.scanner
	for {
		page, err := s.nextPage()
		if page == nil {
			return false, err
		}
		if page.Type == format.DictionaryPage {
			continue
		}

		kept, until := l.filter.Run(s.row)
		allDeleted := !kept && until-s.row >= int64(page.Entries())
		if !allDeleted {
			return true, s.decode(page, &l.batch)
		}
		if err := s.pass(page.Entries()); err != nil {
			return false, err
		}
	}
}

// setHeld tells the spiller how much memory the leaf now holds.
func (l *leafReader) setHeld(memory int64) {
	l.spiller.held += memory - l.held
	l.held = memory
}

// shouldSpill reports whether the leaves hold too much, and this one would hold less if it were spilled.
func (l *leafReader) shouldSpill() bool {
	s := l.spiller
	return s.held > s.limit && l.held > 2*int64(s.segmentBytes)
}

// spillRest spills the batch and all that follows it in the chunk, and lets go of the leaf's buffers.
func (l *leafReader) spillRest(ctx context.Context) error {
	for {
		for l.at.Entry < l.batch.Len {
			if err := l.spillSegment(ctx); err != nil {
				return err
			}
		}
		more, err := l.decode()
		if err != nil {
			return err
		}
		if !more {
			break
		}
	}

	l.scanner = scanner{group: l.scanner.group, binding: l.scanner.binding}
	l.filter = column.Filter{}
	l.spilled = true
	l.setHeld(0)
	return nil
}

// spillSegment spills the next rows of the batch.
func (l *leafReader) spillSegment(ctx context.Context) error {
	const perRowBytes = 8 // what a row takes in an unpacked vector, beside its levels and values
	s := l.spiller
	rows, err := l.fit(ctx, s.segmentBytes/perRowBytes, s.segmentBytes)
	if err != nil {
		return err
	}

	s.vector.Reset(l.scanner.binding.Leaf.Type, nil)
	s.vector.Append(&l.batch, &l.at, rows)
	s.data = s.vector.Pack(s.data[:0])
	segment, err := s.spill.Write(s.data)
	if err != nil {
		return err
	}
	l.segments = append(l.segments, segment)
	return ctx.Err()
}

// readSegment moves to the next spilled segment, and reports whether there is one.
func (l *leafReader) readSegment() (bool, error) {
	l.batch = column.Batch{}
	l.at = column.Offset{}
	if len(l.segments) == 0 {
		return false, nil
	}

	data, err := l.spiller.spill.Read(l.segments[0])
	if err != nil {
		return false, err
	}
	var segment column.Vector
	segment.Unpack(l.scanner.binding.Leaf.Type, nil, data)
	l.batch = segment.Batch()
	l.segments = l.segments[1:]
	return true, nil
}
