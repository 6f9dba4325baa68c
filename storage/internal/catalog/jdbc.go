package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/iceberg-go/table"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

const (
	defaultName  = "sinter"
	cachedTables = 64
)

// The layout of Java's JdbcCatalog, version 1. Version 0 lacks iceberg_type.
const jdbcSchema = `
CREATE TABLE IF NOT EXISTS iceberg_tables (
	catalog_name VARCHAR(255) NOT NULL,
	table_namespace VARCHAR(255) NOT NULL,
	table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000),
	previous_metadata_location VARCHAR(1000),
	iceberg_type VARCHAR(5),
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
	catalog_name VARCHAR(255) NOT NULL,
	namespace VARCHAR(255) NOT NULL,
	property_key VARCHAR(255),
	property_value VARCHAR(1000),
	PRIMARY KEY (catalog_name, namespace, property_key))`

// JDBC is a catalog in the layout that Java's JdbcCatalog and PyIceberg's
// SqlCatalog share.
//
// It is not iceberg-go's SQL catalog because that one escapes locations as
// URLs, applies updates to whatever version it finds rather than to the one
// that we validated, and does not tell a rejected commit from an unknown one.
type JDBC struct {
	db       *sql.DB
	fs       fileio.FS
	file     string
	name     string
	parsed   *lru.Cache[Name, State]
	upgraded atomic.Bool
}

// OpenSQLite opens or creates the catalog in an SQLite file. An empty name
// selects the only catalog in the file, or else "sinter".
func OpenSQLite(ctx context.Context, fs fileio.FS, file, name string) (*JDBC, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	// Files are deleted on the strength of a commit, so it must not roll back
	// after a loss of power. With a rollback journal that takes EXTRA.
	dsn := url.URL{Scheme: "file", Path: file, RawQuery: "_pragma=busy_timeout(200)&_pragma=synchronous(EXTRA)"}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, fmt.Errorf("open catalog %s: %w", file, err)
	}
	// Connections of one process would only wait on each other's file locks.
	db.SetMaxOpenConns(1)
	c := &JDBC{db: db, fs: fs, file: file, name: name}
	if err := c.init(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open catalog %s: %w", file, err), db.Close())
	}
	return c, nil
}

func (c *JDBC) init(ctx context.Context) (err error) {
	if c.parsed, err = lru.New[Name, State](cachedTables); err != nil {
		return err
	}
	if _, err := c.exec(ctx, jdbcSchema); err != nil || c.name != "" {
		return err
	}
	names, err := c.strings(ctx, `SELECT catalog_name FROM iceberg_tables
		UNION SELECT catalog_name FROM iceberg_namespace_properties`)
	c.name = defaultName
	if len(names) == 1 {
		c.name = names[0]
	}
	return err
}

// Name implements Catalog.
func (c *JDBC) Name() string { return c.name }

// File implements Catalog.
func (c *JDBC) File() string { return c.file }

// Close implements Catalog.
func (c *JDBC) Close() error { return c.db.Close() }

// hasViews reports whether the catalog is at version 1, which Java may upgrade
// it to at any time.
func (c *JDBC) hasViews(ctx context.Context) (bool, error) {
	if c.upgraded.Load() {
		return true, nil
	}
	found, err := c.strings(ctx, `SELECT name FROM pragma_table_info('iceberg_tables') WHERE name = 'iceberg_type'`)
	c.upgraded.Store(len(found) > 0)
	return len(found) > 0, err
}

// onlyTables returns the condition that leaves views out of iceberg_tables.
func (c *JDBC) onlyTables(ctx context.Context) (string, error) {
	if views, err := c.hasViews(ctx); !views {
		return "", err
	}
	return ` AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)`, nil
}

// Namespaces implements Catalog.
func (c *JDBC) Namespaces(ctx context.Context) ([]string, error) {
	return c.strings(ctx, `SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1
		UNION SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1 ORDER BY 1`, c.name)
}

func (c *JDBC) checkNamespace(ctx context.Context, name string) error {
	names, err := c.Namespaces(ctx)
	if err != nil || slices.Contains(names, name) {
		return err
	}
	return fault.Errorf(fault.ErrNoNamespace, "database %q does not exist; catalog %q has %s", name, c.name, choices(names))
}

