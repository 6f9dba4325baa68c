package catalog

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinter/sinter/storage/internal/metafile"
)

// A Cache holds at most this many tables, and this much of their metadata's text.
const (
	cachedTables = 64
	cachedBytes  = 32 << 20
)

// A Cache keeps the last version seen of the tables that were used last. The newest
// stays, however large. It is safe for concurrent use.
type Cache[K comparable, V sized] struct{ versions *lru.Cache[K, V] }

// A sized is a State, or a type that embeds one.
type sized interface{ size() int }

func (s State) size() int { return metafile.Size(s.Metadata) }

// NewCache returns an empty Cache.
func NewCache[K comparable, V sized]() Cache[K, V] {
	versions, _ := lru.New[K, V](cachedTables) // This fails only for a size below 1.
	return Cache[K, V]{versions: versions}
}

// Get returns a table's version, and counts as a use.
func (c Cache[K, V]) Get(key K) (V, bool) { return c.versions.Get(key) }

// Peek is Get, but does not count as a use.
func (c Cache[K, V]) Peek(key K) (V, bool) { return c.versions.Peek(key) }

// Add sets a table's version, and drops the tables that no longer fit.
func (c Cache[K, V]) Add(key K, version V) {
	c.versions.Add(key, version)
	for c.versions.Len() > 1 && c.bytes() > cachedBytes {
		c.versions.RemoveOldest()
	}
}

func (c Cache[K, V]) bytes() int {
	total := 0
	for _, version := range c.versions.Values() {
		total += version.size()
	}
	return total
}
