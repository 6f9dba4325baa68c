package storage

import "context"

// Summaries keeps what has been worked out from files that never change, such as manifests, so
// that they need not be read again. It is a cache: any entry may vanish at any time, and an
// error from it is a reason to read the files, and not to fail. It is safe for concurrent use.
//
// Entries belong to a table, which is named by its UUID. A key must say all that its
// value depends on, the value's format included, since other versions of Sinter may share the cache.
type Summaries interface {
	// Load returns the values of those keys that have one.
	Load(ctx context.Context, table string, keys []string) (map[string][]byte, error)
	// Save stores values by key, in place of any that those keys have.
	Save(ctx context.Context, table string, values map[string][]byte) error
}
