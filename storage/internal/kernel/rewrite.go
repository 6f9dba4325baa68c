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
	// TargetSize is the size near which an output ends; 0 means one output.
	// MaxSize, above it, is what the last output may grow to rather than leave
	// a small remainder. No output is created when no row survives.
	TargetSize, MaxSize int64
	// Create opens the next output. Rewrite closes each one that it finishes,
	// perhaps while it writes the next.
	// After an error the caller closes and removes whatever Create gave out.
	Create func(ctx context.Context) (io.WriteCloser, error)
	Budget *budget.Budget
	// Progress, if set, is told of input bytes as they are finished.
	Progress func(bytes int64)
}

// Paths counts the compressed input bytes that took each path: whole chunks of
// a row group that stayed one, pages moved into a larger chunk, pages decoded
// and encoded again, and those among the last whose values had to be converted
// one by one from a form that Iceberg's writers do not use, such as INT96.
type Paths struct {
	Spliced, Copied, Reencoded, Fallback int64
}

// Add adds the bytes of another count.
func (p *Paths) Add(o Paths) {
	p.Spliced += o.Spliced
	p.Copied += o.Copied
	p.Reencoded += o.Reencoded
	p.Fallback += o.Fallback
}

// A rewriter runs a job as a pipeline. Inputs are opened ahead of the planner,
// which cuts their rows into units. Each unit becomes one row group, its columns
// built in parallel while other units load or are written, in order.
//
// It makes one reservation from the budget, and shares that among its units, so
// it never waits for memory while it holds memory that others wait for.
type rewriter struct {
	Job
	layout *layout.Layout
	sizes  sizes
	tasks  *errgroup.Group
	memory *semaphore.Weighted

	mu   sync.Mutex
	open map[*input]bool
}

// maxClosing outputs may be syncing while the next is written.
const maxClosing = 4

// Rewrite runs the job and returns its outputs in the order of creation.
func Rewrite(ctx context.Context, job Job) (_ []Output, _ Paths, err error) {
	defer fault.Recover(&err)
	r := &rewriter{Job: job, open: map[*input]bool{}}
	if r.layout, err = outputLayout(job.Schema, &job.Options); err != nil {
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
	tasks, taskCtx := errgroup.WithContext(ctx)
	r.tasks = tasks
	inputs := make(chan *opening, r.sizes.lookahead)
	units := make(chan *unit, r.sizes.queue)
	files := &sink{rewriter: r, remaining: r.sizes.total, closing: make(chan struct{}, maxClosing)}
	r.start(func() error { return r.openInputs(taskCtx, inputs) })
	r.start(func() error { return r.plan(taskCtx, inputs, units) })
	r.start(func() error { return files.drain(taskCtx, units) })
	if err := tasks.Wait(); err != nil {
		return nil, Paths{}, err
	}
	return files.outputs, files.paths, nil
}

// start runs a task whose failure, or panic, ends the job. A task closes its
// channel only when it succeeds, so that no other mistakes a failure for the end.
func (r *rewriter) start(task func() error) {
	r.tasks.Go(func() (err error) {
		defer fault.Recover(&err)
		return task()
	})
}

func send[T any](ctx context.Context, ch chan<- T, v T) error {
	select {
	case ch <- v:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// receive returns the zero value once ch is closed.
func receive[T any](ctx context.Context, ch <-chan T) (v T, err error) {
	select {
	case v = <-ch:
	case <-ctx.Done():
	}
	return v, ctx.Err()
}

// An opening is an input that is usable once ready is closed.
type opening struct {
	in    *input
	ready chan struct{}
}

func (r *rewriter) openInputs(ctx context.Context, inputs chan<- *opening) error {
	for i := range r.Inputs {
		o := &opening{ready: make(chan struct{})}
		if err := send(ctx, inputs, o); err != nil {
			return err
		}
		r.start(func() error { return r.openInput(ctx, &r.Inputs[i], o) })
	}
	close(inputs)
	return nil
}

func (r *rewriter) openInput(ctx context.Context, src *Source, o *opening) (err error) {
	if o.in, err = openInput(ctx, src, r.sizes.whole); err != nil {
		return err
	}
	r.mu.Lock()
	r.open[o.in] = true
	r.mu.Unlock()
	return r.Budget.Compute(ctx, func() error {
		if err := o.in.bind(r.layout); err != nil {
			return err
		}
		if err := o.in.loadDeleted(ctx); err != nil {
			return err
		}
		close(o.ready)
		return nil
	})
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
		_ = in.close() // the job's own error says more
	}
}
