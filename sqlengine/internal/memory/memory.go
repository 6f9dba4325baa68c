// Package memory bounds what queries keep in memory: the rows of their sorts,
// joins, groups and subqueries. go-mysql-server does not spill, so a query that
// needs more is refused. The buffers of its scans are the storage's to bound.
//
// A server has one [Pool]. Each statement opens an account with it, which travels in the context.
// Each part of a query that keeps rows counts them in a [Holding], which charges that account.
// [Meter] adds holdings to go-mysql-server's own nodes, which count nothing themselves.
package memory

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// A Holding is the memory that one part of a query keeps. It is safe for
// concurrent use, and ends with its statement at the latest.
type Holding struct{ bytes atomic.Int64 }

// Add counts more bytes, and fails if the pool lacks them.
func (h *Holding) Add(ctx context.Context, bytes int64) error {
	if bytes == 0 {
		return nil
	}
	a, ok := ctx.Value(accountKey{}).(*account)
	if !ok {
		return nil
	}
	h.bytes.Add(bytes)
	return a.add(ctx, bytes)
}

// TryAdd counts bytes that the query could do without, and reports whether the pool can spare them.
func (h *Holding) TryAdd(ctx context.Context, bytes int64) bool {
	a, ok := ctx.Value(accountKey{}).(*account)
	if ok && !a.tryAdd(bytes) {
		return false
	}
	h.bytes.Add(bytes)
	return true
}

// Set replaces the count.
func (h *Holding) Set(ctx context.Context, bytes int64) error {
	return h.Add(ctx, bytes-h.bytes.Load())
}

// Free sets the count to 0.
func (h *Holding) Free(ctx context.Context) {
	_ = h.Set(ctx, 0) // Only growth fails.
}

// Size estimates the bytes that a value takes, with the interface that holds it.
func Size(v any) int64 {
	const (
		box    = 16 // an interface value
		header = 24 // a slice's header, or about a string's or a time's
	)
	switch v := v.(type) {
	case nil:
		return box
	case string:
		return box + header + int64(len(v))
	case []byte:
		return box + header + int64(len(v))
	case time.Time:
		return box + header
	case *apd.Decimal:
		return box + int64(v.Size())
	case types.JSONDocument:
		return box + Size(v.Val)
	case value.Stored:
		return 3*box + Size(v.Value)
	case variant.Value:
		return Size(v.Metadata) + Size(v.Data)
	case [][2]any:
		size := int64(box + header)
		for _, pair := range v {
			size += Size(pair[0]) + Size(pair[1])
		}
		return size
	case sql.Row:
		return Size([]any(v))
	case []any:
		size := int64(box + header)
		for _, item := range v {
			size += Size(item)
		}
		return size
	case map[string]any:
		size := int64(box + 2*header)
		for key, item := range v {
			size += Size(key) + Size(item)
		}
		return size
	}
	return box + 8
}
