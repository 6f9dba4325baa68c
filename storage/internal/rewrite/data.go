package rewrite

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/layout"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Options shape the outputs of a rewrite of data files.
type Options struct {
	// TargetSize and MaxSize are those of kernel.Job.
	TargetSize, MaxSize int64
	// Spec is the partition spec of the outputs. With nil, the inputs share a
	// partition, and the outputs stay in it.
	Spec *partition.Spec
	// NewSequence gives the outputs the commit's sequence number rather than
	// the planned snapshot's.
	NewSequence bool
	// Checksum also proves the values, not just the number of rows.
	Checksum bool
	Progress func(bytes int64)
	Order    Order
	// Label goes into the outputs' names. See Provenance.
	Label string
}

// Data rewrites bases without their deleted rows.
func Data(ctx context.Context, s *State, fs fileio.FS, bases []*snapshot.File, opts Options) (_ Change, _ kernel.Paths, err error) {
	// Oldest first keeps what order the rows have from their arrival.
	bases = slices.SortedStableFunc(slices.Values(bases), func(a, b *snapshot.File) int { return cmp.Compare(a.Sequence, b.Sequence) })
	inputs, err := readInputs(ctx, s, bases)
	if err != nil {
		return nil, kernel.Paths{}, err
	}
	streams, err := split(ctx, s, inputs, opts.Spec)
	if err != nil {
		return nil, kernel.Paths{}, err
	}
	w, err := newDataWriter(s, fs, opts)
	if err != nil {
		return nil, kernel.Paths{}, err
	}
	r := &replacement{planned: s, inputs: inputs, writer: deletes.NewWriter(s.Metadata, w.namer), moved: opts.NewSequence, mapping: w.mapping}
	defer func() {
		if err != nil {
			Release(r)
		}
	}()
	for _, stream := range streams {
		if err := w.write(ctx, stream); err != nil {
			return nil, kernel.Paths{}, err
		}
		r.outputs = append(r.outputs, stream.outputs...)
		r.moved = r.moved || slices.ContainsFunc(stream.pieces, func(p *piece) bool { return p.in.base.Partition.Key != stream.part.Key })
		r.mapping.add(stream)
	}
	if err = proveCounts(ctx, s, inputs, r.outputs); err == nil && opts.Checksum {
		err = proveChecksum(ctx, s, w.job.Schema, inputs, r.outputs)
	}
	return r, w.paths, err
}

type dataWriter struct {
	state    *State
	namer    *layout.Namer
	job      kernel.Job
	sequence int64
	paths    kernel.Paths
	// run is the kernel's Rewrite or its Sort, and mapping follows what it does.
	run     func(context.Context, kernel.Job) ([]kernel.Output, kernel.Paths, error)
	mapping mapping
	// orderID is that of a sort's outputs, and nil for those of another rewrite.
	orderID *int64
}

func newDataWriter(s *State, fs fileio.FS, opts Options) (*dataWriter, error) {
	schema := s.Schema
	if s.Metadata.Version() >= 3 {
		schema = iceberg.SchemaWithRowLineage(schema)
	}
	encoding, err := layout.DataOptions(s.Metadata, schema)
	w := &dataWriter{
		state: s, namer: layout.NewNamer(fs, s.Metadata, labelled(opts.Label)),
		job: kernel.Job{
			Schema: schema, Options: encoding, TargetSize: opts.TargetSize, MaxSize: opts.MaxSize,
			Budget: s.Budget, Progress: opts.Progress,
		},
		// Equality deletes that land later then apply to the outputs too.
		sequence: s.Sequence(),
		run:      kernel.Rewrite, mapping: new(concatenation),
	}
	if opts.NewSequence {
		w.sequence = snapshot.Inherit
	}
	if err == nil && len(opts.Order.Fields) > 0 {
		err = w.sortBy(opts.Order)
	}
	return w, err
}

func (w *dataWriter) sortBy(o Order) error {
	order, err := o.forKernel(w.state.Schema)
	p := new(permutation)
	order.Placed, w.mapping, w.orderID = p.record, p, new(o.id(w.state.Metadata))
	w.run = func(ctx context.Context, job kernel.Job) ([]kernel.Output, kernel.Paths, error) {
		return kernel.Sort(ctx, job, order)
	}
	return err
}

// write runs the kernel over a stream and fills in its outputs.
func (w *dataWriter) write(ctx context.Context, st *stream) error {
	job := w.job
	for _, p := range st.pieces {
		src, err := w.state.Source(p.in.base)
		if err != nil {
			return err
		}
		src.Deleted = func(context.Context) (*roaring64.Bitmap, error) {
			return roaring64.AndNot(deletes.All(p.in.base), p.kept), nil
		}
		job.Inputs = append(job.Inputs, src)
	}
	var locations []string
	job.Create = func(context.Context) (io.WriteCloser, error) {
		location, f, err := w.namer.Create(ctx, st.part, ".parquet")
		locations = append(locations, location)
		return f, err
	}
	outputs, paths, err := w.run(ctx, job)
	if err != nil {
		return err
	}
	w.paths.Add(paths)
	orderID := w.orderID
	if orderID == nil && len(st.pieces) == 1 {
		orderID = st.pieces[0].in.base.Entry.SortOrderID // The rows of one file stay in its order.
	}
	for i, out := range outputs {
		base := snapshot.NewBase(locations[i], out, st.part).At(w.sequence)
		base.Entry.SortOrderID = cmp.Or(orderID, base.Entry.SortOrderID)
		st.outputs = append(st.outputs, base)
	}
	return nil
}
