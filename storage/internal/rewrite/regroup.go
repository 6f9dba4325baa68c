package rewrite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/partition"
)

// maxPasses over the inputs cost about as much as a sort and one more rewrite.
const maxPasses = 8

// scattered reports whether taking the streams one by one would decode the inputs
// too often. The kernel passes over the pages before and after a piece.
func scattered(inputs []*input, streams []*stream) bool {
	var rows, decoded uint64
	for _, in := range inputs {
		rows += uint64(in.dataFile.Rows)
	}
	for _, st := range streams {
		for _, p := range st.pieces {
			if !p.kept.IsEmpty() {
				decoded += p.kept.Maximum() - p.kept.Minimum() + 1
			}
		}
	}
	return decoded > maxPasses*rows
}

// regroup sorts the inputs by partition into a scratch file, and has each stream
// take its rows from there. The sort is stable, so they come in the same order.
// The scratch file lasts until release.
func (w *dataWriter) regroup(ctx context.Context, inputs []*input, streams []*stream, spec *partition.Spec) (release func(), err error) {
	var byPartition Order
	for _, f := range spec.Fields {
		if _, live := w.state.Schema.FindFieldByID(f.SourceID()); live && !f.Void() {
			byPartition.Fields = append(byPartition.Fields, table.SortField{SourceIDs: f.SourceIDs, Transform: f.Transform})
		}
	}
	order, err := byPartition.forKernel(w.state.Schema)
	if err != nil {
		return nil, err
	}
	all := make([]*piece, len(inputs))
	for i, in := range inputs {
		all[i] = &piece{in: in, kept: survivors(in)}
	}
	job := w.job
	if job.Inputs, err = w.sources(all); err != nil {
		return nil, err
	}
	file, err := newScratch()
	if err != nil {
		return nil, err
	}
	places := newPlaces(inputs, streams)
	job.TargetSize = 0
	job.MaxSize = 0
	order.Growth = 1
	order.Placed = places.record
	job.Create = func(context.Context) (io.WriteCloser, error) { return file, nil }
	outputs, paths, err := kernel.Sort(ctx, job, order)
	if err != nil && !errors.Is(err, errMisplaced) {
		file.release()
		return nil, err
	}
	if err != nil || len(outputs) != 1 || !places.complete() {
		// A file may hold rows of other partitions than its own, which the sort
		// takes elsewhere. The streams then read the inputs after all.
		return file.release, nil //nolint:nilerr // The caller then reads the inputs again.
	}
	for i, st := range streams {
		st.places = places.rows[i]
		st.regrouped = &kernel.Source{
			Path: file.f.Name(), Size: outputs[0].Size, Rows: outputs[0].Rows,
			DeletedRows: outputs[0].Rows - int64(st.places.GetCardinality()),

			Open:    func(context.Context) (kernel.File, error) { return file, nil },
			Metrics: func() kernel.Metrics { return outputs[0].Metrics },
			Deleted: func(context.Context) (*roaring64.Bitmap, error) {
				others := roaring64.New()
				others.AddRange(0, uint64(outputs[0].Rows))
				others.AndNot(st.places)
				return others, nil
			},
		}
	}
	// The inputs are done with, and the streams have no more of them to report.
	w.paths = paths
	w.job.Progress = nil
	return file.release, nil
}

var errMisplaced = errors.New("sorting rows by their partition changed their order within it")

// places follows the rows of every stream into the scratch file. It requires
// each to come exactly once and in its stream's order, whatever the sort does.
type places struct {
	rows   []*roaring64.Bitmap // of the file, by stream
	firsts map[*input]uint64
	// waiting has the cursors but the current one, by the origin that each expects.
	waiting map[uint64]*cursor
	current *cursor
	// The current cursor has had the file's rows [from, to).
	from, to uint64
}

// A cursor steps through the origins of a stream's rows.
type cursor struct {
	rows          *roaring64.Bitmap
	pieces        []*piece // those yet to begin
	kept          roaring64.IntIterable64
	first, origin uint64
}

func newPlaces(inputs []*input, streams []*stream) *places {
	p := &places{firsts: map[*input]uint64{}, waiting: map[uint64]*cursor{}}
	var first uint64
	for _, in := range inputs {
		p.firsts[in] = first
		first = first + uint64(in.dataFile.Rows)
	}
	for _, st := range streams {
		c := &cursor{rows: roaring64.New(), pieces: st.pieces}
		p.rows = append(p.rows, c.rows)
		if p.advance(c) {
			p.waiting[c.origin] = c
		}
	}
	return p
}

func (p *places) advance(c *cursor) bool {
	for c.kept == nil || !c.kept.HasNext() {
		if len(c.pieces) == 0 {
			return false
		}
		c.kept = c.pieces[0].kept.Iterator()
		c.first = p.firsts[c.pieces[0].in]
		c.pieces = c.pieces[1:]
	}
	c.origin = c.first + c.kept.Next()
	return true
}

// record is kernel.Order.Placed.
func (p *places) record(origins []uint64) error {
	for _, origin := range origins {
		if c := p.current; c != nil && c.origin != origin {
			p.waiting[c.origin] = c
			p.endRun()
		}
		if p.current == nil {
			p.current = p.waiting[origin]
			if p.current == nil {
				return errMisplaced
			}
			delete(p.waiting, origin)
		}
		p.to++
		if !p.advance(p.current) {
			p.endRun()
		}
	}
	return nil
}

func (p *places) endRun() {
	p.current.rows.AddRange(p.from, p.to)
	p.current = nil
	p.from = p.to
}

func (p *places) complete() bool { return p.current == nil && len(p.waiting) == 0 }

// A scratch is a file in the temporary directory. It is unlinked at once, so it
// goes with the process, however that ends.
type scratch struct{ f *os.File }

// scratchError hides the kind of err, which would otherwise be blamed on an input.
func scratchError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("spill to %s (TMPDIR names another directory): %s", os.TempDir(), err.Error())
}

func newScratch() (s scratch, err error) {
	if s.f, err = os.CreateTemp("", "sinter-regroup-"); err == nil {
		if err = os.Remove(s.f.Name()); err != nil {
			s.release()
		}
	}
	return s, scratchError(err)
}

func (s scratch) Write(p []byte) (int, error) {
	n, err := s.f.Write(p)
	return n, scratchError(err)
}

func (s scratch) ReadAt(p []byte, off int64) (int, error) { return s.f.ReadAt(p, off) }

// Close leaves the file to its other users.
func (scratch) Close() error { return nil }

func (s scratch) release() { _ = s.f.Close() } // Nothing will read it.
