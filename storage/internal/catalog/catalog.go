package catalog

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
)

// DefaultName is the name of a catalog that has none of its own.
const DefaultName = "sinter"

// ErrStale says that a commit changed nothing, because another writer committed first.
var ErrStale = errors.New("the table changed during the commit")

// A Name identifies a table. A namespace is what SQL calls a database.
type Name struct{ Namespace, Table string }

func (n Name) String() string { return n.Namespace + "." + n.Table }

// A State is one version of a table.
type State struct {
	Name     Name
	Location string // of the metadata file
	Metadata table.Metadata
	// Files reaches the table's files, with any credentials that the catalog sent for them.
	Files fileio.FS

	// Stamp tells apart the metadata files that have had the same Location. It is
	// empty unless the catalog reuses locations, as a Hadoop catalog does.
	Stamp string
}

// Version returns a text that differs between any two states under one name, even
// if the table was dropped and created again between them.
func (s State) Version() string { return s.Location + s.Stamp }

// A Directory is the part of a catalog that deals in names, and reads no metadata file.
type Directory interface {
	// Name returns the catalog's own name.
	Name() string
	// Close releases the catalog's connections.
	Close() error
	// File returns the local file that holds the catalog, or "" if none does.
	File() string

	// Namespaces returns the names of all namespaces.
	Namespaces(ctx context.Context) ([]string, error)
	// CreateNamespace fails with fault.ErrNamespaceExists if the name is taken.
	CreateNamespace(ctx context.Context, name string) error
	// DropNamespace fails with fault.ErrNotEmpty if the namespace has tables.
	DropNamespace(ctx context.Context, name string) error
	// NamespaceProperties fails with fault.ErrNoNamespace if there is no such namespace.
	NamespaceProperties(ctx context.Context, name string) (map[string]string, error)
	// SetNamespaceProperties sets some properties and removes others.
	SetNamespaceProperties(ctx context.Context, name string, set map[string]string, unset []string) error

	// Tables returns the names of the Iceberg tables in a namespace.
	Tables(ctx context.Context, namespace string) ([]string, error)
	// Versions maps the tables of a namespace to their State.Version.
	Versions(ctx context.Context, namespace string) (map[string]string, error)
	// Drop removes a table from the catalog, and deletes none of its files.
	Drop(ctx context.Context, name Name) error
	// DropAt drops a table if it is still at state, and else returns ErrStale.
	DropAt(ctx context.Context, state State) error
	// Rename gives the first table of each pair the second name. It makes the moves
	// in order, and either all of them or none.
	Rename(ctx context.Context, moves [][2]Name) error
}

// A Catalog maps names to tables.
type Catalog interface {
	Directory

	// Create makes a new table. It has the same three outcomes as Commit.
	Create(ctx context.Context, name Name, metadata table.Metadata) error
	// Register adds a table whose metadata file exists already.
	Register(ctx context.Context, state State) error
	// Load returns the current version of a table.
	Load(ctx context.Context, name Name) (State, error)

	// Others loads every table that the catalog's store knows, except one. Cleanup uses
	// it to find tables that share files. A state that comes with an error has what could
	// be learned. A table that changes meanwhile may come twice.
	Others(ctx context.Context, but Name) iter.Seq2[State, error]
	// Aliases returns the metadata files of the other entries that may be the same table as
	// the given one: those that have its UUID, and those whose metadata lies beside its own.
	// Every cleanup calls it, so it remembers the UUIDs of the other tables for a while.
	Aliases(ctx context.Context, of State) ([]string, error)

	// Commit applies updates if the table is still at base, though a Server promises
	// less. A nil error means committed, fault.ErrUnknownOutcome means unknown, and any
	// other error, ErrStale among them, means rejected. The package comment explains these.
	Commit(ctx context.Context, base State, updates []table.Update) (State, error)
}
