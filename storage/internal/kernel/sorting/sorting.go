// Package sorting puts the rows of decoded columns in order, within a limit on memory. It is an external merge sort.
//
// A [Keyer] gives each row a key, whose bytes compare as the rows should. [Terms] orders by one field after another,
// and [Sample.Curve] along a space-filling curve through all of them.
//
// Each of several goroutines gives blocks of rows to its own [Feed] of one [Sorter]. The feed sorts a block's keys,
// and copies its rows in that order. The copy is a run, and is small enough for a column of it to fit in the
// processor's cache. If the runs outgrow the memory, they are all written to a [Spill], which is a temporary file.
//
// A [Merge] then reads the keys of all runs, and yields one [Batch] of rows after another. A batch only refers to its
// rows, so each column can be gathered by another goroutine, which reads every run from front to back.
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

const (
	// cachedBytes is the size of a run whose columns each fit in the cache.
	cachedBytes = 24 << 20
	// maxRunBytes is the size to which runs may grow once they are being spilled.
	maxRunBytes = 512 << 20

	// The blocks of a spilled run are sized so that a quarter of the memory holds one of each of fanIn runs. But a
	// block has at most maxBlockBytes, unless that would leave less than minColumnBytes for each column.
	fanIn          = 512
	maxBlockBytes  = 256 << 10
	minColumnBytes = 1 << 10

	// maxBookBytes limits the codebook of a column.
	maxBookBytes = 8 << 20
)

// A Sorter sorts the rows that its feeds are given. It must be closed.
type Sorter struct {
	types      []column.Type
	books      []*column.Codebook
	keyer      Keyer
	memory     int64
	feeds      int64 // how many share the memory
	blockBytes int64 // the size of a spilled block
	spill      *Spill

	mu        sync.Mutex
	held      []run // the runs in memory
	spilled   []run
	size      int64 // the sum of the sizes of all rows
	heldBytes int64 // the memory of the runs that have not been spilled yet
	// overflowed says that the runs have outgrown the memory. From then on, all are spilled.
	overflowed bool
}

// New returns a sorter of columns of the given types. It holds about memory bytes while so many feeds fill it.
func New(types []column.Type, keyer Keyer, memory int64, feeds int) *Sorter {
	columns := int64(len(types))
	s := &Sorter{
		types:      types,
		keyer:      keyer,
		memory:     memory,
		feeds:      int64(feeds),
		blockBytes: max(min(memory/4/fanIn, maxBlockBytes), columns*minColumnBytes),
		spill:      new(Spill),
	}

	bookBytes := int(min(memory/16/columns, maxBookBytes))
	for _, t := range types {
		s.books = append(s.books, column.NewCodebook(t, bookBytes))
	}
	return s
}

// Close frees the spilled runs.
func (s *Sorter) Close() { s.spill.Close() }

// Books returns a codebook for each column, which the vectors that are given to a feed may use.
func (s *Sorter) Books() []*column.Codebook { return s.books }

// Size returns the sum of the sizes of all rows, the memory that the sorter holds for them, and whether they have
// been spilled.
func (s *Sorter) Size() (size, held int64, spilled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size, s.heldBytes, s.overflowed
}

// RunBytes returns the size that a feed's next block of rows should have. It grows with the number of spilled runs,
// because fewer runs need fewer passes to merge.
func (s *Sorter) RunBytes() int64 {
	const runsPerStep = 64
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.overflowed || len(s.held) > 0 {
		return s.heldRunBytes()
	}
	grown := cachedBytes * int64(1+len(s.spilled)/runsPerStep)
	return min(grown, s.memory/3/s.feeds, maxRunBytes)
}

// heldRunBytes returns the size of a run while the runs are kept in memory.
func (s *Sorter) heldRunBytes() int64 { return min(cachedBytes, s.memory/12/s.feeds) }

// A Feed takes rows from one goroutine.
type Feed struct {
	sorter   *Sorter
	keys     keys
	sizes    []uint32
	radix    radix
	gatherer column.Gatherer
}

