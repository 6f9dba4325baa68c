// Package healthcache keeps the health of all tables at hand, so that no page or scrape
// waits for thousands of them to be read. It counts only while someone is looking.
package healthcache

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
)

// A Count is one pass over the catalog. It has every table, whoever may read it.
type Count struct {
	Tables []service.TableHealth // shared, and without their partitions
	At     time.Time             // when it began; zero while the first is under way
	Err    error                 // of the latest pass, if that failed
}

// A Source yields all tables, as service.Service.Health does.
type Source func(context.Context, ...string) iter.Seq2[service.TableHealth, error]

// A Census is safe for concurrent use.
type Census struct {
	source Source
	wanted chan struct{}

	mu      sync.Mutex
	count   Count
	ended   time.Time
	took    time.Duration
	pending chan struct{} // closed at the end of the pass that is wanted; nil if none is
}

// New returns a census, which counts while Run runs.
func New(source Source) *Census { return &Census{source: source, wanted: make(chan struct{}, 1)} }

// restFactor keeps the passes to a fifth of the time, however many are looking.
const restFactor = 4

// Look returns the latest count. If that is older than maxAge, it asks for a new
// one, and waits for it as long as patience allows.
func (c *Census) Look(ctx context.Context, maxAge, patience time.Duration) Count {
	c.mu.Lock()
	if c.pending == nil && time.Since(c.ended) >= max(maxAge, restFactor*c.took) {
		c.pending = make(chan struct{})
		c.wanted <- struct{}{}
	}
	pending := c.pending
	if c.took > patience {
		pending = nil
	}
	c.mu.Unlock()
	if pending != nil {
		select {
		case <-pending:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.count
}

// Run makes the counts that are asked for, until ctx ends.
func (c *Census) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wanted:
		}
		began := time.Now()
		tables, err := c.pass(ctx)
		c.mu.Lock()
		c.count.Err = err
		if err == nil {
			c.count = Count{Tables: tables, At: began}
		}
		close(c.pending)
		c.pending = nil
		c.ended = time.Now()
		c.took = time.Since(began)
		c.mu.Unlock()
	}
}

func (c *Census) pass(ctx context.Context) (tables []service.TableHealth, _ error) {
	for t, err := range c.source(procedures.AsRoot(ctx)) {
		if err != nil {
			return nil, err
		}
		if t.Health != nil {
			brief := *t.Health
			brief.Partitions, t.Health = nil, &brief
		}
		tables = append(tables, t)
		c.mu.Lock()
		if c.count.At.IsZero() {
			c.count.Tables = slices.Clip(tables)
		}
		c.mu.Unlock()
	}
	return tables, nil
}
