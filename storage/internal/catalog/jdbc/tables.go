package jdbc

import (
	"context"
	"errors"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// Conditions on iceberg_tables. $1 is the catalog, $2 the namespace, $3 the table and $4 its metadata file.
const (
	inNamespace = `catalog_name == $1 AND table_namespace == $2`
	isTable     = inNamespace + ` AND table_name == $3`
	isAt        = isTable + ` AND metadata_location == $4`
)

// Tables implements catalog.Directory.
func (c *registry) Tables(ctx context.Context, namespace string) ([]string, error) {
	notView, err := c.notView(ctx)
	if err != nil {
		return nil, err
	}
	query := `SELECT table_name FROM iceberg_tables WHERE ` + inNamespace + notView
	names, err := c.sortedNames(ctx, query, c.name, namespace)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, c.checkNamespace(ctx, namespace)
	}
	return names, nil
}

// Versions implements catalog.Directory.
func (c *registry) Versions(ctx context.Context, namespace string) (map[string]string, error) {
	notView, err := c.notView(ctx)
	if err != nil {
		return nil, err
	}
	query := `SELECT table_name, metadata_location FROM iceberg_tables WHERE ` + inNamespace + notView
	return c.pairs(ctx, namespace, query)
}

// Pointer implements catalog.Registry.
func (c *registry) Pointer(ctx context.Context, name catalog.Name) (string, error) {
	notView, err := c.notView(ctx)
	if err != nil {
		return "", err
	}
	query := `SELECT metadata_location FROM iceberg_tables WHERE ` + isTable + notView
	found, err := c.strings(ctx, query, c.name, name.Namespace, name.Table)
	if err != nil {
		return "", err
	}
	if len(found) == 0 {
		return "", catalog.NoTable(ctx, c, name)
	}
	return found[0], nil
}

// Entries implements catalog.Registry. It includes the tables of the other catalogs
// in the same database, which often share the warehouse too.
func (c *registry) Entries(ctx context.Context) ([]catalog.Entry, error) {
	if err := c.checkPrimary(ctx); err != nil {
		return nil, err
	}
	notView, err := c.notView(ctx)
	if err != nil {
		return nil, err
	}
	const query = `SELECT catalog_name, table_namespace, table_name, metadata_location FROM iceberg_tables WHERE 1 = 1`
	values, err := c.strings(ctx, query+notView)
	if err != nil {
		return nil, err
	}

	var entries []catalog.Entry
	for row := range slices.Chunk(values, 4) {
		entries = append(entries, catalog.Entry{
			Foreign:  row[0] != c.name,
			Name:     catalog.Name{Namespace: row[1], Table: row[2]},
			Location: row[3],
		})
	}
	return entries, nil
}

// checkPrimary refuses a server that may be a replica. Entries needs that, because it comes
// before files are deleted without any commit that a replica would refuse. Seen from a
// replica that has fallen behind, the files of all later commits are orphans.
func (c *registry) checkPrimary(ctx context.Context) error {
	if c.replica == "" {
		return nil
	}
	rows, err := c.strings(ctx, c.replica)
	if err != nil || len(rows) == 0 {
		return err
	}
	return fault.Errorf(fault.ErrRefused,
		"%s is read-only, so it may be a replica that does not know the newest files; give the primary", c.where)
}

// Insert implements catalog.Registry.
func (c *registry) Insert(ctx context.Context, state catalog.State) error {
	name := state.Name
	if err := c.checkNamespace(ctx, name.Namespace); err != nil {
		return catalog.Rejected(err)
	}
	upgraded, err := c.hasTypeColumn(ctx)
	if err != nil {
		return catalog.Rejected(err)
	}

	columns := `catalog_name, table_namespace, table_name, metadata_location`
	values := `$1, $2, $3, $4`
	if upgraded {
		columns += `, iceberg_type`
		values += `, 'TABLE'`
	}
	statement := `INSERT INTO iceberg_tables (` + columns + `) VALUES (` + values + `)`
	_, err = c.exec(ctx, statement, c.name, name.Namespace, name.Table, state.Location)
	if failureOf(err) == duplicate && !errors.Is(err, fault.ErrUnknownOutcome) {
		return c.taken(name)
	}
	return leaveInDoubt(err)
}

// leaveInDoubt strips the kind from an unknown outcome, and returns any other error as it is.
// From a Registry, that kind is final. Without it, the catalog looks at the table, and may settle the outcome.
func leaveInDoubt(err error) error {
	if errors.Is(err, fault.ErrUnknownOutcome) {
		return errors.New(err.Error())
	}
	return err
}

func (c *registry) taken(name catalog.Name) error {
	return fault.Errorf(fault.ErrTableExists, "table %s already exists%s", name, c.orAlike())
}

// Swap implements catalog.Registry.
func (c *registry) Swap(ctx context.Context, base, next catalog.State) error {
	const statement = `UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4 WHERE ` + isAt
	swapped, err := c.exec(ctx, statement, c.name, base.Name.Namespace, base.Name.Table, base.Location, next.Location)
	if err != nil {
		return leaveInDoubt(err)
	}
	if !swapped {
		return catalog.ErrStale
	}
	return nil
}

// DropAt implements catalog.Directory.
func (c *registry) DropAt(ctx context.Context, state catalog.State) error {
	const statement = `DELETE FROM iceberg_tables WHERE ` + isAt
	dropped, err := c.exec(ctx, statement, c.name, state.Name.Namespace, state.Name.Table, state.Location)
	if err != nil || dropped {
		return err
	}
	return catalog.ErrStale
}

// Drop implements catalog.Directory.
func (c *registry) Drop(ctx context.Context, name catalog.Name) error {
	notView, err := c.notView(ctx)
	if err != nil {
		return err
	}
	statement := `DELETE FROM iceberg_tables WHERE ` + isTable + notView
	dropped, err := c.exec(ctx, statement, c.name, name.Namespace, name.Table)
	if err != nil || dropped {
		return err
	}
	return catalog.NoTable(ctx, c, name)
}

// Rename implements catalog.Directory.
func (c *registry) Rename(ctx context.Context, moves [][2]catalog.Name) error {
	notView, err := c.notView(ctx)
	if err != nil {
		return err
	}
	for _, move := range moves {
		if err := c.checkNamespace(ctx, move[1].Namespace); err != nil {
			return err
		}
	}

	statement := `UPDATE iceberg_tables SET table_namespace = $4, table_name = $5 WHERE ` + isTable + notView
	var missing catalog.Name
	err = c.transact(ctx, func(s session) error {
		for _, move := range moves {
			from, to := move[0], move[1]
			moved, err := s.exec(ctx, statement, c.name, from.Namespace, from.Table, to.Namespace, to.Table)
			switch {
			case failureOf(err) == duplicate, from == to:
				return c.taken(to)
			case err != nil:
				return err
			case !moved:
				missing = from
				return fault.ErrNoTable
			}
		}
		return nil
	})
	// The message lists the other tables, which takes a connection, so it waits until the transaction is over.
	if errors.Is(err, fault.ErrNoTable) {
		return catalog.NoTable(ctx, c, missing)
	}
	return err
}
