// Package prefetch runs tasks ahead of the reader of their results.
package prefetch

import (
	"context"
	"iter"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/sinter/sinter/internal/fault"
)

const (
	// A task pauses when this much of its output is unread.
	maxBytes, maxResults = 4 << 20, 256
	// tasksPerThread lets a thread go on while the reader finishes its last task.
	tasksPerThread = 2
)

// A Worker runs one task at a time, in rising order. It passes each result to
// emit with its size in bytes, and stops when emit fails.
type Worker[T any] func(ctx context.Context, task int, emit func(result T, size int) error) error

type sized[T any] struct {
	result T
	size   int64
}

// An output is the results of one task.
type output[T any] struct {
	task    int
	results chan sized[T]
	room    *semaphore.Weighted
	err     error // set before results is closed
}

// Run yields the results of the tasks [0, n) in order, up to the first error.
// It calls newWorker on the reader's goroutine, at most threads times. When the
// iteration ends, for whatever reason, so have the workers.
func Run[T any](ctx context.Context, n, threads int, newWorker func() Worker[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		pending := make(chan *output[T], min(n, tasksPerThread*threads))
		var workers sync.WaitGroup
		defer workers.Wait()
		defer close(pending)
		defer cancel()
		for range min(n, threads) {
			work := newWorker()
			workers.Go(func() {
				for out := range pending {
					// A worker's state may be broken after a failure, which ends the reading before any later task.
					out.err = out.run(ctx, work)
					close(out.results)
					if out.err != nil {
						return
					}
				}
			})
		}
		var window []*output[T]
		for next := 0; next < n || len(window) > 0; window = window[1:] {
			for ; next < n && len(window) < cap(pending); next++ {
				out := &output[T]{task: next, results: make(chan sized[T], maxResults), room: semaphore.NewWeighted(maxBytes)}
				window = append(window, out)
				pending <- out
			}
			if !window[0].drain(yield) {
				return
			}
		}
	}
}

func (out *output[T]) run(ctx context.Context, work Worker[T]) (err error) {
	defer fault.Recover(&err)
	if err := ctx.Err(); err != nil {
		return err
	}
	return work(ctx, out.task, func(result T, size int) error {
		r := sized[T]{result, min(int64(size), maxBytes)}
		if err := out.room.Acquire(ctx, r.size); err != nil {
			return err
		}
		select {
		case out.results <- r:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// drain reports whether the reader goes on to the next task.
func (out *output[T]) drain(yield func(T, error) bool) bool {
	for r := range out.results {
		out.room.Release(r.size)
		if !yield(r.result, nil) {
			return false
		}
	}
	if out.err != nil {
		var none T
		yield(none, out.err)
	}
	return out.err == nil
}
