package budget

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Ahead lends n bytes for reading ahead of need, or returns nil. It never waits.
// The bytes come out of the cache's, of which it leaves half.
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
		c.lent = c.lent - n
		c.size = c.size - n
	}
}

// Tasks that have stepped aside read asideBytes between them, and each counts for leastAside or more.
const asideBytes, leastAside = 8 << 20, 128 << 10

// A Crew lets Workers tasks run at once, and more while some only wait on a network.
type Crew struct{ turns, aside *semaphore.Weighted }

// NewCrew returns a crew with no task.
func NewCrew(ctx context.Context) *Crew {
	return &Crew{turns: semaphore.NewWeighted(int64(Workers(ctx))), aside: semaphore.NewWeighted(asideBytes)}
}

type taskKey struct{}

type task struct {
	crew  *Crew
	aside atomic.Int64 // the bytes that it holds in place of a turn
}

// Join waits for a turn. It returns the context of a task, which must leave when it ends.
func (c *Crew) Join(ctx context.Context) (_ context.Context, leave func(), _ error) {
	if err := c.turns.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	t := &task{crew: c}
	return context.WithValue(ctx, taskKey{}, t), func() {
		if n := t.aside.Swap(-1); n > 0 {
			c.aside.Release(n)
		} else {
			c.turns.Release(1)
		}
	}, nil
}

// StepAside gives the turn of the task in ctx, if any, to the next. It is for a task whose
// whole work is to move about so many bytes across a network, and does nothing if they are too many.
func StepAside(ctx context.Context, bytes int64) {
	t, ok := ctx.Value(taskKey{}).(*task)
	bytes = max(bytes, leastAside)
	if !ok || !t.crew.aside.TryAcquire(bytes) {
		return
	}
	if t.aside.CompareAndSwap(0, bytes) {
		t.crew.turns.Release(1)
	} else {
		t.crew.aside.Release(bytes)
	}
}
