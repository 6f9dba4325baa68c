package service

import (
	"context"
	"sync"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// tableFacts are what the views show of one version of a table.
type tableFacts struct {
	version, uuid string
	props         map[string]string // see shownProperties
	holds         procedures.Holds
	// noDeletes says why the table's files may not be deleted, or is empty.
	noDeletes string

	health   *procedures.Health // nil until a view needs it
	settings string             // the fingerprint under which holds and health were found
}

// current reports whether the facts still hold for a table as the catalog lists it.
func (f tableFacts) current(t subject, now time.Time) bool {
	ahead := func(end time.Time) bool { return end.IsZero() || now.Before(end) }
	return f.version == t.version && f.settings == t.scope.For(t.name, f.uuid).Fingerprint() &&
		ahead(f.holds.Until) && (f.health == nil || ahead(f.health.NextExpiry))
}

// facts describes a table's current version, and reads it only if it has changed.
func (s *Service) facts(ctx context.Context, t subject, withHealth bool) (_ tableFacts, err error) {
	defer fault.Recover(&err)
	now := s.now()
	if f := s.cache.get(t.name); f.current(t, now) && (!withHealth || f.health != nil) {
		return f, nil
	}
	table, err := s.catalog.Table(ctx, t.name)
	if err != nil {
		return tableFacts{}, err
	}
	f := tableFacts{version: table.Version(), uuid: identity(table), props: shownProperties(table.Metadata().Properties())}
	effective := t.scope.For(t.name, f.uuid)
	f.settings = effective.Fingerprint()
	f.holds = procedures.FindHolds(table.Metadata(), effective.Policy(), now)
	if err := table.CheckDeletable(); err != nil {
		f.noDeletes = err.Error()
	}
	if withHealth {
		if f.health, err = procedures.Assess(ctx, following(procedures.Env{Catalog: s.catalog, Now: now}, effective), table); err != nil {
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

const cachedRows = 100_000 // some tens of MiB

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
	// Views pass over all tables in one order, so the least recently used is the
	// next that is needed. The map's own order evicts at random.
	for other := range c.tables {
		if c.rows+f.rows() <= cachedRows {
			break
		}
		c.drop(other)
	}
	if c.tables == nil {
		c.tables = map[storage.Name]tableFacts{}
	}
	c.tables[name], c.rows = f, c.rows+f.rows()
}

func (c *factsCache) drop(name storage.Name) {
	if f, ok := c.tables[name]; ok {
		c.rows -= f.rows()
		delete(c.tables, name)
	}
}
