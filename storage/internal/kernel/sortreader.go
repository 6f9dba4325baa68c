package kernel

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A readPass decodes some columns of all the inputs of a sort. Some goroutines open the inputs and hand out their row
// groups, and others decode those, each with a blockReader of its own.
type readPass struct {
	job    *sortJob
	layout *layout.Layout
	// prepare says what a new reader does with its blocks.
	prepare func(context.Context, *blockReader)
	// inputDone, if set, is told the size of each input that has been read.
	inputDone func(size int64)

	nextInput atomic.Int64
	tasks     chan groupTask

	mu    sync.Mutex
	paths Paths
}

// A groupTask is a row group to decode. Its input stays open until done is called.
type groupTask struct {
	group       rowGroup
	firstOrigin uint64
	done        func()
}

// run reads all inputs, and returns the paths that their bytes took.
func (p *readPass) run(ctx context.Context) (Paths, error) {
	p.tasks = make(chan groupTask)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		defer close(p.tasks)
		// With twice as many inputs open as there are readers, a reader seldom waits for a footer.
		return parallel(ctx, 2*p.job.readers, p.openInputs)
	})
	for range p.job.readers {
		g.Go(func() error { return p.decodeGroups(ctx) })
	}
	err := g.Wait()
	return p.paths, err
}

// fetchBytes is the memory for the bytes of one open input.
func (p *readPass) fetchBytes() int64 {
	return p.job.memory / 64 / int64(p.job.readers)
}

// openInputs takes one input after another, until none is left.
func (p *readPass) openInputs(ctx context.Context) error {
	inputs := p.job.Inputs
	for {
		i := int(p.nextInput.Add(1) - 1)
		if i >= len(inputs) {
			return nil
		}
		if err := p.sendGroups(ctx, &inputs[i], p.job.firstOrigins[i]); err != nil {
			return err
		}
		if p.inputDone != nil {
			p.inputDone(inputs[i].Size)
		}
	}
}

// sendGroups opens an input, hands out its row groups, and closes it once they have all been decoded.
func (p *readPass) sendGroups(ctx context.Context, src *Source, firstOrigin uint64) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	in, err := openInput(ctx, src, min(WholeBytes, p.fetchBytes()))
	if err != nil {
		return err
	}
	var decoding sync.WaitGroup
	defer func() {
		decoding.Wait()
		err = errors.Join(err, in.close())
	}()

	if err := p.job.Budget.Compute(ctx, func() error { return in.bind(p.layout) }); err != nil {
		return err
	}
	if err := in.loadDeleted(ctx); err != nil {
		return err
	}

	for _, g := range in.rowGroups() {
		decoding.Add(1)
		task := groupTask{group: g, firstOrigin: firstOrigin + uint64(g.first), done: decoding.Done}
		if err := send(ctx, p.tasks, task); err != nil {
			decoding.Done()
			return err
		}
	}
	return nil
}

// decodeGroups decodes one row group after another, until none is left.
func (p *readPass) decodeGroups(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	r := &blockReader{
		layout:    p.layout,
		readBytes: 2 * p.fetchBytes(),
		memory:    p.job.readerMemory / int64(p.job.readers),
	}
	p.prepare(ctx, r)

	for task := range p.tasks {
		if err := p.decodeGroup(ctx, r, task); err != nil {
			return err
		}
	}

	p.mu.Lock()
	p.paths.Add(r.paths)
	p.mu.Unlock()
	return p.job.Budget.Compute(ctx, r.flush)
}

func (p *readPass) decodeGroup(ctx context.Context, r *blockReader, task groupTask) error {
	defer task.done()
	return p.job.Budget.Compute(ctx, func() error {
		return r.read(ctx, task.group, task.firstOrigin)
	})
}
