package budget

import (
	"context"
	"slices"
	"sync"
)

// Buffers is the memory of all running scans. A scan claims what it expects to need for each
// stretch of its work, and corrects the claim once it knows better. Claims are granted in turn.
//
// Small claims have memory of their own, so that a lookup does not queue behind large scans.
type Buffers struct {
	small, large pool
}

// NewBuffers returns so many bytes for scans.
func NewBuffers(bytes int64) *Buffers {
	b := &Buffers{}
	b.small.limit = bytes / 8
	b.large.limit = bytes - b.small.limit
	return b
}

// A pool is memory that may be overdrawn by claims that grow. It grants none until that is made good.
type pool struct {
	limit int64

	mu      sync.Mutex
	used    int64
	waiting []*Claim // oldest first
}

// A Claim is memory that a scan holds. It is safe for concurrent use.
type Claim struct {
	pool    *pool
	bytes   int64         // guarded by the pool's mutex
	granted chan struct{} // nil unless the claim has had to wait
}

// newClaim returns a claim that is yet to be granted. It is for at most half of its pool,
// because an estimate that is far too high must not keep everyone else out.
func (b *Buffers) newClaim(bytes int64) *Claim {
	const smallAtOnce = 16
	if bytes <= b.small.limit/smallAtOnce {
		return &Claim{pool: &b.small, bytes: bytes}
	}
	return &Claim{pool: &b.large, bytes: min(bytes, b.large.limit/2)}
}

// TryClaim returns nil unless the bytes are free, and nobody waits for them.
func (b *Buffers) TryClaim(bytes int64) *Claim {
	c := b.newClaim(bytes)
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	if len(c.pool.waiting) > 0 || !c.pool.take(c) {
		return nil
	}
	return c
}

// Claim waits until the bytes are free. A caller that holds other claims meanwhile can
// deadlock, unless it gives those up when Wanted says so.
func (b *Buffers) Claim(ctx context.Context, bytes int64) (*Claim, error) {
	c := b.newClaim(bytes)
	c.granted = make(chan struct{})
	p := c.pool
	p.mu.Lock()
	p.waiting = append(p.waiting, c)
	p.grant()
	p.mu.Unlock()

	select {
	case <-c.granted:
		return c, nil
	case <-ctx.Done():
		p.withdraw(c)
		return nil, ctx.Err()
	}
}

// Wanted reports whether anyone waits for a claim.
func (b *Buffers) Wanted() bool { return b.small.wanted() || b.large.wanted() }

// Set changes the size of the claim. It never waits, because the memory is in use already.
func (c *Claim) Set(bytes int64) {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used += bytes - c.bytes
	c.bytes = bytes
	p.grant()
}

// Release gives the memory back.
func (c *Claim) Release() { c.Set(0) }

// take counts a claim if it fits. The caller holds the mutex.
func (p *pool) take(c *Claim) bool {
	if p.used+c.bytes > p.limit {
		return false
	}
	p.used += c.bytes
	return true
}

// grant wakes the oldest claims, as far as they fit. The caller holds the mutex.
func (p *pool) grant() {
	for len(p.waiting) > 0 && p.take(p.waiting[0]) {
		close(p.waiting[0].granted)
		p.waiting = p.waiting[1:]
	}
}

// withdraw ends the wait for a claim, which may have been granted at the last moment.
func (p *pool) withdraw(c *Claim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.waiting, c); i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
	} else {
		p.used -= c.bytes
	}
	p.grant()
}

func (p *pool) wanted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiting) > 0
}
