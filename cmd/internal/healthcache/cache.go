// Package healthcache keeps the health of all tables in memory, so that no page of the console
// and no scrape of the metrics waits for thousands of tables to be read. It refreshes that in
// the background, and only when someone asks for it.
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

// A Report is the result of one pass over the catalog. It has every table, so
// its reader must leave out those that a user may not see.
type Report struct {
	Tables []service.TableHealth // shared, and without their partitions
	At     time.Time             // when the pass began; zero while the first is under way
	Err    error                 // of the latest pass, if that failed
}

// A Source yields all tables, as service.Service.Health does.
type Source func(context.Context, ...string) iter.Seq2[service.TableHealth, error]

// A Cache holds the latest Report. It is safe for concurrent use.
type Cache struct {
	source Source
	wanted chan struct{} // asks Run for a refresh

	mu      sync.Mutex
	report  Report
	ended   time.Time     // when the last refresh ended
	took    time.Duration // how long it took
	pending chan struct{} // closed at the end of the refresh that is wanted; nil if none is
}

// New returns a cache, which is refreshed only while Run runs.
func New(source Source) *Cache {
	return &Cache{source: source, wanted: make(chan struct{}, 1)}
}

// restFactor is how many times longer the cache rests than its last refresh took.
// That keeps refreshing to a fifth of the time, however many callers there are.
const restFactor = 4

// Get returns the latest report. If that is older than maxAge, it asks for a new
// one, and waits up to maxWait for it.
func (c *Cache) Get(ctx context.Context, maxAge, maxWait time.Duration) Report {
	if refreshed := c.requestRefresh(maxAge, maxWait); refreshed != nil {
		select {
		case <-refreshed:
		case <-time.After(maxWait):
		case <-ctx.Done():
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	return c.report
}

// requestRefresh asks for a refresh if one is due. It returns a channel that is closed
// when the pending refresh ends, or nil if there is none that is worth waiting for.
func (c *Cache) requestRefresh(maxAge, maxWait time.Duration) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	due := time.Since(c.ended) >= max(maxAge, restFactor*c.took)
	if due && c.pending == nil {
		c.pending = make(chan struct{})
		c.wanted <- struct{}{}
	}
	if c.took > maxWait {
		return nil
	}
	return c.pending
}

// Run carries out the refreshes that are asked for, until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wanted:
			c.refresh(ctx)
		}
	}
}

// refresh replaces the report. After a failure, the last whole report's tables stay.
func (c *Cache) refresh(ctx context.Context) {
	began := time.Now()
	tables, err := c.readTables(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.report.Err = err
	} else {
		c.report = Report{Tables: tables, At: began}
	}
	c.ended = time.Now()
	c.took = time.Since(began)
	close(c.pending)
	c.pending = nil
}

func (c *Cache) readTables(ctx context.Context) ([]service.TableHealth, error) {
	var tables []service.TableHealth
	for t, err := range c.source(procedures.AsRoot(ctx)) {
		if err != nil {
			return nil, err
		}
		if t.Health != nil {
			// The Health is shared, so the partitions are dropped from a copy.
			health := *t.Health
			health.Partitions = nil
			t.Health = &health
		}
		tables = append(tables, t)

		// Until there is a whole report, callers get the tables that have been read so far.
		c.mu.Lock()
		if c.report.At.IsZero() {
			c.report.Tables = slices.Clip(tables)
		}
		c.mu.Unlock()
	}
	return tables, nil
}
