// Package storage is an Iceberg table: its catalog, snapshots, scans, writes,
// rewrites, commits and file deletion.
package storage

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/fileio"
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

// Config says where the tables are.
type Config struct {
	Warehouse   string // a directory; default ./warehouse
	Catalog     string // sqlite:PATH; default <Warehouse>/catalog.db
	CatalogName string // default: the only name in the catalog, else "sinter"
	MemoryLimit int64  // bytes for all running jobs; default 1 GiB
}

// A Catalog is a set of tables. It is safe for concurrent use.
type Catalog struct {
	tables    catalog.Catalog
	fs        fileio.FS
	committer *commit.Committer
	budget    *budget.Budget
	warehouse string
}

// Open connects to a catalog, and creates an embedded one that is missing.
func Open(ctx context.Context, cfg Config) (*Catalog, error) {
	if cfg.MemoryLimit < 0 {
		return nil, fault.Errorf(ErrInvalid, "the memory limit is %d; it must be above 0", cfg.MemoryLimit)
	}
	where := fileio.Parse(cmp.Or(cfg.Warehouse, "warehouse"))
	if !where.Local() {
		return nil, fault.Errorf(ErrUnsupported, "a warehouse on %q is not supported; give a local directory", where.Scheme)
	}
	warehouse, err := filepath.Abs(where.Path)
	if err != nil {
		return nil, fmt.Errorf("find the warehouse: %w", err)
	}
	file := filepath.Join(warehouse, "catalog.db")
	if cfg.Catalog == "" {
		if err := fileio.MakeDir(ctx, warehouse); err != nil {
			return nil, fmt.Errorf("create the warehouse: %w", err)
		}
	} else if file, err = sqliteFile(cfg.Catalog); err != nil {
		return nil, err
	}
	fs := fileio.Local{}
	tables, err := catalog.OpenSQLite(ctx, fs, file, cfg.CatalogName)
	if err != nil {
		return nil, err
	}
	const defaultMemory = 1 << 30
	return &Catalog{
		tables: tables, fs: fs, warehouse: warehouse,
		committer: &commit.Committer{Catalog: tables, FS: fs},
		budget:    budget.New(cmp.Or(cfg.MemoryLimit, defaultMemory), runtime.GOMAXPROCS(0)),
	}, nil
}

// sqliteFile also takes the URI as Spark's configuration spells it. Its error
// leaves the URI out, since one for a server may hold a password.
func sqliteFile(uri string) (string, error) {
	uri, jdbc := strings.CutPrefix(uri, "jdbc:")
	file, ok := strings.CutPrefix(uri, "sqlite:")
	if !ok || file == "" {
		return "", fault.Errorf(ErrUnsupported, "this kind of catalog is not supported; give sqlite:PATH")
	}
	if jdbc {
		file, _, _ = strings.Cut(file, "?")
	}
	return file, nil
}

// Name returns the catalog's name.
func (c *Catalog) Name() string { return c.tables.Name() }

// Close releases the catalog.
func (c *Catalog) Close() error { return c.tables.Close() }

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

// Tables lists the tables of a namespace.
func (c *Catalog) Tables(ctx context.Context, namespace string) ([]string, error) {
	return c.tables.Tables(ctx, namespace)
}

// A Name identifies a table. Both parts are case-sensitive.
type Name struct{ Namespace, Table string }

func (n Name) String() string { return catalog.Name(n).String() }

// DropTable removes a table from the catalog and leaves its files, as Spark does.
func (c *Catalog) DropTable(ctx context.Context, name Name) error {
	return c.tables.Drop(ctx, catalog.Name(name))
}

// Table loads the table's current state.
func (c *Catalog) Table(ctx context.Context, name Name) (*Table, error) {
	state, err := c.tables.Load(ctx, catalog.Name(name))
	if err != nil {
		return nil, err
	}
	return newTable(c, state), nil
}
