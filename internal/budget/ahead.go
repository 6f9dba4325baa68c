package budget

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Ahead lends n bytes for reading a file before it is needed, or returns nil. It never waits.
// The bytes are taken from the cache, which always keeps half of its own.
func (b *Budget) Ahead(n int64) (release func()) {
	c := &b.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lent+n > c.limit/2 {
		return nil
	}
	c.lent += n
	c.size += n
	c.trim(nil)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lent -= n
		c.size -= n
	}
}

const (
	// asideBytes is how much the tasks that have stepped aside may transfer between them.
	asideBytes = 8 << 20
	// minAsideBytes is the least that such a task counts for, which limits their number.
	minAsideBytes = 128 << 10
)

// A Limiter limits how many tasks run at once. It has as many turns as [Workers] says. A
// task that only waits on a network can give its turn up, and go on beside the others.
type Limiter struct {
	turns *semaphore.Weighted
	aside *semaphore.Weighted // in bytes
}

// NewLimiter returns a limiter with no task.
func NewLimiter(ctx context.Context) *Limiter {
	return &Limiter{
		turns: semaphore.NewWeighted(int64(Workers(ctx))),
		aside: semaphore.NewWeighted(asideBytes),
	}
}

type taskKey struct{}

type task struct {
	limiter *Limiter
	// aside is 0 while the task holds a turn, the bytes that it holds
	// once it has stepped aside, and -1 after it has left.
	aside atomic.Int64
}

// Join waits for a turn. It returns the context of a task, which must call leave when it ends.
func (l *Limiter) Join(ctx context.Context) (taskCtx context.Context, leave func(), err error) {
	if err := l.turns.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	t := &task{limiter: l}
	return context.WithValue(ctx, taskKey{}, t), t.leave, nil
}

func (t *task) leave() {
	if n := t.aside.Swap(-1); n > 0 {
		t.limiter.aside.Release(n)
	} else {
		t.limiter.turns.Release(1)
	}
}

// StepAside gives the turn of the task in ctx, if any, to the next. It is for a task whose whole
// work is to move about so many bytes across a network, and does nothing if they are too many.
func StepAside(ctx context.Context, bytes int64) {
	t, ok := ctx.Value(taskKey{}).(*task)
	if !ok {
		return
	}
	bytes = max(bytes, minAsideBytes)
	if !t.limiter.aside.TryAcquire(bytes) {
		return
	}

	if t.aside.CompareAndSwap(0, bytes) {
		t.limiter.turns.Release(1)
	} else {
		t.limiter.aside.Release(bytes) // The task has stepped aside already, or has left.
	}
}
