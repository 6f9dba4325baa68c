// Package jdbc keeps tables' pointers in SQLite, PostgreSQL or MySQL, in the two SQL
// tables that Java's JdbcCatalog and PyIceberg's SqlCatalog share.
//
// A commit is one UPDATE of a table's row, on the condition that the row still names the
// old metadata file (tables.go). The database type runs statements and transactions, and
// sqlite.go, postgres.go and mysql.go each fill one in for their kind of database.
//
// iceberg-go's SQL catalog is not used because it escapes locations as URLs, applies
// updates to whatever version it finds rather than to the one that we validated, and
// does not tell a rejected commit from an unknown one.
package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/props"
)

// A registry is one catalog in a database, which may hold several under different
// names. It implements catalog.Registry.
type registry struct {
	*database
	name     string
	upgraded atomic.Bool // iceberg_tables has the column iceberg_type
	// nameConfirmed says that the catalog's name has been seen in the database, so it is not misspelt.
	nameConfirmed atomic.Bool
}

// Open opens or creates the catalog at a URI, which may begin with "jdbc:". An
// empty name selects the only catalog in the database, or else "sinter".
func Open(ctx context.Context, uri, name string, p *props.Set) (catalog.Registry, error) {
	want, err := readLayout(p)
	if err != nil {
		return nil, err
	}
	db, err := connect(uri, p)
	if err != nil {
		return nil, fmt.Errorf("open the catalog: %w", err)
	}

	c := &registry{database: db, name: name}
	if err := c.prepare(ctx, want); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if name == "" {
		if err := c.chooseName(ctx); err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	return c, nil
}

// connect sets up the pool for a URI. It makes no connection yet.
func connect(uri string, p *props.Set) (*database, error) {
	uri, java := strings.CutPrefix(uri, "jdbc:")
	scheme, rest, _ := strings.Cut(uri, ":")
	switch scheme {
	case "sqlite":
		if java {
			rest, _, _ = strings.Cut(rest, "?") // The options are for Java's driver.
		}
		return openSQLite(rest)
	case "postgres", "postgresql":
		return openPostgres(rest, java, p)
	case "mysql", "mariadb":
		return openMySQL(rest, java, p)
	}
	return nil, fault.Errorf(fault.ErrUnsupported,
		"this kind of database is not supported; give sqlite:PATH, postgres://… or mysql://…")
}

// catalogs returns the names of all catalogs in the database.
func (c *registry) catalogs(ctx context.Context) ([]string, error) {
	const query = `SELECT EXACT(catalog_name) FROM iceberg_tables
		UNION SELECT EXACT(catalog_name) FROM iceberg_namespace_properties`
	return c.sortedNames(ctx, query)
}

// chooseName picks the catalog to use when the user has named none.
func (c *registry) chooseName(ctx context.Context) error {
	names, err := c.catalogs(ctx)
	switch {
	case err != nil:
		return err
	case len(names) == 1:
		c.name = names[0]
	case len(names) == 0 || slices.Contains(names, catalog.DefaultName):
		c.name = catalog.DefaultName
	default:
		return fault.Errorf(fault.ErrInvalid,
			"%s holds the catalogs %q; choose one, or name a new one, with --catalog-name", c.where, names)
	}
	c.nameConfirmed.Store(true)
	return nil
}

// checkName keeps a misspelt name from being mistaken for an empty catalog. It fails, with
// the given kind of error, if the database has other catalogs and has never had this one.
func (c *registry) checkName(ctx context.Context, kind error) error {
	if c.nameConfirmed.Load() {
		return nil
	}
	names, err := c.catalogs(ctx)
	if err != nil {
		return err
	}
	if len(names) == 0 || slices.Contains(names, c.name) {
		return nil
	}
	return fault.Errorf(kind,
		"%s has no catalog %q, only %q; correct --catalog-name, or start this catalog with CREATE DATABASE",
		c.where, c.name, names)
}

// Name implements catalog.Directory.
func (c *registry) Name() string { return c.name }

// File implements catalog.Directory.
func (c *registry) File() string { return c.file }
