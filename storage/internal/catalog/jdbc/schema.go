package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/props"
)

// The columns of the two SQL tables of Java's JdbcCatalog. Version 1 of that layout adds
// typeColumn to the first, so that it can hold views too.
const (
	tablesColumns = `catalog_name VARCHAR(255) NOT NULL,
	table_namespace VARCHAR(255) NOT NULL,
	table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000),
	previous_metadata_location VARCHAR(1000),`
	tablesKey         = `PRIMARY KEY (catalog_name, table_namespace, table_name)`
	typeColumn        = `iceberg_type VARCHAR(5)`
	propertiesColumns = `catalog_name VARCHAR(255) NOT NULL,
	namespace VARCHAR(255) NOT NULL,
	property_key VARCHAR(255),
	property_value VARCHAR(1000),
	PRIMARY KEY (catalog_name, namespace, property_key)`
)

// A layout is what the user asks of the catalog's two SQL tables.
type layout struct {
	create  bool   // create them if they are missing
	version string // V0, V1, or "" to leave an existing table as it is
}

func readLayout(p *props.Set) (layout, error) {
	version := strings.ToUpper(p.Get("jdbc.schema-version"))
	if !slices.Contains([]string{"", "V0", "V1"}, version) {
		return layout{}, fault.Errorf(fault.ErrInvalid, "jdbc.schema-version must be V0 or V1")
	}

	const createKey = "jdbc.init-catalog-tables"
	create, err := parseBool(createKey, p.Get(createKey), true)
	if err != nil {
		return layout{}, err
	}
	return layout{create: create, version: version}, nil
}

// prepare makes sure that the SQL tables are there and fit for use. It changes them
// only where it must, since the user may lack the right.
func (c *registry) prepare(ctx context.Context, want layout) error {
	columns := tablesColumns
	if want.version != "V0" {
		columns += typeColumn + ", "
	}
	if err := c.ensureTable(ctx, "iceberg_tables", columns+tablesKey, want); err != nil {
		return err
	}
	if err := c.ensureTable(ctx, "iceberg_namespace_properties", propertiesColumns, want); err != nil {
		return err
	}

	if want.version == "V1" {
		if err := c.upgrade(ctx); err != nil {
			return err
		}
	}
	return c.checkTransactional(ctx)
}

// ensureTable checks that an SQL table exists, and creates it if the layout allows.
func (c *registry) ensureTable(ctx context.Context, table, columns string, want layout) error {
	_, err := c.columns(ctx, table)
	if failureOf(err) != noTable || !want.create {
		return err
	}

	_, err = c.exec(ctx, `CREATE TABLE IF NOT EXISTS `+table+` (`+columns+`)`+c.tableOptions)
	if err == nil {
		return nil
	}
	if _, lookErr := c.columns(ctx, table); lookErr == nil {
		return nil // Another client has created it meanwhile.
	}
	return fmt.Errorf("the table %s is missing and could not be created; check the database and schema in the URI, "+
		"or connect once as a user who may create tables: %w", table, err)
}

// upgrade brings the layout to version 1.
func (c *registry) upgrade(ctx context.Context) error {
	upgraded, err := c.hasTypeColumn(ctx)
	if err != nil || upgraded {
		return err
	}

	// This fails if another client is upgrading too, so only the result counts.
	_, alterErr := c.exec(ctx, `ALTER TABLE iceberg_tables ADD COLUMN `+typeColumn)
	upgraded, err = c.hasTypeColumn(ctx)
	if upgraded {
		return nil
	}
	return fmt.Errorf("upgrade the catalog as jdbc.schema-version asks, which Sinter does not need: %w",
		errors.Join(alterErr, err))
}

// checkTransactional refuses SQL tables that cannot roll back. In those, a write that
// we had reported as rejected would stay.
func (c *registry) checkTransactional(ctx context.Context) error {
	if c.untransactional == "" {
		return nil
	}
	tables, err := c.strings(ctx, c.untransactional)
	if err != nil || len(tables) == 0 {
		return err
	}
	return fault.Errorf(fault.ErrUnsupported,
		"the table %s of %s has no transactions, so a failed commit could not be told from a good one; "+
			"run ALTER TABLE %[1]s ENGINE=InnoDB", tables[0], c.where)
}

// hasTypeColumn reports whether the layout is at version 1. It asks again until the
// answer is yes, because Java may upgrade the layout at any time.
func (c *registry) hasTypeColumn(ctx context.Context) (bool, error) {
	if c.upgraded.Load() {
		return true, nil
	}
	columns, err := c.columns(ctx, "iceberg_tables")
	if err != nil {
		return false, err
	}
	found := slices.ContainsFunc(columns, func(name string) bool { return strings.EqualFold(name, "iceberg_type") })
	c.upgraded.Store(found)
	return found, nil
}

// notView returns what to add to a condition on iceberg_tables so that it leaves out views.
func (c *registry) notView(ctx context.Context) (string, error) {
	upgraded, err := c.hasTypeColumn(ctx)
	if err != nil || !upgraded {
		return "", err
	}
	return ` AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)`, nil
}
