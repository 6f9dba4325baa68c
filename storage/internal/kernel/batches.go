package kernel

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// minGroupRows keeps a tiny target from making row groups that are all overhead.
const minGroupRows = 100

// A batchWriter encodes sorted batches as row groups, their columns in parallel.
// Sorting changes how well rows compress, so it sizes each group by the last.
type batchWriter struct {
	job   *sortJob
	files *sink // which counts rows by their decoded size
	total int64
	// ratio is of encoded to decoded size, and limit the most that a group encodes to.
	ratio, limit float64

	columns []sortedColumn
	order   []int // of the columns, largest first
	// rows and size are those of the open group.
	rows, size int64
}

type sortedColumn struct {
	gathered column.Vector
	encoder  column.Encoder
	chunk    *column.Chunk
}

func newBatchWriter(j *sortJob, total int64) *batchWriter {
	expected := j.Growth * float64(j.bytes)
	w := &batchWriter{
		job: j, files: &sink{rewriter: &rewriter{Job: j.Job, layout: j.layout}, remaining: total}, total: total,
		ratio: expected / float64(max(total, 1)), limit: float64(j.Options.groupBytes.n),
		columns: make([]sortedColumn, len(j.layout.Leaves)),
	}
	for i := range w.columns {
		w.order = append(w.order, i)
	}
	w.startGroup()
	return w
}

func (w *batchWriter) startGroup() {
	j := w.job
	w.rows, w.size = 0, 0
	if rest := w.ratio * float64(w.files.remaining); j.TargetSize > 0 && float64(w.files.produced)+rest > float64(max(j.TargetSize, j.MaxSize)) {
		// A file ends with a row group, so its size is as coarse as they are.
		w.limit = min(w.limit, float64(j.TargetSize)/4)
	}
	for i := range w.columns {
		leaf := &j.layout.Leaves[i]
		w.columns[i].encoder.Reset(leaf.Type, j.Options.settings(leaf))
	}
}

func (w *batchWriter) drain(ctx context.Context, batches <-chan *sorting.Batch) error {
	for {
		b, err := receive(ctx, batches)
		if err != nil {
			return err
		}
		if b == nil {
			if err := w.endGroup(ctx); err != nil {
				return err
			}
			return w.files.endFile()
		}
		if err := w.write(ctx, b); err != nil {
			return err
		}
	}
}

func (w *batchWriter) write(ctx context.Context, b *sorting.Batch) error {
	for from, to := 0, 0; from < len(b.Sizes); from = to {
		for ; to < len(b.Sizes) && !w.full(); to++ {
			w.rows, w.size = w.rows+1, w.size+int64(b.Sizes[to])
		}
		err := w.eachColumn(ctx, func(i int, c *sortedColumn) error {
			b.Gather(&c.gathered, i, from, to)
			batch := c.gathered.Batch()
			return c.encoder.Write(&batch)
		})
		if err == nil && (w.full() || w.overgrown()) {
			err = w.endGroup(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// full reports whether the open group has its size, by the estimate.
func (w *batchWriter) full() bool {
	size := w.ratio * float64(w.size)
	return size >= w.limit && w.rows >= minGroupRows || w.rows >= maxGroupRows ||
		!w.job.Options.groupBytes.set && w.rows >= groupRows && size >= groupBytes
}

// overgrown reports whether the open group has passed its size or its memory in fact.
func (w *batchWriter) overgrown() bool {
	var size int64
	for i := range w.columns {
		finished, _ := w.columns[i].encoder.Size()
		size += finished
	}
	return float64(size) >= w.limit || size >= w.job.memory/8
}

func (w *batchWriter) endGroup(ctx context.Context) error {
	if w.rows == 0 {
		return nil
	}
	err := w.eachColumn(ctx, func(_ int, c *sortedColumn) (err error) {
		c.chunk, err = c.encoder.Finish()
		return err
	})
	if err != nil {
		return err
	}
	u, encoded := &unit{rows: w.rows, paths: make([]Paths, len(w.columns))}, int64(0)
	for i := range w.columns {
		c := &w.columns[i]
		u.chunks, encoded, c.chunk = append(u.chunks, c.chunk), encoded+c.chunk.Size, nil
	}
	slices.SortStableFunc(w.order, func(a, b int) int { return cmp.Compare(u.chunks[b].Size, u.chunks[a].Size) })
	w.files.consumed, w.files.remaining = w.files.consumed+w.size, w.files.remaining-w.size
	if err := w.files.write(ctx, u); err != nil {
		return err
	}
	w.job.progress(scale(w.job.bytes/2, w.size, w.total))
	w.ratio = float64(encoded) / float64(w.size)
	w.startGroup()
	return nil
}

func (w *batchWriter) eachColumn(ctx context.Context, f func(i int, c *sortedColumn) error) error {
	var next atomic.Int64
	return parallel(ctx, min(w.job.Budget.Threads(), len(w.columns)), func(ctx context.Context) error {
		for n := next.Add(1); n <= int64(len(w.order)); n = next.Add(1) {
			i := w.order[n-1]
			if err := w.job.Budget.Compute(ctx, func() error { return f(i, &w.columns[i]) }); err != nil {
				return err
			}
		}
		return nil
	})
}
