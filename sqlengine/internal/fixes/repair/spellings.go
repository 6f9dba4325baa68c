package repair

import (
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// separateSpellings keeps apart the aggregates and window functions of a query that differ only in the case
// of a string, such as MAX(DATE_FORMAT(d, '%m')) and MAX(DATE_FORMAT(d, '%M')). The engine knows them by their
// text in lower case, and would compute just one. So each further spelling goes into one more COALESCE.
func separateSpellings(sel *ast.Select) error {
	spellings := map[string][]string{}
	var inside, outside func(ast.Expr) ast.Expr
	inside = func(e ast.Expr) ast.Expr {
		literal, ok := e.(*ast.SQLVal)
		if !ok || literal.Type != ast.StrVal {
			editBelow(e, inside)
			return e
		}
		text := string(literal.Val)
		key := strings.ToLower(text)
		if !slices.Contains(spellings[key], text) {
			spellings[key] = append(spellings[key], text)
		}
		for range slices.Index(spellings[key], text) {
			e = call("coalesce", e)
		}
		return e
	}
	outside = func(e ast.Expr) ast.Expr {
		if isAggregate(e) || isWindowCall(e) {
			editBelow(e, inside)
		} else if !isSubquery(e) {
			editBelow(e, outside)
		}
		return e
	}
	for _, part := range []ast.SQLNode{sel.SelectExprs, sel.Having, sel.OrderBy} {
		editBelow(part, outside)
	}
	return nil
}
