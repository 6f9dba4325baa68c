// Package budget shares a process's memory and cores among its running jobs.
//
// A process has one [Budget]. A job reserves memory from it before it starts, and takes
// one of its threads for each stretch of computing. Beside that, a [Limiter] limits the
// goroutines of one task that mostly waits, and a [Pace] limits a job's bytes per second.
package budget

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// A Budget admits work while the bytes and threads that it claims are free.
//
// Three quarters of its memory are for Reserve, an eighth for Borrow, and an
// eighth for Cached. Queries need the last two, and must not wait for a job to end.
// For that reason their [Buffers], which are a further quarter, are not taken from the jobs' part.
type Budget struct {
	bytes   int64
	threads int
	memory  *semaphore.Weighted // in bytes, for Reserve
	spare   *semaphore.Weighted // held by the one caller of Borrow
	cpu     *semaphore.Weighted // in threads, for Compute
	cache   cache
	buffers *Buffers

	// admission is held by the one caller who is next to get memory. Its claim is cut to what
	// the lists leave, which cannot shrink while it waits.
	admission *semaphore.Weighted
	// planning and rewriting are in bytes of lists, and listed is how many of those are taken from memory.
	planning, rewriting *semaphore.Weighted
	listed              atomic.Int64
}

// New returns a budget of the given bytes of memory and busy threads.
func New(bytes int64, threads int) *Budget {
	b := &Budget{
		bytes:   bytes,
		threads: threads,
		spare:   semaphore.NewWeighted(1),
		cpu:     semaphore.NewWeighted(int64(threads)),
		buffers: NewBuffers(bytes / 4),
	}
	b.memory = semaphore.NewWeighted(b.Reservable())
	b.admission = semaphore.NewWeighted(1)
	b.planning = semaphore.NewWeighted(b.ListBytes())
	b.rewriting = semaphore.NewWeighted(b.ListBytes())
	b.cache.limit = b.Spare()
	b.cache.entries = map[any]*cacheEntry{}
	return b
}

// Bytes returns the size of the whole memory budget.
func (b *Budget) Bytes() int64 { return b.bytes }

// Reservable returns the bytes that all reservations together may hold now.
func (b *Budget) Reservable() int64 { return b.bytes - 2*b.Spare() - b.listed.Load() }

// Spare returns the bytes that Borrow lends. Cached keeps as many.
func (b *Budget) Spare() int64 { return b.bytes / 8 }

// Buffers returns the memory for scans.
func (b *Budget) Buffers() *Buffers { return b.buffers }

// Threads returns how many goroutines may compute at once.
func (b *Budget) Threads() int { return b.threads }

// Reserve waits until n bytes are free. A claim above what is reservable takes
// all of that, and so runs alone. Holding one reservation while waiting for
// another can deadlock.
func (b *Budget) Reserve(ctx context.Context, n int64) (release func(), err error) {
	_, release, err = b.ReserveUpTo(ctx, n, n)
	return release, err
}

// ReserveUpTo waits until least bytes are free, as Reserve does. It then adds about
// as much as is free without waiting, up to most in all.
func (b *Budget) ReserveUpTo(ctx context.Context, least, most int64) (granted int64, release func(), err error) {
	err = hold(ctx, b.admission, func() error {
		granted = min(least, b.Reservable())
		return b.memory.Acquire(ctx, granted)
	})
	if err != nil {
		return 0, nil, err
	}
	most = min(most, b.Reservable())
	for step := most - granted; step > 0; step = min(step/2, most-granted) {
		if b.memory.TryAcquire(step) {
			granted += step
		}
	}
	return granted, func() { b.memory.Release(granted) }, nil
}

// Borrow runs f once the spare bytes are free. Unlike Reserve, it may be called
// inside Compute. f must not wait on the budget.
func (b *Budget) Borrow(ctx context.Context, f func() error) error {
	return hold(ctx, b.spare, f)
}

// Compute runs f once a thread is free. f must not Reserve or Compute.
func (b *Budget) Compute(ctx context.Context, f func() error) error {
	return hold(ctx, b.cpu, f)
}

// hold runs f while it holds one unit of s.
func hold(ctx context.Context, s *semaphore.Weighted, f func() error) error {
	if err := s.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.Release(1)
	return f()
}

type threadsKey struct{}

// WithThreads returns the context of a job that may use so many cores.
func WithThreads(ctx context.Context, threads int) context.Context {
	return context.WithValue(ctx, threadsKey{}, threads)
}

// Workers returns how many goroutines should share work that is partly waiting,
// such as reading manifests: two for each core, unless ctx allows fewer cores.
func Workers(ctx context.Context) int {
	cores := runtime.GOMAXPROCS(0)
	if threads, ok := ctx.Value(threadsKey{}).(int); ok && threads < cores {
		return threads
	}
	return 2 * cores
}
