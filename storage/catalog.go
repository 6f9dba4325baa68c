package storage

import (
	"context"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/warehouse"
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

// Config says where the tables are, and how much of the machine their maintenance may use.
type Config struct {
	// Warehouse is the directory or URL in which tables are created, or what a REST
	// catalog calls its warehouse. With an SQLite catalog the default is ./warehouse.
	Warehouse string
	// Catalog is sqlite:PATH, postgres://…, mysql://…, http(s)://…, glue:, thrift://…
	// or hadoop:PATH. The default is catalog.db in the warehouse.
	Catalog string
	// CatalogName defaults to the only name in the catalog, or else to "sinter".
	CatalogName string
	// Properties are Iceberg's keys for the catalog and its stores, such as
	// s3.endpoint. One that would have no effect is an error.
	Properties map[string]string
	// MemoryLimit is the bytes that all running jobs share. The default is 1 GiB.
	MemoryLimit int64
	// Threads is how many cores all running jobs may keep busy. The default is all.
	Threads int
	// Reserved are directories of Sinter's own, which orphan removal refuses to enter.
	Reserved []string
}

// Dir returns the warehouse if it is a directory of this machine, and else "".
func (c Config) Dir() string { return warehouse.Config(c).Dir() }

// A Catalog is a set of tables. It is safe for concurrent use.
type Catalog struct {
	warehouse *warehouse.Warehouse
	pins      *pinCounts
}

// Open connects to a catalog. It creates an SQLite catalog that does not exist yet.
func Open(ctx context.Context, cfg Config) (*Catalog, error) {
	w, err := warehouse.Open(ctx, warehouse.Config(cfg))
	if err != nil {
		return nil, err
	}
	return &Catalog{warehouse: w, pins: newPinCounts()}, nil
}

// Close releases the catalog's connections.
func (c *Catalog) Close() error { return c.warehouse.Close() }

// Name returns the catalog's name.
func (c *Catalog) Name() string { return c.warehouse.Catalog.Name() }

// Threads returns how many cores the catalog's jobs may keep busy.
func (c *Catalog) Threads() int { return c.warehouse.Budget.Threads() }

// Namespaces lists the namespaces, which SQL calls databases. Nested ones are joined with dots.
func (c *Catalog) Namespaces(ctx context.Context) ([]string, error) {
	return c.warehouse.Catalog.Namespaces(ctx)
}

// CreateNamespace creates an empty namespace.
func (c *Catalog) CreateNamespace(ctx context.Context, name string) error {
	return c.warehouse.CreateNamespace(ctx, name)
}

// DropNamespace drops an empty namespace.
func (c *Catalog) DropNamespace(ctx context.Context, name string) error {
	return c.warehouse.Catalog.DropNamespace(ctx, name)
}

// NamespaceProperties returns the properties of a namespace.
func (c *Catalog) NamespaceProperties(ctx context.Context, name string) (map[string]string, error) {
	return c.warehouse.Catalog.NamespaceProperties(ctx, name)
}

// SetNamespaceProperties sets and removes properties of a namespace.
func (c *Catalog) SetNamespaceProperties(
	ctx context.Context, name string, set map[string]string, unset []string,
) error {
	return c.warehouse.SetNamespaceProperties(ctx, name, set, unset)
}

// A Name identifies a table. Both parts are case-sensitive.
type Name struct{ Namespace, Table string }

// String joins the parts with a dot, and quotes neither.
func (n Name) String() string { return catalog.Name(n).String() }

// Tables lists the tables of a namespace.
func (c *Catalog) Tables(ctx context.Context, namespace string) ([]string, error) {
	return c.warehouse.Catalog.Tables(ctx, namespace)
}

// Versions returns the [Table.Version] of each table of a namespace. It reads no file.
func (c *Catalog) Versions(ctx context.Context, namespace string) (map[string]string, error) {
	return c.warehouse.Catalog.Versions(ctx, namespace)
}

// Table loads the newest version of a table.
func (c *Catalog) Table(ctx context.Context, name Name) (*Table, error) {
	t, err := c.warehouse.Load(ctx, catalog.Name(name))
	if err != nil {
		return nil, err
	}
	return c.wrap(t), nil
}

// RenameTables gives each table from[i] the name to[i], in that order. It renames
// all of them or none, and moves no file.
func (c *Catalog) RenameTables(ctx context.Context, from, to []Name) error {
	if len(from) != len(to) {
		return fault.Errorf(ErrInvalid, "there are %d new names for %d tables", len(to), len(from))
	}
	moves := make([][2]catalog.Name, len(from))
	for i := range from {
		moves[i] = [2]catalog.Name{catalog.Name(from[i]), catalog.Name(to[i])}
	}
	return c.warehouse.Rename(ctx, moves)
}

// DropTable removes a table from the catalog and leaves its files, as Spark does.
// [Catalog.DroppedDir] says where they are afterwards, and [Table.Purge] deletes them too.
func (c *Catalog) DropTable(ctx context.Context, name Name) error {
	return c.warehouse.Drop(ctx, catalog.Name(name))
}

// DroppedDir returns the directory to which DropTable moves a table's folder, or "" if
// the files stay where they are. They move in a Hadoop catalog, where a table is its folder.
func (c *Catalog) DroppedDir() string { return c.warehouse.DroppedDir() }
