package statistics

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/apache/datasketches-go/theta"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/scan"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// sketcherBytes is about the most that a sketcher takes, which is while its sketch is rebuilt.
const sketcherBytes = 256 << 10

// sketchColumns returns a sketch of each column. It reads as many columns at a time as memory allows.
func (s *Sketching) sketchColumns(ctx context.Context) ([]*theta.CompactSketch, error) {
	threads := min(budget.Workers(ctx), runtime.GOMAXPROCS(0))
	perColumn := int64(threads) * sketcherBytes
	granted, release, err := s.table.Budget.ReserveUpTo(ctx, perColumn, perColumn*int64(len(s.columns)))
	if err != nil {
		return nil, err
	}
	defer release()

	// A scan runs fewer threads if their buffers do not fit, but those of one thread must.
	readable := s.table.Budget.Spare() / scan.ColumnBytes(s.rows/int64(max(s.Files, 1)))
	atOnce := int(max(min(granted/perColumn, readable), 1))
	passes := slices.Collect(slices.Chunk(s.columns, atOnce))
	meter := newRowMeter(ctx, s.rows*int64(len(passes)))

	var sketches []*theta.CompactSketch
	for _, columns := range passes {
		byThread, err := s.read(ctx, columns, threads, meter)
		if err != nil {
			return nil, err
		}
		for i, c := range columns {
			var parts []theta.Sketch
			if earlier := s.earlier[c.field.ID]; earlier != nil {
				parts = append(parts, earlier)
			}
			for _, sketchers := range byThread {
				parts = append(parts, sketchers[i].sketch)
			}
			merged, err := merge(parts)
			if err != nil {
				return nil, err
			}
			sketches = append(sketches, merged)
		}
	}
	return sketches, nil
}

// read scans some columns, and returns each thread's sketcher of each.
func (s *Sketching) read(ctx context.Context, columns []column, threads int, meter *rowMeter) ([][]*sketcher, error) {
	request := scan.Request{Threads: threads}
	vectors := make([]int, len(columns)) // where in a batch each column is
	for i, c := range columns {
		if !slices.Contains(request.Fields, c.topLevel) {
			request.Fields = append(request.Fields, c.topLevel)
		}
		vectors[i] = slices.Index(request.Fields, c.topLevel)
	}

	var byThread [][]*sketcher
	newFunc := func() scan.Func[struct{}] {
		var sketchers []*sketcher
		for _, c := range columns {
			sketchers = append(sketchers, newSketcher(c))
		}
		byThread = append(byThread, sketchers)
		return func(_ *snapshot.File, b *kernel.Batch, _ scan.Emit[struct{}]) error {
			for i, sketcher := range sketchers {
				if err := sketcher.addRows(b.Vectors[vectors[i]], b.Live); err != nil {
					return err
				}
			}
			meter.add(len(b.Live))
			return nil
		}
	}

	// The reading of manifests is not to be shown as progress.
	for _, err := range scan.Run(progress.With(ctx, nil), s.table, request, newFunc) {
		if err != nil {
			return nil, err
		}
	}
	return byThread, nil
}

// merge returns the sketch of all that some sketches have been given. It depends only on
// those values, and not on how they were divided.
func merge(sketches []theta.Sketch) (*theta.CompactSketch, error) {
	union, err := theta.NewUnion()
	if err != nil {
		return nil, err
	}
	for _, sketch := range sketches {
		if err := union.Update(sketch); err != nil {
			return nil, err
		}
	}
	return union.OrderedResult()
}

// A rowMeter reports the rows that several threads have read, in whole percents.
type rowMeter struct {
	total   int64
	done    atomic.Int64
	advance func()
}

func newRowMeter(ctx context.Context, rows int64) *rowMeter {
	return &rowMeter{total: max(rows, 1), advance: progress.Start(ctx, progress.Any, 100)}
}

func (m *rowMeter) add(rows int) {
	after := m.done.Add(int64(rows))
	before := after - int64(rows)
	for range 100*after/m.total - 100*before/m.total {
		m.advance()
	}
}
