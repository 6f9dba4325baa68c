package budget

import (
	"context"
	"sync"
	"time"

	"github.com/sinter/sinter/internal/retry"
)

// A Pace holds the goroutines of a job to a rate. It is safe for concurrent use.
type Pace struct {
	perSecond int64

	mu  sync.Mutex
	due time.Time // when the rate allows all the bytes so far
}

// NewPace starts a pace of bytes per second. With 0 it never waits.
func NewPace(perSecond int64) *Pace {
	return &Pace{perSecond: perSecond, due: time.Now()}
}

// Spend waits until the rate allows bytes that have been processed, or until ctx ends.
// Meanwhile it passes them to paid in parts, so that progress can be shown as the rate
// allows each. It must not be called inside Compute, where it would hold up other jobs.
func (p *Pace) Spend(ctx context.Context, bytes int64, paid func(bytes int64)) {
	if p.perSecond == 0 {
		paid(bytes)
		return
	}
	for bytes > 0 {
		part := min(bytes, max(p.perSecond/4, 1))
		if err := retry.Sleep(ctx, p.charge(part)); err != nil {
			return
		}
		paid(part)
		bytes -= part
	}
}

// charge counts bytes against the rate, and returns how long to wait for them.
func (p *Pace) charge(bytes int64) time.Duration {
	// After a stall, a job may catch up by at most this much time's worth of bytes.
	const credit = time.Second
	cost := time.Duration(float64(bytes) / float64(p.perSecond) * float64(time.Second))

	p.mu.Lock()
	defer p.mu.Unlock()
	p.due = p.due.Add(cost)
	if time.Since(p.due) > credit {
		p.due = time.Now().Add(-credit)
	}
	return time.Until(p.due)
}
