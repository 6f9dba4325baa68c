package jdbc

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// existsKey is the property whose row makes a namespace without tables exist. A
// namespace has no row of its own.
const existsKey = "exists"

// Statements on namespaces. $1 is the catalog, $2 the namespace, $3 a property's key and $4 its value.
const (
	isNamespace = `catalog_name == $1 AND namespace == $2`
	isProperty  = isNamespace + ` AND property_key == $3`

	selectProperties = `SELECT property_key, property_value FROM iceberg_namespace_properties WHERE ` + isNamespace
	updateProperty   = `UPDATE iceberg_namespace_properties SET property_value = $4 WHERE ` + isProperty
	deleteProperty   = `DELETE FROM iceberg_namespace_properties WHERE ` + isProperty
	insertProperty   = `INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
		VALUES ($1, $2, $3, $4)`
)

// Namespaces implements catalog.Directory.
func (c *registry) Namespaces(ctx context.Context) ([]string, error) {
	return c.namespaces(ctx, fault.ErrInvalid)
}

// namespaces lists the namespaces. If the catalog itself is missing, it fails with the given kind of error.
func (c *registry) namespaces(ctx context.Context, kind error) ([]string, error) {
	const query = `SELECT EXACT(table_namespace) FROM iceberg_tables WHERE catalog_name == $1
		UNION SELECT EXACT(namespace) FROM iceberg_namespace_properties WHERE catalog_name == $1`
	names, err := c.sortedNames(ctx, query, c.name)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, c.checkName(ctx, kind)
	}
	c.nameConfirmed.Store(true)
	return names, nil
}

// checkNamespace fails with fault.ErrNoNamespace if a namespace does not exist.
func (c *registry) checkNamespace(ctx context.Context, name string) error {
	names, err := c.namespaces(ctx, fault.ErrNoNamespace)
	if err != nil {
		return err
	}
	if !slices.Contains(names, name) {
		return catalog.NoNamespace(c.name, name, names)
	}
	return nil
}

// CreateNamespace implements catalog.Directory.
func (c *registry) CreateNamespace(ctx context.Context, name string) error {
	err := c.checkNamespace(ctx, name)
	if err == nil {
		return fault.Errorf(fault.ErrNamespaceExists, "database %q already exists", name)
	}
	if !errors.Is(err, fault.ErrNoNamespace) {
		return err
	}

	_, err = c.exec(ctx, insertProperty, c.name, name, existsKey, "true")
	if failureOf(err) == duplicate {
		return fault.Errorf(fault.ErrNamespaceExists, "database %q already exists%s", name, c.orAlike())
	}
	if err != nil {
		return err
	}
	c.nameConfirmed.Store(true)
	return nil
}

// DropNamespace implements catalog.Directory.
func (c *registry) DropNamespace(ctx context.Context, name string) error {
	const statement = `DELETE FROM iceberg_namespace_properties WHERE ` + isNamespace + `
		AND NOT EXISTS (SELECT 1 FROM iceberg_tables WHERE ` + inNamespace + `)`
	dropped, err := c.exec(ctx, statement, c.name, name)
	if err != nil || dropped {
		return err
	}

	if err := c.checkNamespace(ctx, name); err != nil {
		return err
	}
	return fault.Errorf(fault.ErrNotEmpty, "database %q still holds tables or views; drop them first", name)
}

// NamespaceProperties implements catalog.Directory.
func (c *registry) NamespaceProperties(ctx context.Context, name string) (map[string]string, error) {
	props, err := c.pairs(ctx, name, selectProperties)
	if err != nil {
		return nil, err
	}
	delete(props, existsKey)
	return props, nil
}

// SetNamespaceProperties implements catalog.Directory.
func (c *registry) SetNamespaceProperties(
	ctx context.Context, name string, set map[string]string, unset []string,
) error {
	if _, given := set[existsKey]; given || slices.Contains(unset, existsKey) {
		return fault.Errorf(fault.ErrInvalid, "the property %q is the catalog's own, and cannot be changed", existsKey)
	}
	if err := c.checkNamespace(ctx, name); err != nil {
		return err
	}

	// With existsKey, the namespace outlives the last of its other properties.
	rows := map[string]string{existsKey: "true"}
	maps.Copy(rows, set)

	// Another client may insert a key between our UPDATE and our INSERT, but each key only once.
	var err error
	for range 1 + len(rows) {
		err = c.transact(ctx, func(s session) error { return c.setProperties(ctx, s, name, rows, unset) })
		if failureOf(err) != duplicate {
			return err
		}
	}
	return fault.Errorf(fault.ErrInvalid, "database %q already has such a property%s: %w", name, c.orAlike(), err)
}

// setProperties changes a namespace's rows within a transaction. It uses no upsert,
// because MySQL's would overwrite the row of a key that is only similar.
func (c *registry) setProperties(
	ctx context.Context, s session, name string, set map[string]string, unset []string,
) error {
	for _, key := range unset {
		if _, err := s.exec(ctx, deleteProperty, c.name, name, key); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		updated, err := s.exec(ctx, updateProperty, c.name, name, key, set[key])
		if err != nil {
			return err
		}
		if updated {
			continue
		}
		if _, err := s.exec(ctx, insertProperty, c.name, name, key, set[key]); err != nil {
			return err
		}
	}
	return nil
}

// pairs runs a query for keys and values that belong to a namespace. It fails if the namespace does not exist.
func (c *registry) pairs(ctx context.Context, namespace, query string) (map[string]string, error) {
	values, err := c.strings(ctx, query, c.name, namespace)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		if err := c.checkNamespace(ctx, namespace); err != nil {
			return nil, err
		}
	}

	pairs := make(map[string]string, len(values)/2)
	for row := range slices.Chunk(values, 2) {
		pairs[row[0]] = row[1]
	}
	return pairs, nil
}
