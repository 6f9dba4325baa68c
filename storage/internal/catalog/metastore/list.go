package metastore

import (
	"context"
	"slices"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
)

// batchSize is how many tables one request reads.
const batchSize = 100

// capabilities keep Hive 3 from failing a request that meets one of its own insert-only tables.
var capabilities = &hms.ClientCapabilities{Values: []hms.ClientCapability{hms.ClientCapability_INSERT_ONLY_TABLES}}

// table reads a table by the call that Hive has had since 2.3, or else by the one that 4.0.1 removed.
func (c *conn) table(ctx context.Context, name catalog.Name) (*hms.Table, error) {
	request := hms.NewGetTableRequest()
	request.DbName = name.Namespace
	request.TblName = name.Table
	request.Capabilities = capabilities
	result, err := c.GetTableReq(ctx, request)
	switch {
	case unknownMethod(err):
		return c.GetTable(ctx, name.Namespace, name.Table)
	case err != nil:
		return nil, err
	}
	return result.Table, nil
}

// tables reads several tables, as table reads one. It leaves out those that do not exist.
func (c *conn) tables(ctx context.Context, namespace string, names []string) ([]*hms.Table, error) {
	request := &hms.GetTablesRequest{DbName: namespace, TblNames: names, Capabilities: capabilities}
	result, err := c.GetTableObjectsByNameReq(ctx, request)
	switch {
	case unknownMethod(err):
		return c.GetTableObjectsByName(ctx, namespace, names)
	case err != nil:
		return nil, err
	}
	return result.Tables, nil
}

// Tables implements catalog.Directory. It has the server pick out Iceberg's tables, so that none need be read.
func (r *registry) Tables(ctx context.Context, namespace string) ([]string, error) {
	if _, err := r.database(ctx, namespace); err != nil {
		return nil, err
	}

	var names []string
	for _, spelling := range []string{hivetable.Iceberg, strings.ToLower(hivetable.Iceberg)} {
		// If the metastore's database is Derby or Oracle, parameters can only be compared with "like".
		filter := `hive_filter_field_params__` + hivetable.TypeKey + ` like "` + spelling + `"`
		err := r.pool.read(ctx, func(ctx context.Context, c *conn) error {
			found, err := c.GetTableNamesByFilter(ctx, namespace, filter, -1)
			names = append(names, found...)
			return err
		})
		if err != nil {
			return nil, r.explain(err, "list the tables of "+namespace)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Versions implements catalog.Directory.
func (r *registry) Versions(ctx context.Context, namespace string) (map[string]string, error) {
	names, err := r.Tables(ctx, namespace)
	if err != nil {
		return nil, err
	}
	entries, err := r.entries(ctx, namespace, names)
	if err != nil {
		return nil, err
	}
	return hivetable.Versions(entries), nil
}

// Entries implements catalog.Registry.
func (r *registry) Entries(ctx context.Context) ([]catalog.Entry, error) {
	namespaces, err := r.Namespaces(ctx)
	if err != nil {
		return nil, err
	}
	return hivetable.Gather(ctx, namespaces, r.pool.size(), r.allEntriesOf)
}

// allEntriesOf returns the tables of every format in a database.
func (r *registry) allEntriesOf(ctx context.Context, namespace string) ([]catalog.Entry, error) {
	var names []string
	err := r.pool.read(ctx, func(ctx context.Context, c *conn) (err error) {
		names, err = c.GetAllTables(ctx, namespace)
		return err
	})
	if err != nil {
		return nil, r.explain(err, "list the tables of "+namespace)
	}
	return r.entries(ctx, namespace, names)
}

// entries reads the named tables in batches, and keeps only what locates each.
func (r *registry) entries(ctx context.Context, namespace string, names []string) ([]catalog.Entry, error) {
	readBatch := func(ctx context.Context, batch []string) ([]catalog.Entry, error) {
		var tables []*hms.Table
		err := r.pool.read(ctx, func(ctx context.Context, c *conn) (err error) {
			tables, err = c.tables(ctx, namespace, batch)
			return err
		})
		if absent(err) {
			return nil, nil // The database was dropped meanwhile.
		}
		if err != nil {
			return nil, r.explain(err, "read the tables of "+namespace)
		}

		var entries []catalog.Entry
		for _, t := range tables {
			name := catalog.Name{Namespace: namespace, Table: t.TableName}
			entries = append(entries, hivetable.Entry(name, t.Parameters, dirOf(t.Sd)))
		}
		return entries, nil
	}
	batches := slices.Collect(slices.Chunk(names, batchSize))
	return hivetable.Gather(ctx, batches, r.pool.size(), readBatch)
}

// dirOf returns the folder of a table, or "" if it has none.
func dirOf(d *hms.StorageDescriptor) string {
	switch {
	case d == nil:
		return ""
	case d.SerdeInfo == nil:
		return d.Location
	}
	return hivetable.Dir(d.Location, d.SerdeInfo.Parameters)
}
