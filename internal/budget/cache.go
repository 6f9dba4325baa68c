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
	lent    int64 // the part of size that Ahead has lent
	entries map[any]*cacheEntry
	order   []any // the keys, oldest first
}

type cacheEntry struct {
	mu    sync.Mutex // held while the value is computed, so that only one caller does that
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

	v, size, err := computeSafely(compute)
	if err != nil {
		return v, err
	}
	e.value = v
	b.cache.grow(key, e, size)
	return v, nil
}

// computeSafely calls compute, and turns a panic into an error.
func computeSafely[T any](compute func() (T, int64, error)) (v T, size int64, err error) {
	defer fault.Recover(&err)
	return compute()
}

// entryBytes is about what an entry takes besides its value.
const entryBytes = 256

// entry returns the entry for key, and adds an empty one if there is none.
func (c *cache) entry(key any) *cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		e = &cacheEntry{size: entryBytes}
		c.entries[key] = e
		c.order = append(c.order, key)
		c.size += e.size
		c.trim(key)
	}
	return e
}

// grow adds the size of a computed value to its entry, unless that was dropped meanwhile.
func (c *cache) grow(key any, e *cacheEntry, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == e {
		e.size += size
		c.size += size
		c.trim(key)
	}
}

// trim drops the oldest entries, other than keep, until the rest fit the limit.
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
