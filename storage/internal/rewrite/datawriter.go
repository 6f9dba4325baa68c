package rewrite

import (
	"context"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A dataWriter has the kernel write streams of rows as new data files.
type dataWriter struct {
	state    *LiveFiles
	namer    *naming.Namer
	job      kernel.Job // what the jobs of all streams have in common
	sequence int64      // of the outputs
	paths    kernel.Paths

	// run is kernel.Rewrite or kernel.Sort, and mapping follows where it puts the rows.
	run     func(context.Context, kernel.Job) ([]kernel.Output, kernel.Paths, error)
	mapping mapping
	// orderID is the sort order id of the outputs. It is nil unless the writer sorts.
	orderID *int64
}

// A dataFormat is the columns and the encoding of new data files.
type dataFormat struct {
	schema   *iceberg.Schema
	encoding kernel.Options
}

func (s *LiveFiles) findOutputFormat() (dataFormat, error) {
	schema := s.Schema
	if s.Metadata.Version() >= 3 {
		// A row keeps its id and the sequence number of its last change for life. A new file
		// must store both, because they no longer follow from the file that the row is in.
		schema = iceberg.SchemaWithRowLineage(schema)
	}
	encoding, err := naming.DataOptions(s.Metadata, schema)
	return dataFormat{schema: schema, encoding: encoding}, err
}

func newDataWriter(s *LiveFiles, fs fileio.FS, opts Options) (*dataWriter, error) {
	format, err := s.outputFormat()
	if err != nil {
		return nil, err
	}

	w := &dataWriter{
		state: s,
		namer: naming.NewNamer(fs, s.Metadata, labelledPrefix(opts.Label)),
		job: kernel.Job{
			Schema:     format.schema,
			Options:    format.encoding,
			TargetSize: opts.TargetSize,
			MaxSize:    opts.MaxSize,
			Budget:     s.Budget,
			Progress:   opts.Progress,
		},
		// With the planned snapshot's number, equality deletes that land later apply to the outputs too.
		sequence: s.Sequence(),
		run:      kernel.Rewrite,
		mapping:  new(concatenation),
	}
	if opts.NewSequence {
		w.sequence = snapshot.Inherit
	}
	if len(opts.Order.Fields) > 0 {
		if err := w.sortBy(opts.Order); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// sortBy makes w sort the rows of each stream.
func (w *dataWriter) sortBy(o Order) error {
	order, err := o.forKernel(w.state.Schema)
	if err != nil {
		return err
	}
	p := new(permutation)
	order.Placed = p.record

	w.mapping = p
	w.orderID = new(o.id(w.state.Metadata))
	w.run = func(ctx context.Context, job kernel.Job) ([]kernel.Output, kernel.Paths, error) {
		return kernel.Sort(ctx, job, order)
	}
	return nil
}

// writeAll writes the streams, and fills in their outputs.
func (w *dataWriter) writeAll(ctx context.Context, inputs []*input, streams []*stream, spec *partition.Spec) error {
	ctx, stop := w.state.ReadAhead(ctx, w.state.Budget, dataFilesOf(inputs), kernel.WholeBytes)
	defer stop()
	if scattered(inputs, streams) {
		release, err := w.presort(ctx, inputs, streams, spec)
		if err != nil {
			return err
		}
		defer release()
	}

	if err := w.writeStreams(ctx, streams); err != nil {
		return err
	}
	for _, st := range streams {
		// Paths count the bytes of the inputs, which presort has already done for its streams.
		if st.presorted == nil {
			w.paths.Add(st.paths)
		}
	}
	return nil
}

// writeStreams writes several streams at a time.
func (w *dataWriter) writeStreams(ctx context.Context, streams []*stream) error {
	if len(streams) == 1 {
		return w.write(ctx, streams[0])
	}

	// A stream spends part of its time waiting for the disk, so we run more than there are threads.
	atOnce := 2 * w.state.Budget.Threads()
	if w.orderID != nil {
		atOnce = 1 // A permutation records the rows of one stream after another.
	}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(atOnce)
	for _, st := range streams {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			return w.write(ctx, st)
		})
	}
	return g.Wait()
}

// sources describes pieces to the kernel, to which every row outside a piece is a deleted one.
func (w *dataWriter) sources(pieces []*piece) ([]kernel.Source, error) {
	var sources []kernel.Source
	for _, p := range pieces {
		src, err := w.state.Source(p.in.dataFile)
		if err != nil {
			return nil, err
		}
		src.Deleted = func(context.Context) (*roaring64.Bitmap, error) { return p.omitted(), nil }
		src.DeletedRows = src.Rows - p.rows()
		sources = append(sources, src)
	}
	return sources, nil
}

// write runs the kernel over a stream, and fills in its outputs.
func (w *dataWriter) write(ctx context.Context, st *stream) error {
	if err := ctx.Err(); err != nil {
		return err
	}

	job := w.job
	if st.presorted != nil {
		job.Inputs = []kernel.Source{*st.presorted}
	} else {
		sources, err := w.sources(st.pieces)
		if err != nil {
			return err
		}
		job.Inputs = sources
	}
	if err := job.ElectShreddings(snapshot.OutOfTurn(ctx)); err != nil {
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
		// Rows that all come from one file are still in that file's order.
		orderID = st.pieces[0].in.dataFile.Entry.SortOrderID
	}
	for i, out := range outputs {
		dataFile := snapshot.NewDataFile(locations[i], out, st.part).At(w.sequence)
		if orderID != nil {
			dataFile.Entry.SortOrderID = orderID
		}
		st.outputs = append(st.outputs, dataFile)
	}
	return nil
}
