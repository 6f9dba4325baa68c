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

// A sortWriter turns sorted rows into files. It merges the rows of one row group while earlier ones are encoded, each
// column by one thread.
//
// It has to cut a row group before it knows the encoded size, and sorting changes how well rows compress. So it
// goes by the ratio that an earlier row group had.
type sortWriter struct {
	job *sortJob
	// files counts its input by the rows' decoded size, of which total is the sum.
	files *sink
	total int64

	// spilled says that the rows come from a spill, so that a row group also holds them decoded.
	spilled bool
	room    float64 // the memory for two row groups
	ratio   float64 // the expected ratio of encoded to decoded size
	limit   float64 // the most that a row group should take when encoded

	order []int // the indexes of the columns, largest first
	tasks chan columnTask
}

// A sortedGroup is a row group that is being encoded. It has the rows [from, to) of a batch.
type sortedGroup struct {
	batch    *sorting.Batch
	from, to int
	size     int64   // the decoded size of the rows
	cost     float64 // about the memory that the group holds

	chunks []*column.Chunk // set once built is closed
	left   atomic.Int64    // how many chunks are not finished
	built  chan struct{}
}

// A columnTask is one chunk to encode.
type columnTask struct {
	group  *sortedGroup
	column int
}

// write merges the sorter's rows into the outputs. That counts as the second half of the job's progress.
func (j *sortJob) write(ctx context.Context, sorter *sorting.Sorter) ([]Output, error) {
	merge, err := sorter.Merge(ctx, j.Budget, j.memory)
	if err != nil {
		return nil, err
	}

	w := newSortWriter(j, sorter)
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

func newSortWriter(j *sortJob, sorter *sorting.Sorter) *sortWriter {
	total, held, spilled := sorter.Size()
	room := float64(min(j.memory/5, j.memory-held))
	if spilled {
		room *= 2
	}

	columns := len(j.layout.Leaves)
	joining := sizes{unitMemory: j.memory / 10, threads: j.Budget.Threads()}
	w := &sortWriter{
		job:     j,
		files:   &sink{rewriter: &rewriter{Job: j.Job, layout: j.layout, sizes: joining}, remaining: total},
		total:   total,
		spilled: spilled,
		room:    room,
		limit:   float64(j.Options.groupBytes.n),
		tasks:   make(chan columnTask, (1+j.Budget.Threads())*columns),
	}
	for i := range columns {
		w.order = append(w.order, i)
	}
	w.expectRatio(j.Growth * j.keptBytes / float64(max(total, 1)))
	return w
}

// expectRatio sizes the next row groups by a ratio of encoded to decoded size.
func (w *sortWriter) expectRatio(ratio float64) {
	j := w.job
	w.ratio = ratio

	expected := float64(w.files.produced) + ratio*float64(w.files.remaining)
	severalFiles := j.TargetSize > 0 && expected > float64(max(j.TargetSize, j.MaxSize))
	if severalFiles {
		w.limit = min(w.limit, float64(j.TargetSize)/minGroupsPerFile)
	}
}

// drain cuts all rows into row groups, writes those in order, and ends the last file.
func (w *sortWriter) drain(ctx context.Context, merge *sorting.Merge) error {
	var queue []*sortedGroup // the groups that are being encoded
	var held float64         // the sum of their costs
	spare := new(sorting.Batch)
	defer w.files.dropParts()

	// The first group goes alone, to show how well the rows compress.
	maxQueue := 1
	for merge.More() || len(queue) > 0 {
		// There is always room for two groups, and for more while they are small.
		for merge.More() && len(queue) < maxQueue && (len(queue) < 2 || held <= w.room/2) {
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
		held -= g.cost
		spare = g.batch
		spare.Reset()
		maxQueue = 1 + w.job.Budget.Threads()
	}
	if err := w.files.writeParts(ctx); err != nil {
		return err
	}
	return w.files.endFile()
}

// cut merges the rows of the next row group into b, and starts to encode them.
func (w *sortWriter) cut(ctx context.Context, merge *sorting.Merge, b *sorting.Batch) (*sortedGroup, error) {
	j := w.job
	if err := j.Budget.Compute(ctx, func() error { return merge.Next(b, w.full) }); err != nil {
		return nil, err
	}
	g, err := w.start(ctx, b, 0, len(b.Sizes))
	if err != nil {
		return nil, err
	}
	if err := j.Placed(b.Origins); err != nil {
		return nil, err
	}
	return g, nil
}

// full reports whether so many rows, of a decoded size, are enough for a row group.
func (w *sortWriter) full(rows, size int64) bool {
	encoded := w.ratio * float64(size)
	if encoded >= w.limit && rows >= minGroupRows {
		return true
	}
	if rows >= maxGroupRows || w.cost(rows, size) >= w.room/2 {
		return true
	}
	return rows >= enoughGroupRows && encoded >= enoughGroupBytes && !w.job.Options.groupBytes.set
}

// cost estimates the memory of a row group of so many rows, of a decoded size.
func (w *sortWriter) cost(rows, size int64) float64 {
	cost := w.ratio*float64(size) + float64(rows*sorting.RowBytes)
	if w.spilled {
		cost += float64(size)
	}
	return cost
}

// start queues the encoding of a batch's rows [from, to) as a row group.
func (w *sortWriter) start(ctx context.Context, b *sorting.Batch, from, to int) (*sortedGroup, error) {
	g := &sortedGroup{
		batch:  b,
		from:   from,
		to:     to,
		chunks: make([]*column.Chunk, len(w.order)),
		built:  make(chan struct{}),
	}
	for _, size := range b.Sizes[from:to] {
		g.size += int64(size)
	}
	g.cost = w.cost(int64(to-from), g.size)
	g.left.Store(int64(len(w.order)))

	for _, i := range w.order {
		if err := send(ctx, w.tasks, columnTask{group: g, column: i}); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// encodeColumns carries out tasks until there are no more. Each thread runs it.
func (w *sortWriter) encodeColumns(ctx context.Context) error {
	var (
		encoder  column.Encoder
		gatherer column.Gatherer
	)
	for {
		t, err := receive(ctx, w.tasks)
		if err != nil {
			return err
		}
		if t.group == nil {
			return nil
		}

		err = w.job.Budget.Compute(ctx, func() error {
			return w.encodeColumn(ctx, t, &encoder, &gatherer)
		})
		if err != nil {
			return err
		}
		if t.group.left.Add(-1) == 0 {
			close(t.group.built)
		}
	}
}

func (w *sortWriter) encodeColumn(ctx context.Context, t columnTask, e *column.Encoder, from *column.Gatherer) error {
	g := t.group
	leaf := &w.job.layout.Leaves[t.column]
	e.Reset(leaf.Type, w.job.Options.settings(leaf))
	if err := g.batch.Encode(ctx, e, from, t.column, g.from, g.to); err != nil {
		return err
	}

	chunk, err := e.Finish()
	if err != nil {
		return err
	}
	g.chunks[t.column] = chunk
	return nil
}

// finish waits for a row group and writes it. If it came out half again too large, it is encoded anew in parts.
func (w *sortWriter) finish(ctx context.Context, g *sortedGroup) error {
	if _, err := receive(ctx, g.built); err != nil {
		return err
	}

	// Later row groups learn from this one how large they will be, and which columns to begin with.
	encoded := 0.0
	for _, c := range g.chunks {
		encoded += float64(c.Size)
	}
	w.expectRatio(encoded / float64(g.size))
	slices.SortStableFunc(w.order, func(a, b int) int { return cmp.Compare(g.chunks[b].Size, g.chunks[a].Size) })

	rows := g.to - g.from
	parts := min(int(encoded/w.limit+0.5), rows/minGroupRows)
	if parts > 1 {
		g.chunks = nil
		return w.split(ctx, g, parts)
	}

	w.files.consume(g.size)
	if err := w.write(ctx, g, encoded); err != nil {
		return err
	}
	w.job.progress(scale(w.job.inputBytes/2, g.size, w.total))
	return nil
}

// write writes g, which is encoded to so many bytes. If memory has made it too small to stand alone, it becomes a
// part of a row group.
func (w *sortWriter) write(ctx context.Context, g *sortedGroup, encoded float64) error {
	const fewRows = 20_000
	rows := int64(g.to - g.from)
	tooSmall := g.cost >= w.room/2 && rows < fewRows && encoded < float64(len(g.chunks)*minChunkBytes)
	if !tooSmall && w.files.parts == nil {
		return w.files.write(ctx, g.chunks, rows)
	}

	if err := w.files.addPart(ctx, g.chunks, rows); err != nil {
		return err
	}
	p := w.files.parts
	if p != nil && (float64(p.size)+encoded > w.limit || p.rows >= enoughGroupRows) {
		return w.files.writeParts(ctx)
	}
	return nil
}

// split encodes and writes the rows of g as several row groups.
func (w *sortWriter) split(ctx context.Context, g *sortedGroup, parts int) error {
	rows := g.to - g.from
	for i := range parts {
		from := g.from + rows*i/parts
		to := g.from + rows*(i+1)/parts
		part, err := w.start(ctx, g.batch, from, to)
		if err != nil {
			return err
		}
		if err := w.finish(ctx, part); err != nil {
			return err
		}
	}
	return nil
}
