// Package memory bounds what queries keep in memory: the rows of their sorts,
// joins, groups and subqueries. go-mysql-server does not spill, so a query that
// needs more is refused.
//
// A server has one [Pool]. Each statement opens an account with it, which travels in the context.
// Each part of a query that keeps rows counts them in a [Holding], which charges that account.
// [Meter] adds holdings to go-mysql-server's own nodes, which count nothing themselves.
package memory

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dustin/go-humanize"

	"github.com/sinter/sinter/internal/fault"
)

// ErrExhausted is the kind of error of a query that needs too much.
var ErrExhausted = errors.New("out of query memory")

// A Pool is the memory of all running queries.
type Pool struct {
	Limit int64 // in bytes
	used  atomic.Int64
}

// allowance is what a statement may hold outside the pool, so that a large query
// does not make the small ones beside it fail.
const allowance = 1 << 20

// An account is one statement's share of a pool.
type account struct {
	pool *Pool

	mu     sync.Mutex
	held   int64 // the bytes that the statement keeps
	drawn  int64 // the part of those that the pool counts
	closed bool
}

type accountKey struct{}

// Open returns the context of a statement, and a function that frees all that it holds.
func (p *Pool) Open(ctx context.Context) (_ context.Context, done func()) {
	a := &account{pool: p}
	return context.WithValue(ctx, accountKey{}, a), a.close
}

// close gives back all that the account has drawn from the pool.
func (a *account) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pool.used.Add(-a.drawn)
	a.drawn = 0
	a.closed = true
}

// add counts bytes, which may be negative. It fails if they take the pool beyond its limit.
func (a *account) add(bytes int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held += bytes

	// The account draws only whole allowances, so that the counter that all queries share changes rarely.
	more := max(a.held, 0)/allowance*allowance - a.drawn
	if more == 0 || a.closed {
		return nil
	}
	a.drawn += more

	used := a.pool.used.Add(more)
	if more > 0 && used > a.pool.Limit {
		return fault.Errorf(ErrExhausted,
			"the query needs more than %s of memory, and all running queries together may use %s; "+
				"filter or limit its rows, or raise --query-memory-limit",
			humanize.IBytes(uint64(a.held)), humanize.IBytes(uint64(a.pool.Limit)))
	}
	return nil
}

// A Holding is the memory that one part of a query keeps. It is safe for
// concurrent use, and ends with its statement at the latest.
type Holding struct{ bytes atomic.Int64 }

// Add counts more bytes, and fails if the pool lacks them.
func (h *Holding) Add(ctx context.Context, bytes int64) error {
	a, ok := ctx.Value(accountKey{}).(*account)
	if !ok {
		return nil
	}
	h.bytes.Add(bytes)
	return a.add(bytes)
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
