package tables

import (
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// A table is a stored table or a metadata table, with what a query needs of it. The planner's rules
// never change one, but replace it by a copy.
type table struct {
	db      database
	name    string
	fields  []iceberg.NestedField
	columns sql.Schema // one for each field, and then perhaps RecordColumn

	// One of these two is the source of the rows.
	stored   *storage.Table
	metadata *storage.MetadataTable

	wholeRecords bool                      // the values of RecordColumn hold every field
	projection   []string                  // the columns that the planner has asked for; nil for all
	picked       []int                     // the same columns, as indexes into columns
	hint         iceberg.BooleanExpression // a scan may skip the rows that do not match it
	mentioned    map[string]bool           // unless it is nil, columns with other lower-case names read as NULL
}

var (
	_ sql.ProjectedTable  = (*table)(nil)
	_ sql.PrimaryKeyTable = (*table)(nil) // Joins of projected tables need it.
)

func newTable(db database, name string, schema *iceberg.Schema, stored *storage.Table) *table {
	t := &table{db: db, name: name, fields: schema.Fields(), stored: stored}
	for _, f := range t.fields {
		t.addColumn(&sql.Column{
			Name:     f.Name,
			Type:     value.SQLType(f.Type),
			Nullable: !f.Required,
			Comment:  f.Doc,
			Extra:    extra(f.Type),
		})
	}
	return t
}

func (t *table) addColumn(c *sql.Column) {
	c.Source = t.name
	c.DatabaseSource = string(t.db)
	t.picked = append(t.picked, len(t.columns))
	t.columns = append(t.columns, c)
}

// extra returns the column Extra of DESCRIBE: the name of an Iceberg type that its SQL type does not reveal.
func extra(t iceberg.Type) string {
	switch t.(type) {
	case iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType,
		iceberg.UUIDType, iceberg.FixedType, iceberg.VariantType, iceberg.NestedType:
		return typeName(t)
	default:
		return ""
	}
}

// typeName writes a type without the ids of the fields inside it.
func typeName(t iceberg.Type) string {
	switch t := t.(type) {
	case *iceberg.StructType:
		fields := make([]string, len(t.FieldList))
		for i, f := range t.FieldList {
			fields[i] = f.Name + ": " + typeName(f.Type)
		}
		return "struct<" + strings.Join(fields, ", ") + ">"
	case *iceberg.ListType:
		return "array<" + typeName(t.Element) + ">"
	case *iceberg.MapType:
		return "map<" + typeName(t.KeyType) + ", " + typeName(t.ValueType) + ">"
	case iceberg.TimestampType:
		return "timestamp_ntz"
	default:
		return t.String()
	}
}

// withRecords adds RecordColumn to a table that the planner has not seen yet.
func (t *table) withRecords(whole bool) *table {
	t.addColumn(&sql.Column{Name: RecordColumn, Type: types.Uint64, Nullable: true})
	t.wholeRecords = whole
	return t
}

func (t *table) Name() string               { return t.name }
func (t *table) String() string             { return t.name }
func (t *table) Collation() sql.CollationID { return sql.Collation_Default }
func (t *table) Projections() []string      { return t.projection }

func (t *table) Schema(*sql.Context) sql.Schema {
	schema := make(sql.Schema, len(t.picked))
	for i, c := range t.picked {
		schema[i] = t.columns[c]
	}
	return schema
}

func (t *table) PrimaryKeySchema(*sql.Context) sql.PrimaryKeySchema {
	return sql.NewPrimaryKeySchema(t.columns)
}

func (t *table) WithProjections(_ *sql.Context, names []string) (sql.Table, error) {
	projected := *t
	projected.projection = append([]string{}, names...)
	projected.picked = make([]int, len(names))
	for i, name := range names {
		projected.picked[i] = t.columns.IndexOfColName(name)
		if projected.picked[i] < 0 {
			return nil, fmt.Errorf("table %s has no column %q to project", t.name, name)
		}
	}
	return &projected, nil
}
