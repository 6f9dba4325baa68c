package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// tableFacts are what the views show of one version of a table.
type tableFacts struct {
	version string
	uuid    string
	props   map[string]string // see shownProperties
	holds   procedures.Holds
	// whyNoDeletion says why the table's files may not be deleted, or is empty.
	whyNoDeletion string

	health   *procedures.Health // nil until a view needs it
	settings string             // the fingerprint under which holds and health were found
}

// current reports whether the facts still hold for a table as the catalog lists it.
func (f tableFacts) current(t listedTable, now time.Time) bool {
	if f.version != t.version || f.settings != t.scope.For(t.name, f.uuid).Fingerprint() {
		return false
	}
	passed := func(end time.Time) bool { return !end.IsZero() && !now.Before(end) }
	if passed(f.holds.Until) {
		return false
	}
	return f.health == nil || !passed(f.health.NextExpiry)
}

// errReaderLeft ends a shared reading of a table whose first caller was cancelled.
var errReaderLeft = errors.New("the caller that was reading the table has gone")

// facts describes a table's current version, and reads it only if it has changed. Callers
// that ask at the same time share one reading. Without withHealth it reads the metadata
// file alone, and no manifest.
func (s *Service) facts(ctx context.Context, t listedTable, withHealth bool) (tableFacts, error) {
	read := func() (any, error) {
		// The cache is asked here, since another reading may have ended just before this one began.
		if cached, ok := s.cachedFacts(t, withHealth); ok {
			return cached, nil
		}
		f, err := s.readFacts(ctx, t, withHealth)
		if err != nil && ctx.Err() != nil {
			return nil, errReaderLeft
		}
		return f, err
	}

	key := fmt.Sprintf("%q %q %q %t", t.name.Namespace, t.name.Table, t.version, withHealth)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case shared := <-s.readings.DoChan(key, read):
			if errors.Is(shared.Err, errReaderLeft) {
				continue
			}
			if shared.Err != nil {
				return tableFacts{}, shared.Err
			}
			// A reading that began before a policy changed is of no use to this caller.
			f := shared.Val.(tableFacts)
			if !shared.Shared || f.settings == t.scope.For(t.name, f.uuid).Fingerprint() {
				return f, nil
			}
		}
	}
	return tableFacts{}, ctx.Err()
}

func (s *Service) cachedFacts(t listedTable, withHealth bool) (tableFacts, bool) {
	cached := s.cache.get(t.name)
	complete := !withHealth || cached.health != nil
	return cached, complete && cached.current(t, s.now())
}

// readFacts reads a table, and caches what it finds.
func (s *Service) readFacts(ctx context.Context, t listedTable, withHealth bool) (_ tableFacts, err error) {
	defer fault.Recover(&err)
	now := s.now()
	table, err := s.catalog.Table(ctx, t.name)
	if err != nil {
		return tableFacts{}, err
	}
	uuid := tableUUID(table)
	effective := t.scope.For(t.name, uuid)
	f := tableFacts{
		version:  table.Version(),
		uuid:     uuid,
		props:    shownProperties(table.Metadata().Properties()),
		holds:    procedures.FindHolds(table.Metadata(), effective.Policy(), now),
		settings: effective.Fingerprint(),
	}
	if err := table.CheckDeletable(); err != nil {
		f.whyNoDeletion = err.Error()
	}
	if withHealth {
		env := procedures.Env{Catalog: s.catalog, Now: now, Summaries: s.summaries, Spark: s.spark}
		f.health, err = procedures.Assess(ctx, withPolicy(env, effective), table)
		if err != nil {
			return tableFacts{}, err
		}
	}

	s.cache.put(t.name, f)
	return f, nil
}

// A factsCache holds the facts of tables, up to a number of view rows. Its zero value is empty.
type factsCache struct {
	mu     sync.Mutex
	tables map[storage.Name]tableFacts
	rows   int
}

// cachedRows limits a factsCache to some tens of MiB.
const cachedRows = 100_000

func (f tableFacts) rows() int {
	if f.health == nil {
		return 1
	}
	return 1 + len(f.health.Partitions)
}

func (c *factsCache) get(name storage.Name) tableFacts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables[name]
}

func (c *factsCache) put(name storage.Name, f tableFacts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(name)
	if f.rows() > cachedRows {
		return
	}

	// Views pass over all tables in one order, so the least recently used table is the
	// next one needed. Evicting in the map's own order, which is random, does better.
	for other := range c.tables {
		if c.rows+f.rows() <= cachedRows {
			break
		}
		c.drop(other)
	}
	if c.tables == nil {
		c.tables = map[storage.Name]tableFacts{}
	}
	c.tables[name] = f
	c.rows += f.rows()
}

func (c *factsCache) drop(name storage.Name) {
	if f, ok := c.tables[name]; ok {
		c.rows -= f.rows()
		delete(c.tables, name)
	}
}
