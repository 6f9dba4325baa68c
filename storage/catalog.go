// Package storage is an Iceberg table: its catalog, snapshots, scans, writes,
// rewrites, commits and file deletion.
package storage

import (
	"context"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/stores"
)

// The kinds of error that callers may want to tell apart, with errors.Is.
var (
	ErrInvalid         = fault.ErrInvalid
	ErrUnsupported     = fault.ErrUnsupported
	ErrRefused         = fault.ErrRefused
	ErrNoNamespace     = fault.ErrNoNamespace
	ErrNoTable         = fault.ErrNoTable
	ErrNamespaceExists = fault.ErrNamespaceExists
	ErrTableExists     = fault.ErrTableExists
	ErrDamaged         = fault.ErrDamaged
	ErrConflict        = fault.ErrConflict
	// ErrUnknownOutcome is the one error after which a commit may have happened.
	ErrUnknownOutcome = fault.ErrUnknownOutcome
)

// A Catalog is a set of tables. It is safe for concurrent use.
type Catalog struct {
	tables    catalog.Catalog
	fs        *stores.Stores
	committer *commit.Committer
	budget    *budget.Budget
	warehouse string // where tables are created; "" if only the catalog can say
	reserved  []string
	pins      *pinCounts
}

// Name returns the catalog's name.
func (c *Catalog) Name() string { return c.tables.Name() }

// Threads returns how many cores its jobs may keep busy.
func (c *Catalog) Threads() int { return c.budget.Threads() }

// Close releases the catalog.
func (c *Catalog) Close() error {
	c.fs.Close()
	return c.tables.Close()
}

// Namespaces lists the namespaces; nested ones are joined with dots.
func (c *Catalog) Namespaces(ctx context.Context) ([]string, error) { return c.tables.Namespaces(ctx) }

// CreateNamespace creates an empty namespace.
func (c *Catalog) CreateNamespace(ctx context.Context, name string) error {
	if err := checkName("database", name); err != nil {
		return err
	}
	return c.tables.CreateNamespace(ctx, name)
}

// DropNamespace drops an empty namespace.
func (c *Catalog) DropNamespace(ctx context.Context, name string) error {
	return c.tables.DropNamespace(ctx, name)
}

// NamespaceProperties returns the properties of a namespace.
func (c *Catalog) NamespaceProperties(ctx context.Context, name string) (map[string]string, error) {
	return c.tables.NamespaceProperties(ctx, name)
}

// SetNamespaceProperties sets and removes properties of a namespace.
func (c *Catalog) SetNamespaceProperties(ctx context.Context, name string, set map[string]string, unset []string) error {
	if dir, given := set[locationKey]; given {
		if err := checkAbsolute(dir); err != nil {
			return err
		}
	}
	return c.tables.SetNamespaceProperties(ctx, name, set, unset)
}

// Versions returns the Table.Version of each table of a namespace, and reads no file.
func (c *Catalog) Versions(ctx context.Context, namespace string) (map[string]string, error) {
	return c.tables.Versions(ctx, namespace)
}

// Tables lists the tables of a namespace.
func (c *Catalog) Tables(ctx context.Context, namespace string) ([]string, error) {
	return c.tables.Tables(ctx, namespace)
}

// A Name identifies a table. Both parts are case-sensitive.
type Name struct{ Namespace, Table string }

// String joins the parts with a dot, and quotes neither.
func (n Name) String() string { return catalog.Name(n).String() }

// DropTable removes a table from the catalog and leaves its files, as Spark does.
// See DroppedDir for where.
func (c *Catalog) DropTable(ctx context.Context, name Name) error {
	if folders, ok := c.tables.(catalog.Folders); ok {
		if err := c.checkMovable(ctx, folders, name); err != nil {
			return err
		}
	}
	return c.tables.Drop(ctx, catalog.Name(name))
}

// RenameTables gives each table from[i] the name to[i], in that order, all or none.
// No file moves.
func (c *Catalog) RenameTables(ctx context.Context, from, to []Name) error {
	if len(from) != len(to) {
		return fault.Errorf(ErrInvalid, "there are %d new names for %d tables", len(to), len(from))
	}
	moves := make([][2]catalog.Name, len(from))
	for i := range from {
		if err := checkName("table", to[i].Table); err != nil {
			return err
		}
		moves[i] = [2]catalog.Name{catalog.Name(from[i]), catalog.Name(to[i])}
	}
	return c.tables.Rename(ctx, moves)
}

// Table loads the table's current state.
func (c *Catalog) Table(ctx context.Context, name Name) (*Table, error) {
	state, err := c.tables.Load(ctx, catalog.Name(name))
	if err != nil {
		return nil, err
	}
	return newTable(c, state), nil
}
