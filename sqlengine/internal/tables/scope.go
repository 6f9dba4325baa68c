// Package tables shows an Iceberg catalog to go-mysql-server, for reading.
package tables

import (
	"context"
	"time"

	"github.com/sinter/sinter/storage"
)

// A Scope is the catalog as one statement sees it: each table is loaded once,
// so that all its scans read one snapshot. It is not safe for concurrent use.
type Scope struct {
	Catalog *storage.Catalog
	Zone    *time.Location // the session's

	namespaces []string
	loaded     map[storage.Name]*storage.Table
	scans      map[*rowIter]struct{}
	err        error
}

type scopeKey struct{}

// NewScope returns a scope, and a context in which Provider uses it.
func NewScope(ctx context.Context, catalog *storage.Catalog, zone *time.Location) (context.Context, *Scope) {
	s := &Scope{
		Catalog: catalog,
		Zone:    zone,
		loaded:  map[storage.Name]*storage.Table{},
		scans:   map[*rowIter]struct{}{},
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
	t, err := s.Catalog.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	s.loaded[name] = t
	return t, nil
}

func (s *Scope) listNamespaces(ctx context.Context) []string {
	if s.namespaces == nil && s.err == nil {
		s.namespaces, s.err = s.Catalog.Namespaces(ctx)
	}
	return s.namespaces
}

// Err returns a failure of the catalog or of a scan, which the engine may not have passed on.
func (s *Scope) Err() error { return s.err }

// Reset ends the scans that a failed query left open, and forgets what was loaded.
func (s *Scope) Reset() {
	for scan := range s.scans {
		scan.stop()
	}
	clear(s.scans)
	clear(s.loaded)
	s.namespaces = nil
}
