package session

import (
	"errors"
	"maps"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

var showCreateSchema = sql.Schema{{Name: "Table", Type: types.LongText}, {Name: "Create Table", Type: types.LongText}}

func (x *execution) showCreateTable(n *grammar.ShowCreateTable) error {
	t, err := x.table(n.Table)
	if isAbsent(err) || errors.Is(err, fault.ErrRefused) || errors.Is(err, fault.ErrUnsupported) {
		// It may be a metadata table or one of information_schema or sinter.
		name := sqltext.QuoteName(n.Table.Table)
		if n.Table.Database != "" {
			name = sqltext.QuoteName(n.Table.Database, n.Table.Table)
		}
		stmt, err := x.parse("SHOW CREATE TABLE " + name)
		if err != nil {
			return err
		}
		return x.query(stmt)
	} else if err != nil {
		return err
	}
	create, err := creation(t)
	if err != nil {
		return err
	}
	return x.sendRows(showCreateSchema, [][]any{{t.Name().Table, create.Format()}})
}

// creation returns the statement that creates an empty table like t, but for its secrets.
func creation(t *storage.Table) (*grammar.CreateTable, error) {
	def := t.Definition()
	maps.DeleteFunc(def.Properties, func(key, _ string) bool { return isSecret(key) })
	n := &grammar.CreateTable{
		Table: grammar.TableName{Table: t.Name().Table}, Columns: def.Schema.Fields(), Defaults: map[int]grammar.Expr{}, Properties: def.Properties,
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
			Column: column, Transform: f.Transform, Descending: f.Direction == table.SortDESC, NullsLast: f.NullOrder == table.NullsLast,
		})
	}
	fields, err := iceberg.IndexByID(def.Schema)
	for id, f := range fields {
		if f.WriteDefault != nil {
			n.Defaults[id] = defaultText(f)
		}
	}
	return n, err
}
