// Package tables shows an Iceberg catalog to go-mysql-server, for reading.
package tables

import (
	"context"
	"time"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/storage"
)

// A Scope is the catalog as one statement sees it: each table is loaded once,
// so that all its scans read one snapshot. It is not safe for concurrent use.
type Scope struct {
	Catalog *storage.Catalog
	Zone    *time.Location // the session's
	Views   []View
	// Transaction is nil under autocommit. Locking says that the statement reads FOR UPDATE.
	Transaction *Transaction
	Locking     bool

	namespaces []string
	loaded     map[storage.Name]*storage.Table
	computed   map[string][]sql.Row // by view
	scans      map[*rowIter]struct{}
	replays    replays
	unpin      []func()
	err        error
}

type scopeKey struct{}

// NewScope returns a scope, and a context in which Provider uses it.
func NewScope(ctx context.Context, catalog *storage.Catalog, zone *time.Location, views []View) (context.Context, *Scope) {
	s := &Scope{
		Catalog:  catalog,
		Zone:     zone,
		Views:    views,
		computed: map[string][]sql.Row{},
		loaded:   map[storage.Name]*storage.Table{},
		scans:    map[*rowIter]struct{}{},
	}
	return context.WithValue(ctx, scopeKey{}, s), s
}

// ScopeOf returns the scope of a context that NewScope made.
func ScopeOf(ctx context.Context) *Scope { return ctx.Value(scopeKey{}).(*Scope) }

// Table returns the table as it was when the statement first asked for it.
func (s *Scope) Table(ctx context.Context, name storage.Name) (*storage.Table, error) {
	if t, ok := s.loaded[name]; ok {
		return t, nil
	}
	t, err := s.fetch(ctx, name)
	if err == nil && t.Name() != name && t.Branch() == mainBranch { // t$branch_main is t.
		t, err = s.Table(ctx, t.Name())
	}
	if err != nil {
		return nil, err
	}
	s.loaded[name] = t
	s.keepPin(t.Pin())
	return t, nil
}

// at returns a table as of one of its snapshots.
func (s *Scope) at(t *storage.Table, snapshot int64) (*storage.Table, error) {
	past, err := t.At(snapshot)
	if err == nil {
		s.keepPin(past.Pin())
	}
	return past, err
}

// keepPin keeps a pin until the statement ends, so that an expiry leaves its files alone.
func (s *Scope) keepPin(unpin func()) { s.unpin = append(s.unpin, unpin) }

func (s *Scope) listNamespaces(ctx context.Context) []string {
	if s.namespaces == nil && s.err == nil {
		s.namespaces, s.err = s.Catalog.Namespaces(ctx)
	}
	return s.namespaces
}

// Err returns a failure of the catalog or of a scan, which the engine may not have passed on.
func (s *Scope) Err() error { return s.err }

// TakeErr is Err for a caller that reports the failure itself.
func (s *Scope) TakeErr() (err error) {
	err, s.err = s.err, nil
	return err
}

// Fail sets what Err returns.
func (s *Scope) Fail(err error) { s.err = err }

// Reset ends the scans that a failed query left open, and forgets what was loaded.
func (s *Scope) Reset() {
	for scan := range s.scans {
		scan.stop()
	}
	clear(s.scans)
	for _, unpin := range s.unpin {
		unpin()
	}
	s.unpin = nil
	s.replays = replays{}
	clear(s.loaded)
	clear(s.computed)
	s.namespaces = nil
}
