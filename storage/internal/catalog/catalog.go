// Package catalog finds a table's current metadata, and swaps it atomically.
package catalog

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/iceberg-go/table"
)

// ErrStale says that a commit changed nothing because the table has moved on.
var ErrStale = errors.New("the table changed during the commit")

// A Name identifies a table.
type Name struct{ Namespace, Table string }

func (n Name) String() string { return n.Namespace + "." + n.Table }

// A State is one version of a table.
type State struct {
	Name     Name
	Location string // of the metadata file
	Metadata table.Metadata

	json []byte // the text of the metadata file
}

// A Catalog maps names to tables.
type Catalog interface {
	Name() string
	Close() error
	// File returns the local file that holds the catalog, or "" if none does.
	File() string

	Namespaces(ctx context.Context) ([]string, error)
	CreateNamespace(ctx context.Context, name string) error
	DropNamespace(ctx context.Context, name string) error
	// NamespaceLocation returns a namespace's own location, or "" if it has none.
	NamespaceLocation(ctx context.Context, name string) (string, error)

	Tables(ctx context.Context, namespace string) ([]string, error)
	Create(ctx context.Context, name Name, metadata table.Metadata) error
	// Register enters a table whose metadata file exists.
	Register(ctx context.Context, state State) error
	Drop(ctx context.Context, name Name) error
	Load(ctx context.Context, name Name) (State, error)
	// Others loads every table but one that the catalog's store knows. With an
	// error, the state has what could be learned.
	Others(ctx context.Context, but Name) iter.Seq2[State, error]

	// Commit applies updates if the table is still at base. It has three
	// outcomes: nil is committed, fault.ErrUnknownOutcome is unknown, and any
	// other error, ErrStale among them, is rejected.
	Commit(ctx context.Context, base State, updates []table.Update) (State, error)
}
