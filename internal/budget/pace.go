package budget

import (
	"context"
	"sync"
	"time"
)

// A Pace holds the goroutines of a job to a rate. It is safe for concurrent use.
type Pace struct {
	perSecond int64
	mu        sync.Mutex
	due       time.Time // when the bytes so far are paid for
}

// NewPace starts a pace of bytes per second. With 0 it never waits.
func NewPace(perSecond int64) *Pace {
	return &Pace{perSecond: perSecond, due: time.Now()}
}

// Spend waits until the rate allows bytes that are done, or ctx ends. Meanwhile it
// passes them to paid in parts, as the rate allows each. It must not be called
// inside Compute, where it would hold up other jobs.
func (p *Pace) Spend(ctx context.Context, bytes int64, paid func(bytes int64)) {
	if p.perSecond == 0 {
		paid(bytes)
		return
	}
	for bytes > 0 {
		part := min(bytes, max(p.perSecond/4, 1))
		select {
		case <-time.After(p.charge(part)):
		case <-ctx.Done():
			return
		}
		paid(part)
		bytes -= part
	}
}

// charge adds to the debt, and returns how long it takes to pay off.
func (p *Pace) charge(bytes int64) time.Duration {
	const credit = time.Second // a stall is not made up for by a longer burst than this
	cost := time.Duration(float64(bytes) / float64(p.perSecond) * float64(time.Second))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due = p.due.Add(cost)
	if time.Since(p.due) > credit {
		p.due = time.Now().Add(-credit)
	}
	return time.Until(p.due)
}
