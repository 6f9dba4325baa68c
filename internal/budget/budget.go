// Package budget shares a process's memory and cores among its running jobs.
package budget

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// A Budget admits work while the bytes and threads that it claims are free.
type Budget struct {
	bytes   int64
	threads int
	memory  *semaphore.Weighted
	cpu     *semaphore.Weighted
}

// New returns a budget of the given bytes of memory and busy threads.
func New(bytes int64, threads int) *Budget {
	return &Budget{
		bytes:   bytes,
		threads: threads,
		memory:  semaphore.NewWeighted(bytes),
		cpu:     semaphore.NewWeighted(int64(threads)),
	}
}

// Bytes returns the size of the whole memory budget.
func (b *Budget) Bytes() int64 { return b.bytes }

// Threads returns how many goroutines may compute at once.
func (b *Budget) Threads() int { return b.threads }

// Reserve waits until n bytes are free. A claim above the whole budget takes
// all of it, and so runs alone. Holding one reservation while waiting for
// another can deadlock.
func (b *Budget) Reserve(ctx context.Context, n int64) (release func(), err error) {
	n = min(n, b.bytes)
	if err := b.memory.Acquire(ctx, n); err != nil {
		return nil, err
	}
	return func() { b.memory.Release(n) }, nil
}

// Compute runs f once a thread is free. f must not wait on the budget.
func (b *Budget) Compute(ctx context.Context, f func() error) error {
	if err := b.cpu.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.cpu.Release(1)
	return f()
}
