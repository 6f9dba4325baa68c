package write

import (
	"time"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
)

// The value of a DATE looks like that of a DATETIME at midnight. Only its type says
// that a string column is to get no time of day, so it is spelled while that is known.

// spellDates wraps each expression for a string column in a call that makes text of a DATE.
func spellDates(exprs []ast.Expr, fields []iceberg.NestedField, columns []int) {
	for i, e := range exprs[:min(len(exprs), len(columns))] {
		switch e.(type) {
		case *ast.SQLVal, *ast.NullVal:
			continue
		}
		if fields[columns[i]].Type.Equals(iceberg.PrimitiveTypes.String) {
			args := ast.SelectExprs{&ast.AliasedExpr{Expr: e}}
			exprs[i] = &ast.FuncExpr{Name: ast.NewColIdent(dates.SpellDate), Exprs: args}
		}
	}
}

// spellDatesInRow does the same for the values of a query. It returns a copy of the row if it changes any.
func spellDatesInRow(row sql.Row, schema sql.Schema, fields []iceberg.NestedField, columns []int) sql.Row {
	for i, v := range row {
		date, ok := v.(time.Time)
		if ok && types.IsDateType(schema[i].Type) && fields[columns[i]].Type.Equals(iceberg.PrimitiveTypes.String) {
			row = row.Copy()
			row[i] = date.Format(time.DateOnly)
		}
	}
	return row
}
