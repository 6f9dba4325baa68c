package kernel

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// An Order says how Sort arranges rows. Those that it does not tell apart stay
// in input order.
type Order struct {
	Fields []sorting.Field
	// Curve interleaves the fields: in z-order, or with Hilbert on that curve.
	Curve, Hilbert bool
	// Growth is the expected ratio of output to input bytes. It sizes the first
	// row group, and what that comes to sizes the next.
	Growth float64
	// Placed is told the origins of all rows, in the order of the outputs. An
	// origin is a position in the inputs laid end to end, deleted rows included.
	Placed func(origins []uint64) error
}

// A sortJob gives half of its reservation to the sorter, and a quarter first to
// reading and then to writing. The rest is for spilled rows that await collection.
type sortJob struct {
	Job
	Order
	layout *layout.Layout
	memory int64
	// firsts has the origin of each input's first row.
	firsts      []uint64
	rows, bytes int64
	readers     int
}

// Sort is Rewrite with the rows in an order. What does not fit in the job's
// share of the budget is spilled.
func Sort(ctx context.Context, job Job, order Order) (_ []Output, _ Paths, err error) {
	defer fault.Recover(&err)
	j := &sortJob{Job: job, Order: order}
	if j.layout, err = outputLayout(job.Schema, &job.Options); err != nil {
		return nil, Paths{}, err
	}
	j.measure()
	release, err := job.Budget.Reserve(ctx, j.memory)
	if err != nil {
		return nil, Paths{}, err
	}
	defer release()
	keyer, err := j.keyer(ctx)
	if err != nil {
		return nil, Paths{}, err
	}
	types := make([]column.Type, len(j.layout.Leaves))
	for i, leaf := range j.layout.Leaves {
		types[i] = leaf.Type
	}
	sorter := sorting.New(types, keyer, j.memory/2, j.readers)
	defer sorter.Close()
	paths, err := j.load(ctx, sorter)
	if err != nil {
		return nil, Paths{}, err
	}
	outputs, err := j.write(ctx, sorter)
	return outputs, paths, err
}

func (j *sortJob) measure() {
	for _, src := range j.Inputs {
		j.firsts = append(j.firsts, uint64(j.rows))
		j.rows, j.bytes = j.rows+src.Rows, j.bytes+src.Size
	}
	// A generous guess at the decoded size. If it is short, the job spills.
	const expansion, valueBytes, keyBytes = 16, 32, 128
	columns := int64(len(j.layout.Leaves))
	need := scratchBytes + expansion*float64(j.bytes) + float64(j.rows)*float64(columns*valueBytes+keyBytes)
	// The heap grows to twice what is live, and the process needs the rest.
	j.memory = int64(min(need, float64(max(j.Budget.Bytes()/4, 64<<10))))
	// A reader holds a decoded page of every column.
	const pageBytes = 256 << 10
	j.readers = max(min(j.Budget.Threads(), len(j.Inputs), int(j.memory/4/(columns*pageBytes))), 1)
}

// keyer reads the fields' columns once beforehand if they make a curve.
func (j *sortJob) keyer(ctx context.Context) (sorting.Keyer, error) {
	terms, err := sorting.Bind(j.Fields, j.layout)
	if err != nil || !j.Curve || len(terms) < 2 {
		return terms, err
	}
	var ids []int
	for _, f := range j.Fields {
		ids = append(ids, f.ID)
	}
	narrow, err := layout.New(iceberg.NewSchema(0, keyFields(j.Schema.Fields(), ids)...))
	if err != nil {
		return nil, err
	}
	axes, err := sorting.Bind(j.Fields, narrow)
	if err != nil {
		return nil, err
	}
	sample := sorting.NewSample(axes, j.rows, j.memory/8)
	var next atomic.Int64
	err = parallel(ctx, j.readers, func(ctx context.Context) error {
		return j.drain(ctx, &next, j.newReader(narrow, sample.Add), func(int64) {})
	})
	return sample.Curve(terms, j.Hilbert), err
}

// load feeds the sorter, which is half of the job's progress.
func (j *sortJob) load(ctx context.Context, sorter *sorting.Sorter) (paths Paths, _ error) {
	var (
		next atomic.Int64
		mu   sync.Mutex
	)
	err := parallel(ctx, j.readers, func(ctx context.Context) error {
		feed := sorter.Feed()
		r := j.newReader(j.layout, func(columns []column.Vector, origins []uint64) error { return feed.Add(ctx, columns, origins) })
		if err := j.drain(ctx, &next, r, func(size int64) { j.progress(size / 2) }); err != nil {
			return err
		}
		mu.Lock()
		paths.Add(r.paths)
		mu.Unlock()
		return j.Budget.Compute(ctx, func() error { feed.Close(); return nil })
	})
	return paths, err
}

func (j *sortJob) newReader(l *layout.Layout, emit func([]column.Vector, []uint64) error) *blockReader {
	const maxBlock = 8 << 20
	share := j.memory / 4 / int64(j.readers)
	return &blockReader{layout: l, blockBytes: min(share/4, maxBlock), readBytes: share / 4, emit: emit}
}

// drain reads the inputs that no other reader has taken.
func (j *sortJob) drain(ctx context.Context, next *atomic.Int64, r *blockReader, done func(size int64)) error {
	for i := next.Add(1) - 1; i < int64(len(j.Inputs)); i = next.Add(1) - 1 {
		if err := j.Budget.Compute(ctx, func() error { return r.read(ctx, &j.Inputs[i], j.firsts[i]) }); err != nil {
			return err
		}
		done(j.Inputs[i].Size)
	}
	return j.Budget.Compute(ctx, r.flush)
}

func (j *sortJob) progress(bytes int64) {
	if j.Progress != nil {
		j.Progress(bytes)
	}
}

// write merges one batch while the one before is encoded.
func (j *sortJob) write(ctx context.Context, sorter *sorting.Sorter) ([]Output, error) {
	const maxBatch = 8 << 20
	merge, err := sorter.Merge(ctx, j.Budget)
	if err != nil {
		return nil, err
	}
	w := newBatchWriter(j, sorter.Size())
	batches := make(chan *sorting.Batch)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		defer fault.Recover(&err)
		// A batch has been written by the time that the next is received.
		for b, spare := new(sorting.Batch), new(sorting.Batch); merge.More(); b, spare = spare, b {
			if err := j.Budget.Compute(ctx, func() error { return merge.Next(b, min(j.memory/32, maxBatch)) }); err != nil {
				return err
			}
			if err := j.Placed(b.Origins); err != nil {
				return err
			}
			if err := send(ctx, batches, b); err != nil {
				return err
			}
		}
		close(batches)
		return nil
	})
	g.Go(func() (err error) {
		defer fault.Recover(&err)
		return w.drain(ctx, batches)
	})
	err = g.Wait()
	return w.files.outputs, err
}

// parallel runs n calls of f, and stops them all if one fails or panics.
func parallel(ctx context.Context, n int, f func(context.Context) error) error {
	g, ctx := errgroup.WithContext(ctx)
	for range n {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			return f(ctx)
		})
	}
	return g.Wait()
}