// choices lists names for an error message.
func choices(names []string) string {
	const most = 20
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// CreateNamespace implements Catalog.
func (c *JDBC) CreateNamespace(ctx context.Context, name string) error {
	err := c.checkNamespace(ctx, name)
	created := false
	if errors.Is(err, fault.ErrNoNamespace) {
		created, err = c.exec(ctx, `INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
			VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING`, c.name, name)
	}
	if err != nil || created {
		return err
	}
	return fault.Errorf(fault.ErrNamespaceExists, "database %q already exists", name)
}

// DropNamespace implements Catalog.
func (c *JDBC) DropNamespace(ctx context.Context, name string) error {
	dropped, err := c.exec(ctx, `DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2
		AND NOT EXISTS (SELECT 1 FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2)`, c.name, name)
	if err != nil || dropped {
		return err
	}
	if err := c.checkNamespace(ctx, name); err != nil {
		return err
	}
	return fault.Errorf(fault.ErrNotEmpty, "database %q still holds tables or views; drop them first", name)
}

// NamespaceLocation implements Catalog.
func (c *JDBC) NamespaceLocation(ctx context.Context, name string) (string, error) {
	found, err := c.strings(ctx, `SELECT property_value FROM iceberg_namespace_properties
		WHERE catalog_name = $1 AND namespace = $2 AND property_key = 'location'`, c.name, name)
	if len(found) == 0 {
		return "", err
	}
	return found[0], err
}

// Tables implements Catalog.
func (c *JDBC) Tables(ctx context.Context, namespace string) ([]string, error) {
	onlyTables, err := c.onlyTables(ctx)
	if err != nil {
		return nil, err
	}
	names, err := c.strings(ctx, `SELECT table_name FROM iceberg_tables
		WHERE catalog_name = $1 AND table_namespace = $2`+onlyTables+` ORDER BY 1`, c.name, namespace)
	if err != nil || len(names) > 0 {
		return names, err
	}
	return nil, c.checkNamespace(ctx, namespace)
}

func (c *JDBC) missing(ctx context.Context, name Name) error {
	names, err := c.Tables(ctx, name.Namespace)
	if err != nil {
		return err
	}
	return fault.Errorf(fault.ErrNoTable, "table %s does not exist; database %q has %s", name, name.Namespace, choices(names))
}

// Create implements Catalog.
func (c *JDBC) Create(ctx context.Context, name Name, metadata table.Metadata) error {
	if err := c.checkNamespace(ctx, name.Namespace); err != nil {
		return err
	}
	staging := fileio.NewStaging(c.fs)
	defer staging.Sweep(ctx)
	state := State{Name: name, Metadata: metadata}
	if err := state.write(ctx, staging, State{}); err != nil {
		return err
	}
	err := c.insert(ctx, state)
	if !errors.Is(err, fault.ErrTableExists) {
		staging.Keep(state.Location)
	}
	return err
}

// Register implements Catalog.
func (c *JDBC) Register(ctx context.Context, state State) error {
	if err := c.checkNamespace(ctx, state.Name.Namespace); err != nil {
		return err
	}
	return c.insert(ctx, state)
}

func (c *JDBC) insert(ctx context.Context, state State) error {
	name := state.Name
	views, err := c.hasViews(ctx)
	if err != nil {
		return err
	}
	column, value := "", ""
	if views {
		column, value = ", iceberg_type", ", 'TABLE'"
	}
	created, err := c.exec(ctx, `INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location`+column+`)
		VALUES ($1, $2, $3, $4`+value+`) ON CONFLICT DO NOTHING`, c.name, name.Namespace, name.Table, state.Location)
	if err == nil && !created {
		return fault.Errorf(fault.ErrTableExists, "table %s already exists", name)
	}
	return err
}

// Drop implements Catalog.
func (c *JDBC) Drop(ctx context.Context, name Name) error {
	onlyTables, err := c.onlyTables(ctx)
	if err != nil {
		return err
	}
	dropped, err := c.exec(ctx, `DELETE FROM iceberg_tables WHERE `+isTable+onlyTables, c.name, name.Namespace, name.Table)
	if err != nil || dropped {
		return err
	}
	return c.missing(ctx, name)
}
