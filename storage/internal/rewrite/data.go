package rewrite

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/naming"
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
func Data(ctx context.Context, s *State, fs fileio.FS, dataFiles []*snapshot.File, opts Options) (_ Change, _ kernel.Paths, err error) {
	// Oldest first keeps what order the rows have from their arrival.
	dataFiles = slices.SortedStableFunc(slices.Values(dataFiles), func(a, b *snapshot.File) int { return cmp.Compare(a.Sequence, b.Sequence) })
	inputs, err := readInputs(ctx, s, dataFiles)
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
	if err := w.writeAll(ctx, inputs, streams, opts.Spec); err != nil {
		return nil, kernel.Paths{}, err
	}
	for _, stream := range streams {
		r.outputs = append(r.outputs, stream.outputs...)
		r.moved = r.moved || slices.ContainsFunc(stream.pieces, func(p *piece) bool { return p.in.dataFile.Partition.Key != stream.part.Key })
		r.mapping.add(stream)
	}
	if err = proveCounts(ctx, s, inputs, r.outputs); err == nil && opts.Checksum {
		err = proveChecksum(ctx, s, w.job.Schema, inputs, r.outputs)
	}
	return r, w.paths, err
}

type dataWriter struct {
	state    *State
	namer    *naming.Namer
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
	encoding, err := naming.DataOptions(s.Metadata, schema)
	w := &dataWriter{
		state: s, namer: naming.NewNamer(fs, s.Metadata, labelled(opts.Label)),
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
	order.Placed = p.record
	w.mapping = p
	w.orderID = new(o.id(w.state.Metadata))
	w.run = func(ctx context.Context, job kernel.Job) ([]kernel.Output, kernel.Paths, error) {
		return kernel.Sort(ctx, job, order)
	}
	return err
}

// writeAll fills in the outputs of the streams.
func (w *dataWriter) writeAll(ctx context.Context, inputs []*input, streams []*stream, spec *partition.Spec) error {
	ctx, stop := w.state.ReadAhead(ctx, w.state.Budget, dataFilesOf(inputs), kernel.WholeBytes)
	defer stop()
	if scattered(inputs, streams) {
		release, err := w.regroup(ctx, inputs, streams, spec)
		if err != nil {
			return err
		}
		defer release()
	}
	// A stream spends part of its time waiting for the disk.
	atOnce := 2 * w.state.Budget.Threads()
	if w.orderID != nil {
		atOnce = 1 // Their rows are recorded end to end.
	}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(atOnce)
	for _, st := range streams {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			return w.write(ctx, st)
		})
	}
	err := g.Wait()
	for _, st := range streams {
		if st.regrouped == nil {
			w.paths.Add(st.paths)
		}
	}
	return err
}

// sources describes pieces to the kernel.
func (w *dataWriter) sources(pieces []*piece) (sources []kernel.Source, _ error) {
	for _, p := range pieces {
		src, err := w.state.Source(p.in.dataFile)
		if err != nil {
			return nil, err
		}
		src.Deleted = func(context.Context) (*roaring64.Bitmap, error) {
			return roaring64.AndNot(deletes.All(p.in.dataFile), p.kept), nil
		}
		src.DeletedRows = src.Rows - int64(p.kept.GetCardinality())
		sources = append(sources, src)
	}
	return sources, nil
}

// write runs the kernel over a stream and fills in its outputs.
func (w *dataWriter) write(ctx context.Context, st *stream) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	job := w.job
	if st.regrouped != nil {
		job.Inputs = []kernel.Source{*st.regrouped}
	} else if job.Inputs, err = w.sources(st.pieces); err != nil {
		return err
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
	st.paths = paths
	orderID := w.orderID
	if orderID == nil && len(st.pieces) == 1 {
		orderID = st.pieces[0].in.dataFile.Entry.SortOrderID // The rows of one file stay in its order.
	}
	for i, out := range outputs {
		dataFile := snapshot.NewBase(locations[i], out, st.part).At(w.sequence)
		dataFile.Entry.SortOrderID = cmp.Or(orderID, dataFile.Entry.SortOrderID)
		st.outputs = append(st.outputs, dataFile)
	}
	return nil
}
