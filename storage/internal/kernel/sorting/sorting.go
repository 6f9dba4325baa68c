// Package sorting puts decoded columns in order, within a limit on memory.
//
// Each of several goroutines feeds it blocks of rows, which it sorts into runs
// small enough for the processor's cache. If the runs do not fit in memory, they
// are all spilled. Merging them gives batches that only refer to rows, so that
// each column can be gathered apart, reading every run from front to back.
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

// cachedBytes is the size of a run whose columns each fit in the cache.
const cachedBytes = 24 << 20

// A Sorter sorts the rows that its feeds are given. It must be closed.
type Sorter struct {
	types []column.Type
	books []*column.Codebook
	keyer Keyer
	// memory is shared by a number of feeds. blockBytes is the size of a spilled block.
	memory, feeds, blockBytes int64
	spill                     *Spill

	mu            sync.Mutex
	held, spilled []run
	// size is that of all rows, and holding the memory of the runs that are held.
	size, holding int64
	overflowed    bool
}

// New returns a sorter that holds about memory bytes while it is fed.
func New(types []column.Type, keyer Keyer, memory int64, feeds int) *Sorter {
	// A block is small enough for fanIn to be merged, unless its columns would be tiny.
	const fanIn, columnBytes, maxBlock, maxBook = 512, 1 << 10, 256 << 10, 8 << 20
	columns := int64(len(types))
	s := &Sorter{
		types: types, keyer: keyer, memory: memory, feeds: int64(feeds), spill: new(Spill),
		blockBytes: max(min(memory/4/fanIn, maxBlock), columns*columnBytes),
	}
	for _, t := range types {
		s.books = append(s.books, column.NewCodebook(t, int(min(memory/16/columns, maxBook))))
	}
	return s
}

// Close frees the spilled runs.
func (s *Sorter) Close() { s.spill.Close() }

// Books returns those of the columns, which the vectors for a feed may use.
func (s *Sorter) Books() []*column.Codebook { return s.books }

// Size returns the sum of the sizes of the rows, the memory of those that are
// held, and whether they are spilled instead.
func (s *Sorter) Size() (size, held int64, spilled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size, s.holding, s.overflowed
}

// RunBytes returns the size that a feed's next rows should have. It grows with
// the number of spilled runs, which spares further passes over them.
func (s *Sorter) RunBytes() int64 {
	const most = 512 << 20
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.overflowed || len(s.held) > 0 {
		return s.heldRunBytes()
	}
	return min(cachedBytes*int64(1+len(s.spilled)/64), s.memory/3/s.feeds, most)
}

func (s *Sorter) heldRunBytes() int64 { return min(cachedBytes, s.memory/12/s.feeds) }

// A Feed takes rows from one goroutine.
type Feed struct {
	sorter   *Sorter
	keys     keys
	sizes    []uint32
	radix    radix
	gatherer column.Gatherer
}

// FeedBytes is what a feed needs for a row, beside a key of the row's own values.
const FeedBytes = 8 + 4 + trailerBytes + 3*8

// Feed returns a new feed.
func (s *Sorter) Feed() *Feed { return &Feed{sorter: s} }

// Add copies the rows of indexed columns, as a run. Each row has an origin, a
// number that no other has, by which rows of equal keys are ordered.
func (f *Feed) Add(ctx context.Context, columns []column.Vector, origins []uint64) error {
	s := f.sorter
	size, err := f.makeKeys(columns, origins)
	if err != nil {
		return err
	}
	r := f.arrange(&block{keys: f.keys, columns: columns}, f.radix.sort(&f.keys))
	for r, ok := s.add(r, size); ok; r, ok = s.evict(r) {
		if err := s.spillRuns(ctx, []run{r}); err != nil {
			return err
		}
	}
	return nil
}

