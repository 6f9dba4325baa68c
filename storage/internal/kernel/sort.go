package kernel

import (
	"context"
	"errors"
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

// A sortJob shares its reservation between its readers and the sorter, and then
// between the sorter and the row groups that are being encoded.
type sortJob struct {
	Job
	Order
	layout *layout.Layout
	terms  sorting.Terms
	// firsts has the origin of each input's first row.
	firsts []uint64
	// bytes are those of the inputs, and keptBytes the part that the surviving rows have.
	bytes, keptRows int64
	keptBytes       float64
	// memory is the reservation, and reading the part of it for the readers.
	memory, reading int64
	readers         int
}

// Sort is Rewrite with the rows in an order. What does not fit in the job's
// share of the budget is spilled.
func Sort(ctx context.Context, job Job, order Order) (_ []Output, _ Paths, err error) {
	defer fault.Recover(&err)
	j := &sortJob{Job: job, Order: order}
	if j.layout, err = outputLayout(job.Schema, &job.Options); err != nil {
		return nil, Paths{}, err
	}
	if j.terms, err = sorting.Bind(j.Fields, j.layout); err != nil {
		return nil, Paths{}, err
	}
	release, err := j.reserve(ctx)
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
	sorter := sorting.New(types, keyer, j.memory-j.reading, j.readers)
	defer sorter.Close()
	paths, err := j.load(ctx, sorter)
	if err != nil {
		return nil, Paths{}, err
	}
	outputs, err := j.write(ctx, sorter)
	return outputs, paths, err
}

// measure adds up the inputs. It returns all their rows, and the size of the largest.
func (j *sortJob) measure() (rows, largest int64) {
	for _, src := range j.Inputs {
		kept := src.Rows - src.DeletedRows
		j.firsts = append(j.firsts, uint64(rows))
		j.keptRows += kept
		j.keptBytes = j.keptBytes + float64(src.Size)*float64(kept)/float64(max(src.Rows, 1))
		rows += src.Rows
		j.bytes += src.Size
		largest = max(largest, src.Size)
	}
	return rows, largest
}

// reserve waits for a quarter of the budget, and takes more if that is free.
func (j *sortJob) reserve(ctx context.Context) (release func(), err error) {
	// These guess at decoded sizes. If they are short, the job spills.
	const expansion, valueBytes, keyBytes = 8, 8, 32
	// A sort that spills anyway gains nothing from more than spillBytes.
	const leastBytes, spillBytes = 64 << 10, 512 << 20
	rows, largest := j.measure()
	if rows > sorting.MaxRows {
		return nil, fault.Errorf(fault.ErrUnsupported, "cannot sort %d rows at once; lower max-file-group-size-bytes", rows)
	}
	columns := int64(len(j.layout.Leaves))
	all := j.Budget.Bytes()
	decoded := expansion*j.keptBytes + float64(j.keptRows)*float64(columns*valueBytes+keyBytes)
	// A reader holds a decoded page and a dictionary of every column, of which few are large.
	const columnBytes, largeBytes = 256 << 10, 4 << 20
	reader := max(min(largeBytes+columns*columnBytes, expansion*largest), 1)
	most := int64(min(float64(scratchBytes+2*reader)+2*decoded, float64(j.Budget.Reservable())))
	if 2*j.keptBytes > float64(all) {
		most = min(most, max(spillBytes, all/4))
	}
	if j.memory, release, err = j.Budget.ReserveUpTo(ctx, min(most, all/4), most); err != nil {
		return nil, err
	}
	j.memory = max(j.memory, leastBytes)
	j.readers = max(min(j.Budget.Threads(), int(j.memory/2/reader)), 1)
	j.reading = min(int64(j.readers)*reader+j.memory/16, j.memory/2)
	return release, nil
}

// keyer reads the fields' columns once beforehand if they make a curve.
func (j *sortJob) keyer(ctx context.Context) (sorting.Keyer, error) {
	if !j.Curve || len(j.terms) < 2 {
		return j.terms, nil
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
	const blockBytes = 1 << 20
	sample := sorting.NewSample(axes, j.keptRows, j.memory/16)
	_, err = j.read(ctx, narrow, func(int64) {}, func(_ context.Context, r *blockReader) {
		r.blockBytes = func() int64 { return blockBytes }
		r.emit = sample.Add
	})
	return sample.Curve(j.terms, j.Hilbert), err
}

// load feeds the sorter, which is half of the job's progress.
func (j *sortJob) load(ctx context.Context, sorter *sorting.Sorter) (Paths, error) {
	return j.read(ctx, j.layout, func(size int64) { j.progress(size / 2) }, func(ctx context.Context, r *blockReader) {
		feed := sorter.Feed()
		r.books = sorter.Books()
		r.blockBytes = sorter.RunBytes
		r.keyed = j.terms.Columns()
		r.emit = func(columns []column.Vector, origins []uint64) error { return feed.Add(ctx, columns, origins) }
	})
}

// A loan is a row group of an input that stays open until done is called.
type loan struct {
	group rowGroup
	first uint64 // the origin of its first row
	done  func()
}

// read shares all row groups among readers, which prepare completes. Inputs are
// opened ahead of them, and done is told the size of each that has been read.
func (j *sortJob) read(ctx context.Context, l *layout.Layout, done func(size int64), prepare func(context.Context, *blockReader)) (paths Paths, _ error) {
	var (
		next  atomic.Int64
		mu    sync.Mutex
		loans = make(chan loan)
		share = j.memory / 64 / int64(j.readers)
	)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		defer close(loans)
		return parallel(ctx, 2*j.readers, func(ctx context.Context) error {
			for i := next.Add(1) - 1; i < int64(len(j.Inputs)); i = next.Add(1) - 1 {
				if err := j.lend(ctx, int(i), l, min(WholeBytes, share), loans); err != nil {
					return err
				}
				done(j.Inputs[i].Size)
			}
			return nil
		})
	})
	for range j.readers {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			r := &blockReader{layout: l, readBytes: 2 * share, memory: j.reading / int64(j.readers)}
			prepare(ctx, r)
			for loan := range loans {
				if err := j.borrow(ctx, r, loan); err != nil {
					return err
				}
			}
			mu.Lock()
			paths.Add(r.paths)
			mu.Unlock()
			return j.Budget.Compute(ctx, r.flush)
		})
	}
	err := g.Wait()
	return paths, err
}

// lend opens an input, and closes it when all its row groups are back.
func (j *sortJob) lend(ctx context.Context, i int, l *layout.Layout, whole int64, loans chan<- loan) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	in, err := openInput(ctx, &j.Inputs[i], whole)
	if err != nil {
		return err
	}
	var lent sync.WaitGroup
	defer func() {
		lent.Wait()
		err = errors.Join(err, in.close())
	}()
	if err := j.Budget.Compute(ctx, func() error { return in.bind(l) }); err != nil {
		return err
	}
	if err := in.loadDeleted(ctx); err != nil {
		return err
	}
	for _, g := range in.rowGroups() {
		lent.Add(1)
		if err := send(ctx, loans, loan{g, j.firsts[i] + uint64(g.first), lent.Done}); err != nil {
			lent.Done()
			return err
		}
	}
	return nil
}

func (j *sortJob) borrow(ctx context.Context, r *blockReader, l loan) error {
	defer l.done()
	return j.Budget.Compute(ctx, func() error { return r.read(ctx, l.group, l.first) })
}

func (j *sortJob) progress(bytes int64) {
	if j.Progress != nil {
		j.Progress(bytes)
	}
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
