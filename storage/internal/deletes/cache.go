package deletes

import (
	"sync"

	"github.com/sinter/sinter/internal/fault"
)

// A cache computes each value once, and forgets the oldest values when their
// sizes pass a limit. The newest stays, however large.
type cache struct {
	mu      sync.Mutex
	limit   int64
	size    int64
	entries map[any]*cacheEntry
	order   []any
}

type cacheEntry struct {
	mu    sync.Mutex
	value any
	size  int64
}

func newCache(limit int64) *cache {
	return &cache{limit: limit, entries: map[any]*cacheEntry{}}
}

// cached returns the value for key. Errors are not kept, since they may come
// from one caller's context.
func cached[T any](c *cache, key any, compute func() (T, int64, error)) (v T, err error) {
	defer fault.Recover(&err)
	e := c.entry(key)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.value != nil {
		return e.value.(T), nil
	}
	if v, e.size, err = compute(); err == nil {
		e.value = v
		c.admit(key, e.size)
	}
	return v, err
}

func (c *cache) entry(key any) *cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == nil {
		c.entries[key] = &cacheEntry{}
	}
	return c.entries[key]
}

func (c *cache) admit(key any, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size += size
	for ; c.size > c.limit && len(c.order) > 0; c.order = c.order[1:] {
		c.size -= c.entries[c.order[0]].size
		delete(c.entries, c.order[0])
	}
	c.order = append(c.order, key)
}
