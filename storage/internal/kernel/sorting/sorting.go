// Package sorting puts decoded columns in order, within a limit on memory.
//
// Each of several goroutines feeds it blocks of rows, and sorts the keys of those
// into runs. Runs that do not fit in memory are spilled. Merging the runs gives
// batches that only refer to rows, so that each column can be gathered apart.
package sorting

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// fanIn is the most spilled runs that are merged at once.
const fanIn = 256

// A Sorter sorts the rows that its feeds are given. It must be closed.
type Sorter struct {
	types []column.Type // of a block's vectors
	keyer Keyer
	// runBytes limits the rows that a feed holds, and blockBytes a spilled block.
	runBytes, blockBytes int64
	spill                *Spill

	mu            sync.Mutex
	held, spilled []*run
	size          int64
}

// New returns a sorter that holds about memory bytes: two thirds for the rows of
// its feeds, and the rest for a block of each spilled run that is being merged.
func New(types []column.Type, keyer Keyer, memory int64, feeds int) *Sorter {
	const minBlock, maxBlock = 2 << 10, 1 << 20
	return &Sorter{
		types: append(slices.Clip(types), keyType), keyer: keyer, spill: new(Spill),
		runBytes: memory / 3 * 2 / int64(feeds), blockBytes: min(max(memory/3/fanIn, minBlock), maxBlock),
	}
}

// Close frees the spilled runs.
func (s *Sorter) Close() { s.spill.Close() }

// Size returns the sum of the sizes of the rows that closed feeds were given.
func (s *Sorter) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// A Feed takes rows from one goroutine.
type Feed struct {
	sorter     *Sorter
	blocks     []block
	held, size int64

	keys  column.Vector
	key   []byte
	sizes []uint32
}

// Feed returns a new feed, which must be closed before Merge.
func (s *Sorter) Feed() *Feed { return &Feed{sorter: s} }

// Add copies the rows of indexed columns. Each row has an origin, a number that
// no other has, by which rows of equal keys are ordered.
func (f *Feed) Add(ctx context.Context, columns []column.Vector, origins []uint64) (err error) {
	f.sizes = append(f.sizes[:0], make([]uint32, len(origins))...)
	for i := range columns {
		columns[i].AddSizes(f.sizes)
	}
	f.keys.Reset(keyType)
	for row, origin := range origins {
		if f.key, err = f.sorter.keyer.AppendKey(f.key[:0], columns, row); err != nil {
			return err
		}
		size := f.sizes[row] + uint32(len(f.key))
		f.key = appendTrailer(f.key, origin, size)
		f.keys.AppendValue(f.key)
		f.size += int64(size)
	}
	b := unpack(f.sorter.types, block(append(slices.Clip(columns), f.keys)).pack(nil))
	f.blocks = append(f.blocks, b)
	if f.held += b.size() + int64(len(origins))*entryBytes; f.held < f.sorter.runBytes {
		return nil
	}
	return f.sorter.spillRuns(ctx, f.sorter.spill, []*run{f.sort()})
}

func (f *Feed) sort() *run {
	r := &run{blocks: f.blocks, entries: sortRows(f.blocks)}
	f.blocks, f.held = nil, 0
	return r
}

// Close sorts the feed's last rows, which stay in memory.
func (f *Feed) Close() {
	r, s := f.sort(), f.sorter
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held, s.size = append(s.held, r), s.size+f.size
}

// spillRuns merges runs into a new spilled one.
func (s *Sorter) spillRuns(ctx context.Context, to *Spill, runs []*run) error {
	m, err := newMerge(runs)
	if err != nil {
		return err
	}
	var (
		merged   = &run{spill: to, types: s.types}
		gathered = make(block, len(s.types))
		batch    Batch
		data     []byte
	)
	for ctx.Err() == nil && m.More() {
		if err := m.Next(&batch, s.blockBytes); err != nil {
			return err
		}
		for i := range gathered {
			batch.Gather(&gathered[i], i, 0, len(batch.Sizes))
		}
		data = gathered.pack(data[:0])
		extent, err := to.Write(data)
		if err != nil {
			return err
		}
		merged.extents = append(merged.extents, extent)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spilled = append(s.spilled, merged)
	return ctx.Err()
}

// Merge returns all rows in order. It may be called once.
func (s *Sorter) Merge(ctx context.Context, b *budget.Budget) (*Merge, error) {
	for len(s.spilled) > fanIn {
		if err := s.reduce(ctx, b); err != nil {
			return nil, err
		}
	}
	runs := slices.Concat(s.held, s.spilled)
	s.held, s.spilled = nil, nil
	return newMerge(runs)
}

// reduce merges the spilled runs into fewer, in a new file. Its goroutines share
// the memory of one full merge.
func (s *Sorter) reduce(ctx context.Context, b *budget.Budget) error {
	const maxWorkers = 8
	workers := min(b.Threads(), maxWorkers)
	runs, old := s.spilled, s.spill
	defer old.Close()
	s.spilled, s.spill = nil, new(Spill)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(workers)
	for some := range slices.Chunk(runs, fanIn/workers) {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			return b.Compute(ctx, func() error { return s.spillRuns(ctx, s.spill, some) })
		})
	}
	return g.Wait()
}
