package kernel

import (
	"context"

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
	// Curve orders the rows along a space-filling curve through all the fields, in place of one field after another.
	Curve bool
	// Hilbert makes that a Hilbert curve. Otherwise it is z-order.
	Hilbert bool
	// Growth is the expected ratio of output to input bytes. It sizes the first row group. Later ones go by the ratio
	// that an earlier one really had.
	Growth float64
	// Placed is told the origins of all rows, in the order of the outputs. An
	// origin is a position in the inputs laid end to end, deleted rows included.
	Placed func(origins []uint64) error
}

// A sortJob is a running Sort. It shares its memory first between its readers and the sorter, and then between the
// sorter and the row groups that are being encoded.
type sortJob struct {
	Job
	Order
	layout *layout.Layout
	terms  sorting.Terms

	// These are set by measure.
	firstOrigins []uint64 // the origin of each input's first row
	inputBytes   int64
	keptRows     int64   // the rows that are not deleted
	keptBytes    float64 // their share of inputBytes

	// These are set by reserve.
	memory       int64 // the job's reservation
	readerMemory int64 // the part of it for all the readers
	readers      int
}

// Sort is Rewrite with the rows in an order. What does not fit in the job's
// share of the budget is spilled.
func Sort(ctx context.Context, job Job, order Order) (_ []Output, _ Paths, err error) {
	defer fault.Recover(&err)
	j := &sortJob{Job: job, Order: order}
	j.layout, err = shreddedLayout(job.Schema, job.Shreddings, &job.Options)
	if err != nil {
		return nil, Paths{}, err
	}
	j.terms, err = sorting.Bind(j.Fields, j.layout)
	if err != nil {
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
	sorter := sorting.New(types, keyer, j.memory-j.readerMemory, j.readers)
	defer sorter.Close()

	paths, err := j.load(ctx, sorter)
	if err != nil {
		return nil, Paths{}, err
	}
	outputs, err := j.write(ctx, sorter)
	return outputs, paths, err
}

// measure adds up the inputs. It returns the number of their rows, deleted or not, and the size of the largest.
func (j *sortJob) measure() (rows, largest int64) {
	for _, src := range j.Inputs {
		j.firstOrigins = append(j.firstOrigins, uint64(rows))
		rows += src.Rows
		largest = max(largest, src.Size)
		j.inputBytes += src.Size

		kept := src.Rows - src.DeletedRows
		j.keptRows += kept
		j.keptBytes += float64(src.Size) * float64(kept) / float64(max(src.Rows, 1))
	}
	return rows, largest
}

// reserve takes the job's memory from the budget, and decides how many readers it has room for. It waits for a
// quarter of the budget at most, and takes more only if that is free.
func (j *sortJob) reserve(ctx context.Context) (release func(), err error) {
	// These are guesses at sizes after decoding. If they are too low, the job spills.
	const (
		expansion     = 8 // the ratio of decoded to stored bytes
		perValueBytes = 8
		perKeyBytes   = 32
		// A reader holds a decoded page and a dictionary of every column, and a few of those are large.
		perColumnBytes    = 256 << 10
		largeColumnsBytes = 4 << 20
		// However small its pages are, a column also needs its buffers, and its place in the open inputs' footers.
		leastColumnBytes = 8 << 10
	)
	// A sort that has to spill anyway gains nothing from more memory than this.
	const spillingBytes = 512 << 20

	rows, largest := j.measure()
	if rows > sorting.MaxRows {
		return nil, fault.Errorf(fault.ErrUnsupported,
			"cannot sort %d rows at once; lower max-file-group-size-bytes", rows)
	}

	columns := int64(len(j.layout.Leaves))
	decoded := expansion*j.keptBytes + float64(j.keptRows)*float64(columns*perValueBytes+perKeyBytes)
	perReader := min(largeColumnsBytes+columns*perColumnBytes, expansion*largest+columns*leastColumnBytes)
	useful := float64(scratchBytes+2*perReader) + 2*decoded
	wanted := int64(min(useful, float64(j.Budget.Reservable())))

	all := j.Budget.Bytes()
	mustSpill := 2*j.keptBytes > float64(all)
	if mustSpill {
		wanted = min(wanted, max(spillingBytes, all/4))
	}
	reserved, release, err := j.Budget.ReserveUpTo(ctx, min(wanted, all/4), wanted)
	if err != nil {
		return nil, err
	}

	// The readers get half of the memory at most.
	j.memory = max(reserved, minJobBytes)
	j.readers = max(min(j.Budget.Threads(), int(j.memory/2/perReader)), 1)
	j.readerMemory = min(int64(j.readers)*perReader+j.memory/16, j.memory/2)
	return release, nil
}

// keyer returns what makes the rows' keys. A curve needs to know how its fields' values are distributed, so for a
// curve it first reads those columns alone, and takes a sample.
func (j *sortJob) keyer(ctx context.Context) (sorting.Keyer, error) {
	const blockBytes = 1 << 20
	if !j.Curve || len(j.terms) < 2 {
		return j.terms, nil
	}

	var ids []int
	for _, f := range j.Fields {
		ids = append(ids, f.ID)
	}
	narrow, err := layout.New(keySchema(j.Schema, ids))
	if err != nil {
		return nil, err
	}
	axes, err := sorting.Bind(j.Fields, narrow)
	if err != nil {
		return nil, err
	}

	sample := sorting.NewSample(axes, j.keptRows, j.memory/16)
	pass := readPass{
		job:    j,
		layout: narrow,
		prepare: func(_ context.Context, r *blockReader) {
			r.blockBytes = func() int64 { return blockBytes }
			r.emit = sample.Add
		},
	}
	if _, err := pass.run(ctx); err != nil {
		return nil, err
	}
	return sample.Curve(j.terms, j.Hilbert), nil
}

// load feeds all rows to the sorter. That counts as the first half of the job's progress.
func (j *sortJob) load(ctx context.Context, sorter *sorting.Sorter) (Paths, error) {
	pass := readPass{
		job:    j,
		layout: j.layout,
		prepare: func(ctx context.Context, r *blockReader) {
			feed := sorter.Feed()
			r.books = sorter.Books()
			r.blockBytes = sorter.RunBytes
			r.keyed = j.terms.Columns()
			r.emit = func(columns []column.Vector, origins []uint64) error {
				return feed.Add(ctx, columns, origins)
			}
		},
		inputDone: func(size int64) { j.progress(size / 2) },
	}
	return pass.run(ctx)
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
