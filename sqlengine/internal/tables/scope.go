// Package tables shows an Iceberg catalog to go-mysql-server, for reading.
//
// Each statement has a [Scope], which loads a table once and checks that the user may read it. A
// [Transaction] keeps tables from one statement to the next. [Provider] is where go-mysql-server
// starts: it finds databases, and in them tables, earlier versions of tables (version.go) and the
// service's views (system.go).
//
// The rest of the package makes a query read less. Rules in the planner (rules.go) tell each table
// which columns the query mentions (mentioned.go) and which files its filter can skip (hint.go).
// Filters and groupings run on whole columns where they can (batches.go), and a DELETE drops whole
// files where it can (sufficient.go).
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
	Views   []View         // of the database System

	Transaction *Transaction // nil if the statement commits by itself
	Locking     bool         // the statement reads FOR UPDATE
	ShowPlaces  bool         // the statement mentions _file or _pos

	namespaces []string // nil until they are listed
	loaded     map[storage.Name]*storage.Table
	computed   map[string][]sql.Row  // the rows of views
	scans      map[*rowIter]struct{} // those that are open
	replays    replays
	unpin      []func()
	err        error
}

type scopeKey struct{}

// NewScope returns a scope, and a context in which Provider uses it.
func NewScope(
	ctx context.Context, catalog *storage.Catalog, zone *time.Location, views []View,
) (context.Context, *Scope) {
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

func hasScope(ctx context.Context) bool { return ctx.Value(scopeKey{}) != nil }

// Table returns the table as it was when the statement first asked for it.
func (s *Scope) Table(ctx context.Context, name storage.Name) (*storage.Table, error) {
	if t, ok := s.loaded[name]; ok {
		return t, nil
	}
	t, err := s.fetch(ctx, name)
	if err != nil {
		return nil, err
	}
	if t.Name() != name && t.Branch() == mainBranch { // t$branch_main is another name for t.
		t, err = s.Table(ctx, t.Name())
		if err != nil {
			return nil, err
		}
	}
	s.loaded[name] = t
	s.keepPin(t.Pin())
	return t, nil
}

// at returns a table as of one of its snapshots.
func (s *Scope) at(t *storage.Table, snapshot int64) (*storage.Table, error) {
	past, err := t.At(snapshot)
	if err != nil {
		return nil, err
	}
	s.keepPin(past.Pin())
	return past, nil
}

// keepPin keeps a pin until the statement ends. A pin on a snapshot tells an expiry to leave its files alone.
func (s *Scope) keepPin(unpin func()) { s.unpin = append(s.unpin, unpin) }

func (s *Scope) listNamespaces(ctx context.Context) []string {
	if s.namespaces == nil && s.err == nil {
		s.namespaces, s.err = s.Catalog.Namespaces(ctx)
	}
	return s.namespaces
}

// Err returns a failure of the catalog or of a scan, which go-mysql-server may not have passed on.
func (s *Scope) Err() error { return s.err }

// TakeErr is like Err, but also clears the failure, for a caller that reports it itself.
func (s *Scope) TakeErr() error {
	err := s.err
	s.err = nil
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