func (f *Feed) makeKeys(columns []column.Vector, origins []uint64) (total int64, err error) {
	f.sizes = sized(f.sizes, len(origins))
	clear(f.sizes)
	var common uint32
	for i := range columns {
		common += columns[i].AddSizes(f.sizes)
	}
	k := &f.keys
	k.reset()
	for row, origin := range origins {
		before := len(k.data)
		if k.data, err = f.sorter.keyer.AppendKey(k.data, columns, row); err != nil {
			return 0, err
		}
		size := common + f.sizes[row] + uint32(len(k.data)-before)
		k.data = appendTrailer(k.data, origin, size)
		k.end()
		total += int64(size)
	}
	return total, nil
}

// arrange returns a copy of some rows, in an order. That pays even if it is spilled
// at once, since one column stays in the cache where the rows of a block would not.
func (f *Feed) arrange(from *block, order []column.Ref) run {
	b := &block{columns: make([]column.Vector, len(from.columns))}
	b.keys.data = make([]byte, 0, len(from.keys.data))
	b.keys.offsets = make([]uint32, 0, len(from.keys.offsets))
	b.keys.gather([]*block{from}, order)
	for i := range b.columns {
		f.gatherer.Reset(1, func(int) *column.Vector { return &from.columns[i] })
		f.gatherer.Gather(&b.columns[i], order)
		b.columns[i].Index()
	}
	return run{held: b, memory: b.memory()}
}

// add holds a run whose rows have a size, or else returns it to be spilled.
func (s *Sorter) add(r run, size int64) (_ run, spill bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size += size
	s.holding += r.memory
	s.overflowed = s.overflowed || s.holding > s.memory-s.memory/32-3*s.feeds*s.heldRunBytes()/2
	if !s.overflowed {
		s.held = append(s.held, r)
	}
	return r, s.overflowed
}

// evict returns another run to be spilled, once one has been.
func (s *Sorter) evict(done run) (_ run, spill bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding -= done.memory
	if len(s.held) == 0 {
		return run{}, false
	}
	r := s.held[0]
	s.held = slices.Delete(s.held, 0, 1)
	return r, true
}

// spillRuns merges runs into a new spilled one.
func (s *Sorter) spillRuns(ctx context.Context, runs []run) error {
	m, err := s.newMerge(runs)
	if err != nil {
		return err
	}
	w := blockWriter{spill: s.spill}
	merged := run{spill: s.spill}
	for ctx.Err() == nil && m.More() {
		if err := m.Next(&w.batch, func(rows, size int64) bool { return size+rows*trailerBytes >= s.blockBytes }); err != nil {
			return err
		}
		b, memory, err := w.write(len(s.types))
		if err != nil {
			return err
		}
		merged.spilled = append(merged.spilled, b)
		merged.memory = max(merged.memory, memory)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spilled = append(s.spilled, merged)
	return ctx.Err()
}

// Merge returns all rows in order. It may be called once, when the feeds are done.
// Spilled runs are first reduced, within memory, until a third of that reads them all.
func (s *Sorter) Merge(ctx context.Context, b *budget.Budget, memory int64) (*Merge, error) {
	for len(fitting(s.spilled, memory/3)) < len(s.spilled) {
		if err := s.reduce(ctx, b, memory); err != nil {
			return nil, err
		}
	}
	runs := slices.Concat(s.held, s.spilled)
	s.held = nil
	s.spilled = nil
	return s.newMerge(runs)
}

// fitting returns the first runs that can be read at once, and two in any case.
func fitting(runs []run, memory int64) []run {
	for i, r := range runs {
		memory -= r.memory
		if memory < 0 && i >= 2 {
			return runs[:i]
		}
	}
	return runs
}

// reduce merges the spilled runs into fewer, in a new file.
func (s *Sorter) reduce(ctx context.Context, b *budget.Budget, memory int64) error {
	const maxWorkers = 8
	workers := min(b.Threads(), maxWorkers)
	runs := s.spilled
	old := s.spill
	defer old.Close()
	s.spilled = nil
	s.spill = new(Spill)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(workers)
	// Even shares keep the threads busy to the end.
	most := max(len(runs)/(4*workers), 16)
	for len(runs) > 0 {
		some := fitting(runs[:min(len(runs), most)], memory/2/int64(workers))
		runs = runs[len(some):]
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			return b.Compute(ctx, func() error { return s.spillRuns(ctx, some) })
		})
	}
	return g.Wait()
}
