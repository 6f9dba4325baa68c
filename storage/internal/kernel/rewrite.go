package kernel

import (
	"context"
	"io"
	"sync"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A Job merges Inputs into files of Schema. The outputs hold the surviving
// rows in input order, so a row's new position follows from counts alone.
type Job struct {
	// Schema includes the row lineage fields when they are to be written.
	Schema  *iceberg.Schema
	Options Options
	Inputs  []Source
	// Shreddings says how the outputs store variants, whatever the inputs do. ElectShreddings sets it.
	Shreddings layout.Shreddings
	// TargetSize is the size near which an output ends. With 0 there is one output. If no row survives, there is none.
	TargetSize int64
	// MaxSize is what the last output may grow to, rather than leave a small remainder. It is above TargetSize.
	MaxSize int64
	// Create opens the next output. Rewrite closes each one that it finishes, perhaps while it writes the next. After
	// an error, the caller closes and removes whatever Create gave out.
	Create func(ctx context.Context) (io.WriteCloser, error)
	Budget *budget.Budget
	// Progress, if set, is told of input bytes as they are finished.
	Progress func(bytes int64)
}

// Paths counts the compressed input bytes that took each path through a rewrite.
type Paths struct {
	// Spliced counts the chunks that were copied whole, in a row group that stayed one.
	Spliced int64
	// Copied counts the pages that were moved into a larger chunk.
	Copied int64
	// Reencoded counts the pages that were decoded and encoded again.
	Reencoded int64
	// Fallback counts the re-encoded pages whose values had to be converted one by one, from a form that Iceberg's
	// writers do not use, such as INT96. They are not in Reencoded.
	Fallback int64
}

// Add adds the bytes of another count.
func (p *Paths) Add(o Paths) {
	p.Spliced += o.Spliced
	p.Copied += o.Copied
	p.Reencoded += o.Reencoded
	p.Fallback += o.Fallback
}

// addReencoded counts bytes of a column that was decoded. A column that only gave an absent leaf its levels does not
// count.
func (p *Paths) addReencoded(b *layout.Binding, bytes int64) {
	switch {
	case b.Legacy:
		p.Fallback += bytes
	case !b.Absent:
		p.Reencoded += bytes
	}
}

// A rewriter runs a job as a pipeline. Inputs are opened ahead of the planner, which cuts their rows into units. Each
// unit becomes one row group. Its columns are built in parallel, while later units load and earlier ones are written.
//
// A rewriter makes one reservation from the budget, and shares that among its units. So it never waits for memory
// while it holds memory that other jobs wait for.
type rewriter struct {
	Job
	layout *layout.Layout
	sizes  sizes
	tasks  *errgroup.Group
	memory *semaphore.Weighted // for the units in flight

	mu     sync.Mutex
	open   map[*input]bool        // the inputs that are yet to be closed
	stores map[*segmentStore]bool // likewise
}

// maxClosing is how many outputs may be syncing to disk while the next is written.
const maxClosing = 4

// Rewrite runs the job and returns its outputs in the order of creation.
func Rewrite(ctx context.Context, job Job) (_ []Output, _ Paths, err error) {
	defer fault.Recover(&err)
	r := &rewriter{Job: job, open: map[*input]bool{}, stores: map[*segmentStore]bool{}}
	r.layout, err = shreddedLayout(job.Schema, job.Shreddings, &job.Options)
	if err != nil {
		return nil, Paths{}, err
	}

	r.sizes = newSizes(&job, len(r.layout.Leaves))
	release, err := job.Budget.Reserve(ctx, r.sizes.reservation)
	if err != nil {
		return nil, Paths{}, err
	}
	defer release()
	defer r.abandonInputs()

	r.memory = semaphore.NewWeighted(r.sizes.inFlight)
	files := &sink{rewriter: r, remaining: r.sizes.total}
	defer files.dropParts()
	if r.sizes.tiny {
		err = r.runInTurn(ctx, files)
	} else {
		err = r.runPipeline(ctx, files)
	}
	if err != nil {
		return nil, Paths{}, err
	}
	return files.outputs, files.paths, nil
}

// runPipeline runs the stages of the job side by side.
func (r *rewriter) runPipeline(ctx context.Context, files *sink) error {
	r.tasks, ctx = errgroup.WithContext(ctx)
	inputs := make(chan *pendingInput, r.sizes.lookahead)
	units := make(chan *unit, r.sizes.queue)
	files.closing = make(chan struct{}, maxClosing)

	r.start(func() error { return r.openInputs(ctx, inputs) })
	r.start(func() error { return r.plan(ctx, inputs, units) })
	r.start(func() error { return files.drain(ctx, units) })
	return r.tasks.Wait()
}

// runInTurn runs the stages of a tiny job one after another, and starts no task. It writes the same bytes.
func (r *rewriter) runInTurn(ctx context.Context, files *sink) error {
	in, err := r.openInput(ctx, &r.Inputs[0])
	if err != nil {
		return err
	}
	p := planner{rewriter: r, unit: new(unit)}
	p.emit = func(u *unit) error {
		if err := r.build(ctx, u); err != nil {
			return err
		}
		return files.take(ctx, u)
	}
	if err := p.addInput(ctx, in); err != nil {
		return err
	}
	if err := p.endGroup(ctx); err != nil {
		return err
	}
	return files.finish(ctx)
}

// start runs a task whose failure, or panic, ends the job. A task closes its channel only when it succeeds, so that
// no other task mistakes a failure for the end of the input.
func (r *rewriter) start(task func() error) {
	r.tasks.Go(func() (err error) {
		defer fault.Recover(&err)
		return task()
	})
}

// send sends v, unless ctx ends first.
func send[T any](ctx context.Context, ch chan<- T, v T) error {
	select {
	case ch <- v:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// receive waits for a value, and returns the zero value once ch is closed. It fails if ctx has ended.
func receive[T any](ctx context.Context, ch <-chan T) (T, error) {
	var v T
	select {
	case v = <-ch:
	case <-ctx.Done():
	}
	return v, ctx.Err()
}

// A pendingInput is an input that is being opened. It is usable once ready is closed.
type pendingInput struct {
	in    *input
	ready chan struct{}
}

// openInputs opens the inputs concurrently, and sends them in order. The channel's capacity limits how far ahead of
// the planner it gets.
func (r *rewriter) openInputs(ctx context.Context, inputs chan<- *pendingInput) error {
	for i := range r.Inputs {
		pending := &pendingInput{ready: make(chan struct{})}
		if err := send(ctx, inputs, pending); err != nil {
			return err
		}
		r.start(func() error {
			in, err := r.openInput(ctx, &r.Inputs[i])
			if err != nil {
				return err
			}
			pending.in = in
			close(pending.ready)
			return nil
		})
	}
	close(inputs)
	return nil
}

// openInput returns an input that is bound to the layout, and has its deletes.
func (r *rewriter) openInput(ctx context.Context, src *Source) (*input, error) {
	in, err := openInput(ctx, src, r.sizes.wholeBytes)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	r.open[in] = true
	r.mu.Unlock()

	err = r.Budget.Compute(ctx, func() error {
		if err := in.bind(r.layout); err != nil {
			return err
		}
		return in.loadDeleted(ctx)
	})
	return in, err
}

func (r *rewriter) closeInput(in *input) error {
	r.mu.Lock()
	delete(r.open, in)
	r.mu.Unlock()
	return in.close()
}

// abandonInputs closes what a failed job left open, once its tasks have ended.
func (r *rewriter) abandonInputs() {
	for in := range r.open {
		_ = in.close() // The job's own error says more.
	}
	for store := range r.stores {
		store.spill.Close()
	}
}