// FeedBytes is the memory that feeding a row takes, beside its values and what they add to its key. That is its
// origin, its size, its key's trailer, and three words in the radix sort.
const FeedBytes = 8 + 4 + trailerBytes + 3*8

// Feed returns a new feed.
func (s *Sorter) Feed() *Feed { return &Feed{sorter: s} }

// Add sorts the rows of indexed columns, and copies them as a run. Each row has an origin, which is a number that no
// other row has. Rows with equal keys are ordered by their origins.
func (f *Feed) Add(ctx context.Context, columns []column.Vector, origins []uint64) error {
	size, err := f.makeKeys(columns, origins)
	if err != nil {
		return err
	}
	order := f.radix.sort(&f.keys)
	r := f.arrange(&block{keys: f.keys, columns: columns}, order)

	// Once the memory has overflowed, the feeds spill each new run, and also those that were held.
	s := f.sorter
	mustSpill := s.add(r, size)
	for mustSpill {
		if err := s.spillRuns(ctx, []run{r}); err != nil {
			return err
		}
		r, mustSpill = s.evict(r)
	}
	return nil
}

// makeKeys sets f.keys to the keys of the rows, and returns the sum of their sizes.
func (f *Feed) makeKeys(columns []column.Vector, origins []uint64) (total int64, err error) {
	f.sizes = resize(f.sizes, len(origins))
	clear(f.sizes)
	var common uint32
	for i := range columns {
		common += columns[i].AddSizes(f.sizes)
	}

	k := &f.keys
	k.reset()
	for row, origin := range origins {
		before := len(k.data)
		k.data, err = f.sorter.keyer.AppendKey(k.data, columns, row)
		if err != nil {
			return 0, err
		}
		size := common + f.sizes[row] + uint32(len(k.data)-before)
		k.data = appendTrailer(k.data, origin, size)
		k.end()
		total += int64(size)
	}
	return total, nil
}

// arrange returns a run that is a copy of a block's rows in an order. The copy pays even if the run is spilled at
// once: it takes one column at a time, which stays in the cache where whole rows would not.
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

// add takes a new run, whose rows have the given size. If it reports that the run must be spilled, the caller has
// to do that. Otherwise the sorter holds the run.
func (s *Sorter) add(r run, size int64) (mustSpill bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size += size
	s.heldBytes += r.memory

	// Each feed needs room for the next run, and for sorting it.
	reserved := s.memory/32 + 3*s.feeds*s.heldRunBytes()/2
	if s.heldBytes > s.memory-reserved {
		s.overflowed = true
	}
	if !s.overflowed {
		s.held = append(s.held, r)
	}
	return s.overflowed
}

// evict notes that a run has been spilled, and hands out a held run to spill next, if any is left.
func (s *Sorter) evict(done run) (run, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heldBytes -= done.memory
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
	blockIsFull := func(rows, size int64) bool {
		return size+rows*trailerBytes >= s.blockBytes
	}

	w := blockWriter{spill: s.spill}
	merged := run{spill: s.spill}
	for ctx.Err() == nil && m.More() {
		if err := m.Next(&w.batch, blockIsFull); err != nil {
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

// Merge returns a reader of all rows in order. It may be called once, when the feeds are done. If a third of memory
// cannot hold a block of every spilled run, it first merges those into fewer, for which it may use all of memory.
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

// fitting returns as many of the first runs as can be read at once within memory, but never fewer than two.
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
	const (
		maxWorkers      = 8
		mergesPerWorker = 4
		minFanIn        = 16
	)
	workers := min(b.Threads(), maxWorkers)

	runs := s.spilled
	old := s.spill
	defer old.Close()
	s.spilled = nil
	s.spill = new(Spill)

	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(workers)
	// Several merges of equal size for each worker keep them all busy to the end.
	maxRuns := max(len(runs)/(mergesPerWorker*workers), minFanIn)
	for len(runs) > 0 {
		some := fitting(runs[:min(len(runs), maxRuns)], memory/2/int64(workers))
		runs = runs[len(some):]
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			return b.Compute(ctx, func() error { return s.spillRuns(ctx, some) })
		})
	}
	return g.Wait()
}
