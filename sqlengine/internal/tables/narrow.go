package tables

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
)

// narrowView tells a view which tables the filter above it asks for. A view of tables' health would
// otherwise read the manifests, which are the lists of files, of every table in the catalog.
func narrowView(ctx *sql.Context, view *viewTable, filter sql.Expression, own sql.ColSet) sql.Table {
	narrowed := *view
	for _, condition := range expression.SplitConjunction(ctx, filter) {
		if names := tableNames(condition, own); names != nil {
			narrowed.only = names
		}
	}
	return &narrowed
}

// tableNames returns the strings of table_name = 'a' or table_name IN ('a', 'b'), and nil for any other condition.
func tableNames(condition sql.Expression, own sql.ColSet) []string {
	switch condition.(type) {
	case *expression.Equals, *expression.InTuple, *expression.HashInTuple:
	default:
		return nil
	}
	compared := condition.(expression.Comparer)
	field, ok := compared.Left().(*expression.GetField)
	if !ok || !own.Contains(field.Id()) || !strings.EqualFold(field.Name(), "table_name") {
		return nil
	}

	values, ok := compared.Right().(expression.Tuple)
	if !ok {
		values = expression.Tuple{compared.Right()}
	}
	var names []string
	for _, e := range values {
		literal, ok := e.(*expression.Literal)
		if !ok {
			return nil
		}
		name, ok := literal.Value().(string)
		if !ok {
			return nil
		}
		names = append(names, name)
	}
	return names
}
