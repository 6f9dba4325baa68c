// Package prefetch runs numbered tasks in parallel, and hands their results to one reader in order.
//
// A scan uses it to decode the next files while the client takes the rows of this one. Tasks get
// only a bounded distance ahead of the reader, and start only if there is memory for them. Under
// [Pausable], a reader that stays away loses even that.
package prefetch

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
)

const (
	// A task pauses when this many bytes, or this many results, of its output are unread.
	maxBytes   = 4 << 20
	maxResults = 256
	// tasksPerThread lets a thread go on while the reader finishes its last task.
	tasksPerThread = 2
)

// Tasks are numbered from 0, and yield results of type T.
type Tasks[T any] struct {
	Count   int
	Threads int
	// NewWorker is called on the reader's goroutine, at most Threads times.
	NewWorker func() Worker[T]

	// Memory is claimed for each task, by the estimate of Need, until its results have been read.
	Memory *budget.Buffers
	Need   func(task int) Need
}

// A Need estimates the memory of a task, in bytes.
type Need struct {
	Buffers int64 // what it works with
	Results int64 // all that it emits
}

// A Worker runs one task at a time, and gets its tasks in rising order.
type Worker[T any] func(ctx context.Context, task int, out *Output[T]) error

type sized[T any] struct {
	result T
	size   int64
}

// An Output carries the results of one task to the reader.
type Output[T any] struct {
	task    int
	results chan sized[T]
	room    *semaphore.Weighted // limits the unread bytes
	unread  atomic.Int64        // counts them
	err     error               // set before results is closed

	claim    *budget.Claim
	expected int64 // the part of the claim that is for unread results
}

// Emit passes on a result of so many bytes. The task must stop if it fails.
func (out *Output[T]) Emit(ctx context.Context, result T, size int) error {
	// A result that is larger than all the room counts as just filling it.
	r := sized[T]{result: result, size: int64(size)}
	if err := out.room.Acquire(ctx, min(r.size, maxBytes)); err != nil {
		return err
	}
	out.unread.Add(r.size)
	select {
	case out.results <- r:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Hold says how many bytes the task's buffers really take now.
func (out *Output[T]) Hold(buffers int64) {
	out.claim.Set(buffers + max(out.expected, out.unread.Load()))
}

// Run yields the results of the tasks in order, up to the first error.
// However the iteration ends, all workers have stopped by then.
func Run[T any](ctx context.Context, tasks Tasks[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		r := &run[T]{Tasks: tasks, pending: make(chan *Output[T], min(tasks.Count, tasksPerThread*tasks.Threads))}
		defer r.close()
		defer cancel()
		for range min(tasks.Count, tasks.Threads) {
			work := tasks.NewWorker()
			r.workers.Go(func() { runTasks(ctx, work, r.pending) })
		}

		if err := r.read(ctx, yield); err != nil {
			var none T
			yield(none, err)
		}
	}
}

// A run is the reader's side of Run.
type run[T any] struct {
	Tasks[T]
	workers sync.WaitGroup
	pending chan *Output[T]
	// window has the tasks that have been handed out and not yet read. It is no longer
	// than pending, so a send never blocks.
	window []*Output[T]
	next   int // the task to hand out next
}

// read yields the results, until they end, or a task fails, or the reader has had enough.
func (r *run[T]) read(ctx context.Context, yield func(T, error) bool) error {
	for r.next < r.Count || len(r.window) > 0 {
		// This is the only wait for memory. The run holds none then, so it cannot deadlock.
		if len(r.window) == 0 {
			need := r.nextNeed()
			claim, err := r.Memory.Claim(ctx, need.Buffers+need.Results)
			if err != nil {
				return err
			}
			r.handOut(claim, need)
		}
		r.fillWindow()

		out := r.window[0]
		for result := range out.results {
			out.unread.Add(-result.size)
			out.room.Release(min(result.size, maxBytes))
			r.fillWindow()
			if !yield(result.result, nil) {
				return nil
			}
		}
		if out.err != nil {
			return out.err
		}
		out.claim.Release()
		r.window[0] = nil
		r.window = r.window[1:]
	}
	return nil
}

// nextNeed returns what the next task holds at any one time.
func (r *run[T]) nextNeed() Need {
	need := r.Need(r.next)
	need.Results = min(need.Results, maxBytes)
	return need
}

// fillWindow hands out further tasks, as far as there is memory to spare.
func (r *run[T]) fillWindow() {
	for r.next < r.Count && len(r.window) < cap(r.pending) {
		need := r.nextNeed()
		claim := r.Memory.TryClaim(need.Buffers + need.Results)
		if claim == nil {
			return
		}
		r.handOut(claim, need)
	}
}

func (r *run[T]) handOut(claim *budget.Claim, need Need) {
	out := &Output[T]{
		task:     r.next,
		results:  make(chan sized[T], maxResults),
		room:     semaphore.NewWeighted(maxBytes),
		claim:    claim,
		expected: need.Results,
	}
	r.window = append(r.window, out)
	r.pending <- out
	r.next++
}

// close waits for the workers, whose context must have ended, and releases the memory.
func (r *run[T]) close() {
	close(r.pending)
	r.workers.Wait()
	for _, out := range r.window {
		out.claim.Release()
	}
}

// runTasks has one worker run pending tasks. It stops at a failure, because the worker's state
// may then be broken. The reader stops at that task too, so it never waits for a later one.
func runTasks[T any](ctx context.Context, work Worker[T], pending <-chan *Output[T]) {
	for out := range pending {
		out.err = out.run(ctx, work)
		out.claim.Set(out.unread.Load())
		close(out.results)
		if out.err != nil {
			return
		}
	}
}

func (out *Output[T]) run(ctx context.Context, work Worker[T]) (err error) {
	defer fault.Recover(&err)
	if err := ctx.Err(); err != nil {
		return err
	}
	return work(ctx, out.task, out)
}
