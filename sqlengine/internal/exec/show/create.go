package show

import (
	"encoding/hex"
	"errors"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// CreateTableSchema has the columns of SHOW CREATE TABLE.
var CreateTableSchema = sql.Schema{
	{Name: "Table", Type: types.LongText},
	{Name: "Create Table", Type: types.LongText},
}

// CreateTable carries out SHOW CREATE TABLE.
func CreateTable(env *exec.Env, n *grammar.ShowCreateTable) error {
	table, err := env.Table(n.Table)
	if exec.IsAbsent(err) || errors.Is(err, fault.ErrRefused) || errors.Is(err, fault.ErrUnsupported) {
		return createOtherTable(env, n.Table)
	}
	if err != nil {
		return err
	}
	create, err := createStatement(table)
	if err != nil {
		return err
	}
	return env.SendRows(CreateTableSchema, [][]any{{table.Name().Table, create.Format()}})
}

// createOtherTable leaves a name that no Iceberg table has to go-mysql-server. It may be that of a
// metadata table, or of a view in the database information_schema or sinter.
func createOtherTable(env *exec.Env, name grammar.TableName) error {
	quoted := sqltext.QuoteName(name.Table)
	if name.Database != "" {
		quoted = sqltext.QuoteName(name.Database, name.Table)
	}
	stmt, err := query.Parse(env, "SHOW CREATE TABLE "+quoted)
	if err != nil {
		return err
	}
	return query.Send(env, stmt)
}

// createStatement returns the statement that creates an empty table like the given one, without its secrets.
func createStatement(table *storage.Table) (*grammar.CreateTable, error) {
	def := exec.PublicDefinition(table)
	n := &grammar.CreateTable{
		Table:      grammar.TableName{Table: table.Name().Table},
		Columns:    def.Schema.Fields(),
		Defaults:   map[int]grammar.Expr{},
		Properties: def.Properties,
	}
	for _, id := range def.Schema.IdentifierFieldIDs {
		column, _ := def.Schema.FindColumnName(id)
		n.PrimaryKey = append(n.PrimaryKey, column)
	}
	for _, f := range def.PartitionBy {
		n.PartitionBy = append(n.PartitionBy, grammar.PartitionField(f))
	}
	for _, f := range def.OrderBy {
		column, _ := def.Schema.FindColumnName(f.SourceID())
		n.OrderBy = append(n.OrderBy, grammar.SortField{
			Column:     column,
			Transform:  f.Transform,
			Descending: f.Direction == icetable.SortDESC,
			NullsLast:  f.NullOrder == icetable.NullsLast,
		})
	}

	fields, err := iceberg.IndexByID(def.Schema)
	if err != nil {
		return nil, err
	}
	for id, f := range fields {
		if f.WriteDefault != nil {
			n.Defaults[id] = defaultLiteral(f)
		}
	}
	return n, nil
}

// defaultLiteral writes a field's default, which the metadata holds in a JSON form, as SQL.
func defaultLiteral(f iceberg.NestedField) grammar.Expr {
	switch f.Type.(type) {
	case iceberg.BinaryType, iceberg.FixedType:
		if b, err := hex.DecodeString(value.Text(f.WriteDefault)); err == nil {
			return grammar.Expr("x'" + hex.EncodeToString(b) + "'")
		}
	case iceberg.BooleanType:
		if f.WriteDefault == true {
			return "'1'"
		}
		return "'0'"
	}
	return grammar.Expr(sqltext.OneLineString(value.Text(f.WriteDefault)))
}
