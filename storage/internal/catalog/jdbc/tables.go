package jdbc

import (
	"context"
	"errors"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

const (
	inNamespace = `catalog_name == $1 AND table_namespace == $2`
	isTable     = inNamespace + ` AND table_name == $3`
	isAt        = isTable + ` AND metadata_location == $4`
)

// Tables implements Registry.
func (c *registry) Tables(ctx context.Context, namespace string) ([]string, error) {
	onlyTables, err := c.onlyTables(ctx)
	if err != nil {
		return nil, err
	}
	names, err := sorted(c.strings(ctx, `SELECT table_name FROM iceberg_tables WHERE `+inNamespace+onlyTables, c.name, namespace))
	if err != nil || len(names) > 0 {
		return names, err
	}
	return nil, c.checkNamespace(ctx, namespace)
}

// Versions implements Registry.
func (c *registry) Versions(ctx context.Context, namespace string) (map[string]string, error) {
	onlyTables, err := c.onlyTables(ctx)
	if err != nil {
		return nil, err
	}
	return c.pairs(ctx, namespace, `SELECT table_name, metadata_location FROM iceberg_tables WHERE `+inNamespace+onlyTables)
}

// Pointer implements Registry.
func (c *registry) Pointer(ctx context.Context, name catalog.Name) (string, error) {
	onlyTables, err := c.onlyTables(ctx)
	if err != nil {
		return "", err
	}
	found, err := c.strings(ctx, `SELECT metadata_location FROM iceberg_tables WHERE `+isTable+onlyTables, c.name, name.Namespace, name.Table)
	if err != nil {
		return "", err
	}
	if len(found) == 0 {
		return "", catalog.NoTable(ctx, c, name)
	}
	return found[0], nil
}

// Entries implements Registry. It includes the tables of other catalog names in
// the same database, which often share the warehouse too.
func (c *registry) Entries(ctx context.Context) (entries []catalog.Entry, _ error) {
	if err := c.checkPrimary(ctx); err != nil {
		return nil, err
	}
	onlyTables, err := c.onlyTables(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := c.strings(ctx, `SELECT catalog_name, table_namespace, table_name, metadata_location FROM iceberg_tables WHERE 1 = 1`+onlyTables)
	for row := range slices.Chunk(rows, 4) {
		entries = append(entries, catalog.Entry{Name: catalog.Name{Namespace: row[1], Table: row[2]}, Location: row[3], Foreign: row[0] != c.name})
	}
	return entries, err
}

// checkPrimary guards Entries, which comes before files are deleted without a commit.
// To a replica that has fallen behind, the files of all later commits are orphans.
func (c *registry) checkPrimary(ctx context.Context) error {
	if c.replica == "" {
		return nil
	}
	rows, err := c.strings(ctx, c.replica)
	if len(rows) > 0 {
		return fault.Errorf(fault.ErrRefused, "%s is read-only, so it may be a replica that does not know the newest files; give the primary", c.where)
	}
	return err
}

// Insert implements Registry.
func (c *registry) Insert(ctx context.Context, state catalog.State) error {
	name := state.Name
	if err := c.checkNamespace(ctx, name.Namespace); err != nil {
		return catalog.Rejected(err)
	}
	views, err := c.hasViews(ctx)
	if err != nil {
		return catalog.Rejected(err)
	}
	column := ""
	value := ""
	if views {
		column = ", iceberg_type"
		value = ", 'TABLE'"
	}
	_, err = c.exec(ctx, `INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location`+column+`)
		VALUES ($1, $2, $3, $4`+value+`)`, c.name, name.Namespace, name.Table, state.Location)
	if failureOf(err) == duplicate && !errors.Is(err, fault.ErrUnknownOutcome) {
		return c.taken(name)
	}
	return inDoubt(err)
}

// inDoubt leaves an unknown outcome open for a look at the table to settle.
func inDoubt(err error) error {
	if errors.Is(err, fault.ErrUnknownOutcome) {
		return errors.New(err.Error())
	}
	return err
}

func (c *registry) taken(name catalog.Name) error {
	return fault.Errorf(fault.ErrTableExists, "table %s already exists%s", name, c.orAlike())
}

// Swap implements Registry.
func (c *registry) Swap(ctx context.Context, base, next catalog.State) error {
	return inDoubt(orStale(c.exec(ctx, `UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4 WHERE `+isAt,
		c.name, base.Name.Namespace, base.Name.Table, base.Location, next.Location)))
}

// DropAt implements Registry.
func (c *registry) DropAt(ctx context.Context, state catalog.State) error {
	return orStale(c.exec(ctx, `DELETE FROM iceberg_tables WHERE `+isAt, c.name, state.Name.Namespace, state.Name.Table, state.Location))
}

func orStale(matched bool, err error) error {
	if err == nil && !matched {
		return catalog.ErrStale
	}
	return err
}

// Drop implements Registry.
func (c *registry) Drop(ctx context.Context, name catalog.Name) error {
	onlyTables, err := c.onlyTables(ctx)
	if err != nil {
		return err
	}
	dropped, err := c.exec(ctx, `DELETE FROM iceberg_tables WHERE `+isTable+onlyTables, c.name, name.Namespace, name.Table)
	if err != nil || dropped {
		return err
	}
	return catalog.NoTable(ctx, c, name)
}

// Rename implements Registry.
func (c *registry) Rename(ctx context.Context, moves [][2]catalog.Name) error {
	onlyTables, err := c.onlyTables(ctx)
	if err != nil {
		return err
	}
	for _, move := range moves {
		if err := c.checkNamespace(ctx, move[1].Namespace); err != nil {
			return err
		}
	}
	var from, to catalog.Name
	err = c.transact(ctx, func(s session) error {
		for _, move := range moves {
			from, to = move[0], move[1]
			moved, err := s.exec(ctx, `UPDATE iceberg_tables SET table_namespace = $4, table_name = $5 WHERE `+isTable+onlyTables,
				c.name, from.Namespace, from.Table, to.Namespace, to.Table)
			switch {
			case failureOf(err) == duplicate, from == to:
				return c.taken(to)
			case err != nil:
				return err
			case !moved:
				return fault.ErrNoTable
			}
		}
		return nil
	})
	if errors.Is(err, fault.ErrNoTable) {
		return catalog.NoTable(ctx, c, from)
	}
	return err
}
