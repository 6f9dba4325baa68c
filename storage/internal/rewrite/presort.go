package rewrite

import (
	"context"
	"errors"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// maxPasses is how many passes over the inputs cost about as much as a sort and one more rewrite.
const maxPasses = 8

// scattered reports whether the partitions are so mixed in the inputs that writing the streams one
// by one would decode the inputs too often. For each piece, the kernel decodes everything from its
// first row to its last, and skips only the pages before and after. Of an Avro file it skips nothing.
func scattered(inputs []*input, streams []*stream) bool {
	if len(streams) <= maxPasses {
		return false // A stream takes one pass at most.
	}
	var rows, decoded uint64
	for _, in := range inputs {
		rows += uint64(in.dataFile.Rows)
	}
	for _, st := range streams {
		for _, p := range st.pieces {
			if p.in.dataFile.Format() == manifest.Avro {
				decoded += uint64(p.in.dataFile.Rows)
			} else if kept := p.kept(); !kept.IsEmpty() {
				decoded += kept.Maximum() - kept.Minimum() + 1
			}
		}
	}
	return decoded > maxPasses*rows
}

// presort sorts the inputs by partition into a scratch file, and makes each stream take its rows
// from there. The sort is stable, so a stream gets them in the same order as from the inputs.
// The caller must call release, which frees the scratch file.
func (w *dataWriter) presort(
	ctx context.Context, inputs []*input, streams []*stream, spec *partition.Spec,
) (release func(), err error) {
	order, err := partitionOrder(spec, w.state.Schema).forKernel(w.state.Schema)
	if err != nil {
		return nil, err
	}
	tracker := newRowTracker(inputs, streams)
	order.Growth = 1
	order.Placed = tracker.record

	pieces := make([]*piece, len(inputs))
	for i, in := range inputs {
		pieces[i] = wholePiece(in)
	}
	sources, err := w.sources(pieces)
	if err != nil {
		return nil, err
	}
	job := w.job
	job.Inputs = sources
	if err := job.ElectShreddings(snapshot.OutOfTurn(ctx)); err != nil {
		return nil, err
	}
	file, err := newScratch()
	if err != nil {
		return nil, err
	}
	job.TargetSize = 0 // All rows go into one file.
	job.MaxSize = 0
	job.Create = func(context.Context) (io.WriteCloser, error) { return file, nil }

	outputs, paths, err := kernel.Sort(ctx, job, order)
	misplaced := errors.Is(err, errMisplaced)
	if err != nil && !misplaced {
		file.release()
		return nil, err
	}
	if misplaced || len(outputs) != 1 || !tracker.complete() {
		// A data file may hold rows that belong in another partition than its own, and the sort
		// takes those elsewhere. The streams then read the inputs after all.
		return file.release, nil
	}

	for i, st := range streams {
		st.presortedRows = tracker.rows[i]
		st.presorted = file.source(outputs[0], st.presortedRows)
	}
	// The inputs have now been read, so the streams have no more progress to report.
	w.paths = paths
	w.job.Progress = nil
	return file.release, nil
}

// partitionOrder returns an order that brings the rows of each partition together.
func partitionOrder(spec *partition.Spec, schema *iceberg.Schema) Order {
	var order Order
	for _, f := range spec.Fields {
		if _, live := schema.FindFieldByID(f.SourceID()); live && !f.Void() {
			order.Fields = append(order.Fields, table.SortField{SourceIDs: f.SourceIDs, Transform: f.Transform})
		}
	}
	return order
}

var errMisplaced = errors.New("sorting rows by their partition changed their order within it")

// A rowTracker learns where in the scratch file the rows of each stream are. It does not trust
// the sort: every row must arrive exactly once, and in the order of its stream.
//
// Rows are known by their origin, which is their position in all inputs laid end to end.
type rowTracker struct {
	rows        []*roaring64.Bitmap // by stream, the positions in the scratch file
	firstOrigin map[*input]uint64

	// current is the cursor of the stream whose rows are arriving, or nil.
	// It has had the positions [from, to) of the scratch file in a run.
	current  *cursor
	from, to uint64
	// waiting has the other unfinished cursors, by the origin that each expects next.
	waiting map[uint64]*cursor
}

// A cursor steps through the origins of a stream's rows.
type cursor struct {
	rows   *roaring64.Bitmap       // the stream's element of rowTracker.rows
	pieces []*piece                // those not yet begun
	kept   roaring64.IntIterable64 // the rest of the current piece
	first  uint64                  // the first origin of the current piece's input
	origin uint64                  // of the row that the stream expects next
}

func newRowTracker(inputs []*input, streams []*stream) *rowTracker {
	t := &rowTracker{firstOrigin: map[*input]uint64{}, waiting: map[uint64]*cursor{}}
	var first uint64
	for _, in := range inputs {
		t.firstOrigin[in] = first
		first += uint64(in.dataFile.Rows)
	}
	for _, st := range streams {
		c := &cursor{rows: roaring64.New(), pieces: st.pieces}
		t.rows = append(t.rows, c.rows)
		if t.advance(c) {
			t.waiting[c.origin] = c
		}
	}
	return t
}

// advance moves c to its stream's next row, and reports whether there is one.
func (t *rowTracker) advance(c *cursor) bool {
	for c.kept == nil || !c.kept.HasNext() {
		if len(c.pieces) == 0 {
			return false
		}
		c.kept = c.pieces[0].kept().Iterator()
		c.first = t.firstOrigin[c.pieces[0].in]
		c.pieces = c.pieces[1:]
	}
	c.origin = c.first + c.kept.Next()
	return true
}

// record takes the origins of the next rows of the scratch file. The kernel calls it, as kernel.Order.Placed.
func (t *rowTracker) record(origins []uint64) error {
	for _, origin := range origins {
		if c := t.current; c != nil && c.origin != origin {
			t.waiting[c.origin] = c
			t.endRun()
		}
		if t.current == nil {
			t.current = t.waiting[origin]
			if t.current == nil {
				return errMisplaced
			}
			delete(t.waiting, origin)
		}
		t.to++
		if !t.advance(t.current) {
			t.endRun()
		}
	}
	return nil
}

// endRun gives the run of positions to the current stream.
func (t *rowTracker) endRun() {
	t.current.rows.AddRange(t.from, t.to)
	t.current = nil
	t.from = t.to
}

// complete reports whether all rows of every stream have arrived.
func (t *rowTracker) complete() bool { return t.current == nil && len(t.waiting) == 0 }
