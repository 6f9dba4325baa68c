package repair

import (
	"slices"
	"strconv"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// groupByPosition names a key of GROUP BY by its position if the select list has it under an alias.
// After HAVING, the engine would otherwise refuse ORDER BY on that alias as not being in the group.
func groupByPosition(sel *ast.Select) error {
	isStar := func(item ast.SelectExpr) bool {
		_, ok := item.(*ast.AliasedExpr)
		return !ok
	}
	if sel.Having == nil || len(sel.OrderBy) == 0 || slices.ContainsFunc(sel.SelectExprs, isStar) {
		return nil
	}
	for i, key := range sel.GroupBy {
		switch key.(type) {
		case *ast.ColName, *ast.SQLVal:
			continue
		}
		text := ast.String(key)
		same := func(item ast.SelectExpr) bool {
			aliased := item.(*ast.AliasedExpr)
			return !aliased.As.IsEmpty() && ast.String(aliased.Expr) == text
		}
		if place := slices.IndexFunc(sel.SelectExprs, same); place >= 0 {
			sel.GroupBy[i] = ast.NewIntVal([]byte(strconv.Itoa(place + 1)))
		}
	}
	return nil
}
