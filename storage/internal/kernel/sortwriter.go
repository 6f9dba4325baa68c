package kernel

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// minGroupRows keeps a tiny target from making row groups that are all overhead.
const minGroupRows = 100

// A batchWriter merges one row group while others are encoded, a column to a
// thread. Sorting changes how well rows compress, so it sizes each by an earlier one.
type batchWriter struct {
	job   *sortJob
	files *sink // which counts rows by their decoded size
	total int64
	// spilled says that a group holds its decoded rows, and room is what two may hold.
	spilled bool
	room    float64
	// ratio is of encoded to decoded size, and limit the most that a group encodes to.
	ratio, limit float64

	order []int // of the columns, largest first
	tasks chan columnTask
}

// A sortedGroup is the rows [from, to) of a batch. Its chunks are set once built is closed.
type sortedGroup struct {
	batch    *sorting.Batch
	from, to int
	size     int64
	// cost is about the memory that it holds.
	cost float64

	chunks []*column.Chunk
	left   atomic.Int64
	built  chan struct{}
}

type columnTask struct {
	group  *sortedGroup
	column int
}

func (j *sortJob) write(ctx context.Context, sorter *sorting.Sorter) ([]Output, error) {
	merge, err := sorter.Merge(ctx, j.Budget, j.memory)
	if err != nil {
		return nil, err
	}
	w := newBatchWriter(j, sorter)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return parallel(ctx, j.Budget.Threads(), w.encodeColumns) })
	g.Go(func() (err error) {
		defer fault.Recover(&err)
		defer close(w.tasks)
		return w.drain(ctx, merge)
	})
	err = g.Wait()
	return w.files.outputs, err
}

func newBatchWriter(j *sortJob, sorter *sorting.Sorter) *batchWriter {
	total, held, spilled := sorter.Size()
	w := &batchWriter{
		job: j, files: &sink{rewriter: &rewriter{Job: j.Job, layout: j.layout}, remaining: total}, total: total,
		spilled: spilled, room: float64(min(j.memory/5, j.memory-held)),
		limit: float64(j.Options.groupBytes.n),
		tasks: make(chan columnTask, (1+j.Budget.Threads())*len(j.layout.Leaves)),
	}
	w.expect(j.Growth * j.keptBytes / float64(max(total, 1)))
	if spilled {
		w.room *= 2
	}
	for i := range j.layout.Leaves {
		w.order = append(w.order, i)
	}
	return w
}

// expect sizes the next groups by a ratio of encoded to decoded size.
func (w *batchWriter) expect(ratio float64) {
	j := w.job
	w.ratio = ratio
	if rest := w.ratio * float64(w.files.remaining); j.TargetSize > 0 && float64(w.files.produced)+rest > float64(max(j.TargetSize, j.MaxSize)) {
		// A file ends with a row group, so its size is as coarse as they are.
		w.limit = min(w.limit, float64(j.TargetSize)/4)
	}
}

func (w *batchWriter) drain(ctx context.Context, merge *sorting.Merge) error {
	var (
		queue []*sortedGroup
		held  float64
		spare = new(sorting.Batch)
	)
	// The first group goes alone, to show how well the rows compress.
	for depth := 1; merge.More() || len(queue) > 0; depth = 1 + w.job.Budget.Threads() {
		for merge.More() && len(queue) < depth && (len(queue) < 2 || held <= w.room/2) {
			g, err := w.cut(ctx, merge, spare)
			if err != nil {
				return err
			}
			queue = append(queue, g)
			held += g.cost
			spare = new(sorting.Batch)
		}
		g := queue[0]
		if err := w.finish(ctx, g); err != nil {
			return err
		}
		queue = slices.Delete(queue, 0, 1)
		held = held - g.cost
		spare = g.batch
		spare.Reset()
	}
	return w.files.endFile()
}

