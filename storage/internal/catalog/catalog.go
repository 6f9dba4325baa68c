// Package catalog finds a table's current metadata, and swaps it atomically.
package catalog

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
)

// DefaultName is that of a catalog which has none of its own.
const DefaultName = "sinter"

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
	// Files reaches the table's files, with any credentials that came with it.
	Files fileio.FS

	// Stamp tells apart the files that have had one Location, in a catalog that reuses them.
	Stamp string

	json []byte // the text of the metadata file
}

// Version differs between any two states of the tables that have had one name.
func (s State) Version() string { return s.Location + s.Stamp }

// A Directory is the part of a catalog that deals in names.
type Directory interface {
	Name() string
	Close() error
	// File returns the local file that holds the catalog, or "" if none does.
	File() string

	Namespaces(ctx context.Context) ([]string, error)
	CreateNamespace(ctx context.Context, name string) error
	DropNamespace(ctx context.Context, name string) error
	NamespaceProperties(ctx context.Context, name string) (map[string]string, error)
	SetNamespaceProperties(ctx context.Context, name string, set map[string]string, unset []string) error

	Tables(ctx context.Context, namespace string) ([]string, error)
	// Versions maps the tables of a namespace to their State.Version, and reads no file.
	Versions(ctx context.Context, namespace string) (map[string]string, error)
	Drop(ctx context.Context, name Name) error
	// DropAt drops a table if it is still at state, and else returns ErrStale.
	DropAt(ctx context.Context, state State) error
	// Rename gives the first table of each pair the second name, in order, all or none.
	Rename(ctx context.Context, moves [][2]Name) error
}

// A Catalog maps names to tables.
type Catalog interface {
	Directory

	// Create has the three outcomes of Commit.
	Create(ctx context.Context, name Name, metadata table.Metadata) error
	// Register enters a table whose metadata file exists.
	Register(ctx context.Context, state State) error
	Load(ctx context.Context, name Name) (State, error)
	// Others loads every table but one that the catalog's store knows. With an
	// error, the state has what could be learned. One that changes meanwhile may come twice.
	Others(ctx context.Context, but Name) iter.Seq2[State, error]
	// Aliases returns the metadata files of the other entries that may be the same table as
	// the given one: those that have its id, and those whose metadata lies beside its own.
	// Every cleanup asks, so it remembers the ids of the other tables for a while.
	Aliases(ctx context.Context, of State) ([]string, error)

	// Commit applies updates if the table is still at base (but see Server). It has three
	// outcomes: nil is committed, fault.ErrUnknownOutcome is unknown, and any
	// other error, ErrStale among them, is rejected.
	Commit(ctx context.Context, base State, updates []table.Update) (State, error)
}
