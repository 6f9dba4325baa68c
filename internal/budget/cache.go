package budget

import (
	"sync"

	"github.com/sinter/sinter/internal/fault"
)

// A cache forgets its oldest values when their sizes pass a limit. The newest
// stays, however large.
type cache struct {
	mu      sync.Mutex
	limit   int64
	size    int64
	lent    int64 // of size, by Ahead
	entries map[any]*cacheEntry
	order   []any
}

type cacheEntry struct {
	mu    sync.Mutex
	value any
	size  int64 // guarded by the cache's mutex
}

// Cached returns the value for key, which it computes unless the budget still has
// it. Errors are not kept, since they may come from one caller's context.
func Cached[T any](b *Budget, key any, compute func() (v T, size int64, err error)) (T, error) {
	e := b.cache.entry(key)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.value != nil {
		return e.value.(T), nil
	}
	v, size, err := func() (_ T, _ int64, err error) {
		defer fault.Recover(&err)
		return compute()
	}()
	if err == nil {
		e.value = v
		b.cache.resize(key, e, size)
	}
	return v, err
}

// entryBytes is about what an entry takes besides its value.
const entryBytes = 256

func (c *cache) entry(key any) *cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		e = &cacheEntry{size: entryBytes}
		c.entries[key], c.order, c.size = e, append(c.order, key), c.size+e.size
		c.trim(key)
	}
	return e
}

func (c *cache) resize(key any, e *cacheEntry, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == e {
		e.size += size
		c.size += size
		c.trim(key)
	}
}

func (c *cache) trim(keep any) {
	for c.size > c.limit && len(c.order) > 1 {
		oldest := c.order[0]
		c.order = c.order[1:]
		if oldest == keep {
			c.order = append(c.order, keep)
			continue
		}
		c.size -= c.entries[oldest].size
		delete(c.entries, oldest)
	}
}