// cut merges the next group into b, and starts it.
func (w *batchWriter) cut(ctx context.Context, merge *sorting.Merge, b *sorting.Batch) (*sortedGroup, error) {
	j := w.job
	if err := j.Budget.Compute(ctx, func() error { return merge.Next(b, w.full) }); err != nil {
		return nil, err
	}
	g, err := w.start(ctx, b, 0, len(b.Sizes))
	if err != nil {
		return nil, err
	}
	return g, j.Placed(b.Origins)
}

// full reports whether rows of a decoded size make a group, by the estimate.
func (w *batchWriter) full(rows, size int64) bool {
	encoded := w.ratio * float64(size)
	return encoded >= w.limit && rows >= minGroupRows || rows >= maxGroupRows || w.cost(rows, size) >= w.room/2 ||
		rows >= groupRows && encoded >= groupBytes && !w.job.Options.groupBytes.set
}

func (w *batchWriter) cost(rows, size int64) float64 {
	cost := w.ratio*float64(size) + float64(rows*sorting.RowBytes)
	if w.spilled {
		cost += float64(size)
	}
	return cost
}

func (w *batchWriter) start(ctx context.Context, b *sorting.Batch, from, to int) (*sortedGroup, error) {
	g := &sortedGroup{batch: b, from: from, to: to, chunks: make([]*column.Chunk, len(w.order)), built: make(chan struct{})}
	for _, size := range b.Sizes[from:to] {
		g.size += int64(size)
	}
	g.cost = w.cost(int64(to-from), g.size)
	g.left.Store(int64(len(w.order)))
	for _, i := range w.order {
		if err := send(ctx, w.tasks, columnTask{g, i}); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (w *batchWriter) encodeColumns(ctx context.Context) error {
	var (
		encoder  column.Encoder
		gatherer column.Gatherer
	)
	for {
		t, err := receive(ctx, w.tasks)
		if err != nil || t.group == nil {
			return err
		}
		g := t.group
		leaf := &w.job.layout.Leaves[t.column]
		err = w.job.Budget.Compute(ctx, func() (err error) {
			encoder.Reset(leaf.Type, w.job.Options.settings(leaf))
			if err := g.batch.Encode(ctx, &encoder, &gatherer, t.column, g.from, g.to); err != nil {
				return err
			}
			g.chunks[t.column], err = encoder.Finish()
			return err
		})
		if err != nil {
			return err
		}
		if g.left.Add(-1) == 0 {
			close(g.built)
		}
	}
}

// finish writes a group, or encodes it again in parts if it came out far too large.
func (w *batchWriter) finish(ctx context.Context, g *sortedGroup) error {
	if _, err := receive(ctx, g.built); err != nil {
		return err
	}
	rows := g.to - g.from
	encoded := 0.0
	for _, c := range g.chunks {
		encoded += float64(c.Size)
	}
	w.expect(encoded / float64(g.size))
	slices.SortStableFunc(w.order, func(a, b int) int { return cmp.Compare(g.chunks[b].Size, g.chunks[a].Size) })
	if parts := min(int(encoded/w.limit+0.5), rows/minGroupRows); parts > 1 {
		g.chunks = nil
		return w.split(ctx, g, parts)
	}
	w.files.consumed += g.size
	w.files.remaining = w.files.remaining - g.size
	if err := w.files.write(ctx, &unit{rows: int64(rows), chunks: g.chunks, paths: make([]Paths, len(g.chunks))}); err != nil {
		return err
	}
	w.job.progress(scale(w.job.bytes/2, g.size, w.total))
	return nil
}

func (w *batchWriter) split(ctx context.Context, g *sortedGroup, parts int) error {
	rows := g.to - g.from
	for i := range parts {
		part, err := w.start(ctx, g.batch, g.from+rows*i/parts, g.from+rows*(i+1)/parts)
		if err != nil {
			return err
		}
		if err := w.finish(ctx, part); err != nil {
			return err
		}
	}
	return nil
}
