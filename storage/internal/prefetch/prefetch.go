// Package prefetch runs numbered tasks in parallel, and hands their results to one reader in order.
//
// A scan uses it to decode the next files while the client takes the rows of this one. Tasks get
// only a bounded distance ahead of the reader, so a slow reader does not fill the memory.
package prefetch

import (
	"context"
	"iter"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/sinter/sinter/internal/fault"
)

const (
	// A task pauses when this many bytes, or this many results, of its output are unread.
	maxBytes   = 4 << 20
	maxResults = 256
	// tasksPerThread lets a thread go on while the reader finishes its last task.
	tasksPerThread = 2
)

// A Worker runs one task at a time, and gets its tasks in rising order. It passes each result
// to emit with its size in bytes, and must stop when emit fails.
type Worker[T any] func(ctx context.Context, task int, emit func(result T, size int) error) error

type sized[T any] struct {
	result T
	size   int64
}

// An output carries the results of one task to the reader.
type output[T any] struct {
	task    int
	results chan sized[T]
	room    *semaphore.Weighted // limits the unread bytes
	err     error               // set before results is closed
}

func newOutput[T any](task int) *output[T] {
	return &output[T]{
		task:    task,
		results: make(chan sized[T], maxResults),
		room:    semaphore.NewWeighted(maxBytes),
	}
}

// Run yields the results of the tasks [0, n) in order, up to the first error.
// It calls newWorker on the reader's goroutine, at most threads times.
// However the iteration ends, all workers have stopped by then.
func Run[T any](ctx context.Context, n, threads int, newWorker func() Worker[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		pending := make(chan *output[T], min(n, tasksPerThread*threads))
		var workers sync.WaitGroup
		defer func() {
			cancel()
			close(pending)
			workers.Wait()
		}()
		for range min(n, threads) {
			work := newWorker()
			workers.Go(func() { runTasks(ctx, work, pending) })
		}

		// The window is the tasks that have been handed out and not yet read. It is no longer
		// than pending, so a send never blocks.
		var window []*output[T]
		next := 0
		for next < n || len(window) > 0 {
			for next < n && len(window) < cap(pending) {
				out := newOutput[T](next)
				window = append(window, out)
				pending <- out
				next++
			}
			if !window[0].drain(yield) {
				return
			}
			window = window[1:]
		}
	}
}

// runTasks has one worker run pending tasks. It stops at a failure, because the worker's state
// may then be broken. The reader stops at that task too, so it never waits for a later one.
func runTasks[T any](ctx context.Context, work Worker[T], pending <-chan *output[T]) {
	for out := range pending {
		out.err = out.run(ctx, work)
		close(out.results)
		if out.err != nil {
			return
		}
	}
}

func (out *output[T]) run(ctx context.Context, work Worker[T]) (err error) {
	defer fault.Recover(&err)
	if err := ctx.Err(); err != nil {
		return err
	}
	return work(ctx, out.task, func(result T, size int) error {
		// A result that is larger than all the room counts as just filling it.
		r := sized[T]{result: result, size: min(int64(size), maxBytes)}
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

// drain yields the task's results and then its error, if any. It reports whether the reader
// goes on to the next task.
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
		return false
	}
	return true
}
