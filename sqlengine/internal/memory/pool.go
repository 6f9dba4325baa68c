package memory

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
)

// ErrExhausted is the kind of error of a query that needs too much.
var ErrExhausted = errors.New("out of query memory")

const (
	// allowance is what a statement may hold outside the pool, so that a large query
	// does not make the small ones beside it fail.
	allowance = 1 << 20
	// A statement waits for patience at most for others to end, and looks again after each pause.
	patience = 15 * time.Second
	pause    = 10 * time.Millisecond
)

// A Pool is the memory of all running queries.
type Pool struct {
	Limit int64 // in bytes

	mu       sync.Mutex
	used     int64
	accounts map[*account]bool // those that have drawn on the pool
}

// A HurryFunc is called when a statement that holds so many bytes is in the way of another. It reports
// whether the statement is sending its result, and will go on for a while without waiting for its client.
// It must not block.
type HurryFunc func(held int64) bool

// An account is one statement's share of a pool.
type account struct {
	pool  *Pool
	hurry HurryFunc // may be nil

	mu     sync.Mutex
	held   int64 // the bytes that the statement keeps
	closed bool

	// These are changed under both mutexes.
	drawn   int64 // the part of held that the pool counts
	waiting bool  // for other statements to end
	refused bool  // so that the statement is about to end
}

type accountKey struct{}

// Open returns the context of a statement, and a function that frees all that it holds. hurry may be nil.
func (p *Pool) Open(ctx context.Context, hurry HurryFunc) (_ context.Context, done func()) {
	a := &account{pool: p, hurry: hurry}
	return context.WithValue(ctx, accountKey{}, a), a.close
}

// close gives back all that the account has drawn from the pool.
func (a *account) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true

	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used -= a.drawn
	delete(p.accounts, a)
}

// due returns what the account must draw to hold so many bytes. It draws only whole
// allowances, so that the pool, which all queries share, changes rarely.
func (a *account) due(held int64) int64 {
	if a.closed {
		return 0
	}
	return max(held, 0)/allowance*allowance - a.drawn
}

// add counts bytes, which may be negative. If the pool lacks them, it waits for statements that
// are about to end, and fails if there are none.
func (a *account) add(ctx context.Context, bytes int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held += bytes
	more := a.due(a.held)
	if more == 0 || (more > 0 && bytes < 0) {
		return nil
	}

	deadline := time.Now().Add(patience)
	for !a.pool.draw(a, more, a.pool.Limit) {
		if err := a.pool.makeRoom(a, more, deadline); err != nil {
			return err
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// tryAdd counts bytes if that leaves half of the pool free, and reports whether it did.
func (a *account) tryAdd(bytes int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	more := a.due(a.held + bytes)
	if more != 0 && !a.pool.draw(a, more, a.pool.Limit/2) {
		return false
	}
	a.held += bytes
	return true
}

// draw gives an account more bytes, unless the pool's use would then pass limit. They may be negative.
func (p *Pool) draw(a *account, more, limit int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if more > 0 && p.used+more > limit {
		return false
	}
	if p.accounts == nil {
		p.accounts = map[*account]bool{}
	}
	p.accounts[a] = true
	p.used += more
	a.drawn += more
	a.waiting = false
	a.refused = false
	return true
}

// makeRoom hurries other statements until enough will be free for an account to draw more.
// It refuses the account's statement if that cannot be, or if the deadline has passed.
func (p *Pool) makeRoom(a *account, more int64, deadline time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	fitsAlone := a.drawn+more <= p.Limit
	if fitsAlone && time.Now().Before(deadline) && p.hurryOthers(a, p.used+more-p.Limit) {
		a.waiting = true
		return nil
	}

	a.refused = true
	return fault.Errorf(ErrExhausted,
		"the query needs more than %s of memory, and all running queries together may use %s, "+
			"of which others hold %s; filter or limit its rows, or raise --query-memory-limit",
		size(a.drawn+more), size(p.Limit), size(p.used-a.drawn))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// hurryOthers reports whether statements other than a's will soon free so many bytes.
// It turns to the largest first, so as to disturb few.
func (p *Pool) hurryOthers(a *account, bytes int64) bool {
	largestFirst := func(x, y *account) int { return cmp.Compare(y.drawn, x.drawn) }
	for _, other := range slices.SortedFunc(maps.Keys(p.accounts), largestFirst) {
		if bytes <= 0 {
			break
		}
		if other != a && other.endsSoon() {
			bytes -= other.drawn
		}
	}
	return bytes <= 0
}

// endsSoon hurries the account's statement if it can, and reports whether it is worth waiting for.
// One that waits itself is not, since two could wait for each other.
func (a *account) endsSoon() bool {
	if a.refused {
		return true
	}
	return !a.waiting && a.drawn > 0 && a.hurry != nil && a.hurry(a.drawn)
}
