package tables

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// A table is a stored table or a metadata table, with what a query needs of it.
type table struct {
	db       database
	name     string
	fields   []iceberg.NestedField
	columns  sql.Schema // one for each field, and then perhaps RecordColumn
	stored   *storage.Table
	metadata iter.Seq2[storage.Row, error] // if stored is nil

	wholeRecords bool
	projection   []string // nil for all columns
	picked       []int    // the projection, as indexes into columns
	hint         iceberg.BooleanExpression
}

var (
	_ sql.ProjectedTable  = (*table)(nil)
	_ sql.PrimaryKeyTable = (*table)(nil) // joins of projected tables need it
)

func newTable(db database, name string, schema *iceberg.Schema, stored *storage.Table) *table {
	t := &table{db: db, name: name, fields: schema.Fields(), stored: stored}
	for _, f := range t.fields {
		t.addColumn(&sql.Column{
			Name: f.Name, Type: value.SQLType(f.Type), Nullable: !f.Required, Comment: f.Doc, Extra: extra(f.Type),
		})
	}
	return t
}

func (t *table) addColumn(c *sql.Column) {
	c.Source, c.DatabaseSource = t.name, string(t.db)
	t.picked = append(t.picked, len(t.columns))
	t.columns = append(t.columns, c)
}

// extra names, for DESCRIBE, an Iceberg type that its SQL type does not give away.
func extra(t iceberg.Type) string {
	switch t.(type) {
	case iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType, iceberg.UUIDType, iceberg.FixedType,
		iceberg.NestedType:
		return typeName(t)
	default:
		return ""
	}
}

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
		if projected.picked[i] = t.columns.IndexOfColName(name); projected.picked[i] < 0 {
			return nil, fmt.Errorf("table %s has no column %q to project", t.name, name)
		}
	}
	return &projected, nil
}

// wholeTable is the only partition: the engine would read several one by one anyway.
type wholeTable struct{}

func (wholeTable) Key() []byte { return nil }

func (t *table) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(wholeTable{}), nil
}

func (t *table) PartitionRows(ctx *sql.Context, _ sql.Partition) (sql.RowIter, error) {
	var read []int // indexes into fields
	for i := range t.fields {
		if t.stored == nil || t.wholeRecords || slices.Contains(t.picked, i) {
			read = append(read, i)
		}
	}
	it := &rowIter{table: t, scope: ScopeOf(ctx)}
	for _, c := range t.picked {
		it.positions = append(it.positions, slices.Index(read, c))
	}
	it.next, it.stop = iter.Pull2(t.records(ctx, read))
	it.scope.scans[it] = struct{}{}
	return it, nil
}

func (t *table) records(ctx *sql.Context, read []int) iter.Seq2[storage.Record, error] {
	if t.stored == nil {
		return func(yield func(storage.Record, error) bool) {
			t.metadata(func(row storage.Row, err error) bool { return yield(storage.Record{Row: row}, err) })
		}
	}
	ids := make([]int, len(read))
	for i, f := range read {
		ids[i] = t.fields[f].ID
	}
	return t.stored.Scan(ctx, ids, t.hint)
}

type rowIter struct {
	table     *table
	scope     *Scope
	positions []int // of each picked column in a record; -1 for RecordColumn
	next      func() (storage.Record, error, bool)
	stop      func()
}

func (it *rowIter) Next(ctx *sql.Context) (sql.Row, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	record, err, ok := it.next()
	if err != nil {
		// The engine could take a truncated file's io.EOF for the end of the table.
		it.scope.err = err
		return nil, err
	}
	if !ok {
		return nil, io.EOF
	}
	row := make(sql.Row, len(it.positions))
	for i, pos := range it.positions {
		if pos < 0 {
			row[i] = &storage.Record{ID: record.ID, Row: slices.Clone(record.Row)}
		} else {
			row[i] = value.ToSQL(it.table.fields[it.table.picked[i]].Type, record.Row[pos], it.scope.Zone)
		}
	}
	return row, nil
}

func (it *rowIter) Close(*sql.Context) error {
	it.stop()
	delete(it.scope.scans, it)
	return nil
}
