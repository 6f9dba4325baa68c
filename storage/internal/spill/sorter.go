package spill

import (
	"container/heap"
	"context"
	"slices"
	"sync"

	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// mergedRuns is how many sorted runs are merged at a time. Each has a block in memory.
const mergedRuns = heldItems / blockItems

// A Sorter puts items in order. Of the items that compare as equal, it keeps one.
type Sorter[T any] struct {
	compare func(a, b *T) int

	mu   sync.Mutex
	held []T
	file *sorting.Spill // has all the runs
	runs []*List[T]     // each is sorted, and holds nothing in memory
}

// NewSorter returns a sorter without items. compare is as for slices.SortFunc.
func NewSorter[T any](compare func(a, b *T) int) *Sorter[T] {
	return &Sorter[T]{compare: compare, file: new(sorting.Spill)}
}

// Add adds an item. It is safe for concurrent use. After an error the sorter must not be used.
func (s *Sorter[T]) Add(item T) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, item)
	if len(s.held) < heldItems {
		return nil
	}
	return s.writeRun()
}

// writeRun moves the held items to the file.
func (s *Sorter[T]) writeRun() error {
	run := s.sortHeld()
	run.file = s.file
	if err := run.flush(); err != nil {
		return err
	}
	s.runs = append(s.runs, run)
	s.held = s.held[:0]
	return nil
}

// sortHeld returns the held items in order. It sorts pointers, which are cheaper to move than the items.
func (s *Sorter[T]) sortHeld() *List[T] {
	order := make([]*T, len(s.held))
	for i := range s.held {
		order[i] = &s.held[i]
	}
	slices.SortFunc(order, s.compare)
	order = slices.CompactFunc(order, func(a, b *T) bool { return s.compare(a, b) == 0 })

	items := make([]T, len(order))
	for i, item := range order {
		items[i] = *item
	}
	return &List[T]{held: items, length: len(items)}
}

// Sorted returns the items in order. It closes the sorter.
func (s *Sorter[T]) Sorted(ctx context.Context) (*List[T], error) {
	defer s.Close()
	last := s.sortHeld()
	s.held = nil
	if len(s.runs) == 0 {
		return last, nil
	}

	runs := slices.Concat(s.runs, []*List[T]{last})
	for len(runs) > mergedRuns {
		// Merging no more runs than it takes to get down to the limit saves writing the others twice.
		count := min(mergedRuns, len(runs)-mergedRuns+1)
		merged := &List[T]{file: s.file}
		if err := s.merge(ctx, runs[:count], merged); err != nil {
			return nil, err
		}
		if err := merged.flush(); err != nil {
			return nil, err
		}
		runs = append(runs[count:], merged)
	}

	sorted := new(List[T])
	if err := s.merge(ctx, runs, sorted); err != nil {
		sorted.Close()
		return nil, err
	}
	return sorted, nil
}

// Close frees the sorter's disk space at once. It may be called again.
func (s *Sorter[T]) Close() { s.file.Close() }

// merge adds the items of sorted runs to a list, in order.
func (s *Sorter[T]) merge(ctx context.Context, runs []*List[T], to *List[T]) error {
	heads := &runHeap[T]{compare: s.compare}
	for _, run := range runs {
		cursor := run.Cursor()
		first, ok, err := cursor.Next(ctx)
		if err != nil {
			return err
		}
		if ok {
			heap.Push(heads, &runHead[T]{item: first, rest: cursor})
		}
	}

	var previous T
	for heads.Len() > 0 {
		least := heads.runs[0]
		if to.Len() == 0 || s.compare(&previous, &least.item) != 0 {
			if err := to.Add(least.item); err != nil {
				return err
			}
			previous = least.item
		}

		next, ok, err := least.rest.Next(ctx)
		if err != nil {
			return err
		}
		if !ok {
			heap.Pop(heads)
			continue
		}
		least.item = next
		heap.Fix(heads, 0)
	}
	return nil
}

// A runHead is the first item of a run that has not been merged yet.
type runHead[T any] struct {
	item T
	rest *Cursor[T]
}

// A runHeap implements heap.Interface, with the least head on top.
type runHeap[T any] struct {
	compare func(a, b *T) int
	runs    []*runHead[T]
}

func (h *runHeap[T]) Len() int           { return len(h.runs) }
func (h *runHeap[T]) Less(i, j int) bool { return h.compare(&h.runs[i].item, &h.runs[j].item) < 0 }
func (h *runHeap[T]) Swap(i, j int)      { h.runs[i], h.runs[j] = h.runs[j], h.runs[i] }
func (h *runHeap[T]) Push(run any)       { h.runs = append(h.runs, run.(*runHead[T])) }

func (h *runHeap[T]) Pop() any {
	last := h.runs[len(h.runs)-1]
	h.runs = h.runs[:len(h.runs)-1]
	return last
}
