package infoschema

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
)

// A record is a row by column name. A column that it lacks is NULL.
type record map[string]any

// A reader produces the records of a table. It may leave out what the query does not ask for.
type reader func(*sql.Context, *table) ([]record, error)

// A table is one table of information_schema, with what a query needs of it.
type table struct {
	name    string
	columns sql.Schema
	read    reader

	catalog    sql.Catalog
	projection []string         // nil for all columns
	filters    []sql.Expression // over a row of a database's and a table's name
	rows       []sql.Row        // once read, since a join reads a table many times
}

var (
	_ sql.CatalogTable    = (*table)(nil)
	_ sql.ProjectedTable  = (*table)(nil)
	_ sql.PrimaryKeyTable = (*table)(nil) // joins of projected tables need it
)

func (t *table) Name() string               { return t.name }
func (t *table) String() string             { return t.name }
func (t *table) Collation() sql.CollationID { return sql.Collation_Information_Schema_Default }
func (t *table) Projections() []string      { return t.projection }

func (t *table) AssignCatalog(catalog sql.Catalog) sql.Table {
	t.catalog = catalog
	return t
}

func (t *table) PrimaryKeySchema(*sql.Context) sql.PrimaryKeySchema {
	return sql.NewPrimaryKeySchema(t.columns)
}

func (t *table) Schema(*sql.Context) sql.Schema {
	if t.projection == nil {
		return t.columns
	}
	schema := make(sql.Schema, len(t.projection))
	for i, name := range t.projection {
		schema[i] = t.columns[t.columns.IndexOfColName(name)]
	}
	return schema
}

func (t *table) WithProjections(_ *sql.Context, names []string) (sql.Table, error) {
	projected := *t
	projected.projection = append([]string{}, names...)
	return &projected, nil
}

// readsOnly reports whether the query reads no other columns than the given ones.
func (t *table) readsOnly(columns ...string) bool {
	if t.projection == nil {
		return false
	}
	for _, name := range t.projection {
		if !slices.Contains(columns, strings.ToUpper(name)) {
			return false
		}
	}
	return true
}

// wholeTable is a table's one partition, which is the engine's unit of reading.
type wholeTable struct{}

func (wholeTable) Key() []byte { return nil }

func (t *table) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(wholeTable{}), nil
}

func (t *table) PartitionRows(ctx *sql.Context, _ sql.Partition) (sql.RowIter, error) {
	if t.rows == nil {
		records, err := t.read(ctx, t)
		if err != nil {
			return nil, err
		}
		schema := t.Schema(ctx)
		rows := make([]sql.Row, len(records))
		for i, r := range records {
			rows[i], err = r.row(ctx, schema)
			if err != nil {
				return nil, err
			}
		}
		t.rows = rows
	}
	return sql.RowsToRowIter(t.rows...), nil
}

// row converts a record to the columns and types of a schema.
func (r record) row(ctx *sql.Context, schema sql.Schema) (sql.Row, error) {
	row := make(sql.Row, len(schema))
	for i, c := range schema {
		// Text is not converted, since Iceberg's names and types can be longer than MySQL's columns allow.
		if _, isText := c.Type.(sql.StringType); isText {
			row[i] = r[c.Name]
			continue
		}
		v, _, err := c.Type.Convert(ctx, r[c.Name])
		if err != nil {
			return nil, err
		}
		row[i] = v
	}
	return row, nil
}
