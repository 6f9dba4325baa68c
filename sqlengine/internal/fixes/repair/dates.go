package repair

import (
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
)

// dateWords has a word of each syntax that callDateFunctions rewrites.
var dateWords = []string{"interval", "timestampadd", "timestampdiff", "extract", "cast", "convert"}

// callDateFunctions turns the special syntax for dates into plain calls, which
// reach package dates. The engine would bind that syntax to its own functions.
func callDateFunctions(lowerText string, stmt ast.Statement) {
	if strings.Contains(lowerText, "recursive") {
		_ = each(stmt, keepAnchorTypes) // It cannot fail.
	}
	if !slices.ContainsFunc(dateWords, func(word string) bool { return strings.Contains(lowerText, word) }) {
		return
	}
	var edit func(ast.Expr) ast.Expr
	edit = func(e ast.Expr) ast.Expr {
		editBelow(e, edit)
		return dateCall(e)
	}
	editBelow(stmt, edit)
}

// dateCall returns the call that an expression stands for, or else the expression.
func dateCall(e ast.Expr) ast.Expr {
	switch e := e.(type) {
	case *ast.BinaryExpr:
		switch {
		case e.Operator == ast.PlusStr && isInterval(e.Right):
			return call("date_add", e.Left, e.Right)
		case e.Operator == ast.PlusStr && isInterval(e.Left):
			return call("date_add", e.Right, e.Left)
		case e.Operator == ast.MinusStr && isInterval(e.Right):
			return call("date_sub", e.Left, e.Right)
		}
	case *ast.TimestampFuncExpr:
		if e.Name == "timestampadd" {
			return call("date_add", e.Expr2, &ast.IntervalExpr{Expr: e.Expr1, Unit: e.Unit})
		}
		return call("timestampdiff", e.Expr1, e.Expr2, ast.NewStrVal([]byte(e.Unit)))
	case *ast.ExtractFuncExpr:
		return call("extract", e.Expr, ast.NewStrVal([]byte(e.Unit)))
	case *ast.ConvertExpr:
		switch name := strings.ToLower(e.Type.Type); name {
		case "date", "datetime", "time", "year":
			if e.Type.Length == nil {
				return call(dates.CastPrefix+name, e.Expr)
			}
			return call(dates.CastPrefix+name, e.Expr, e.Type.Length)
		}
	}
	return e
}

// keepAnchorTypes marks the columns of the first SELECT of each recursive query.
// The engine would widen a DATE there to a DATETIME, and so give a series of days a time.
func keepAnchorTypes(with *ast.With) error {
	for _, cte := range with.Ctes {
		for _, item := range anchorItems(cte) {
			if item, ok := item.(*ast.AliasedExpr); ok && with.Recursive {
				if _, isColumn := item.Expr.(*ast.ColName); isColumn {
					item.As = ast.NewColIdent(columnName(item))
				}
				item.Expr = call(dates.KeepType, item.Expr)
			}
		}
	}
	return nil
}

// anchorItems returns the select list of the first of two SELECTs, if the second reads the query that they make.
func anchorItems(cte *ast.CommonTableExpr) ast.SelectExprs {
	subquery, ok := cte.Expr.(*ast.Subquery)
	if !ok {
		return nil
	}
	union, ok := subquery.Select.(*ast.SetOp)
	if !ok {
		return nil
	}
	anchor, ok := union.Left.(*ast.Select)
	recurs := false
	_ = each(union.Right, func(source *ast.AliasedTableExpr) error { // This visitor cannot fail.
		name, _ := source.Expr.(ast.TableName)
		recurs = recurs || name.DbQualifier.IsEmpty() && strings.EqualFold(name.Name.String(), cte.As.String())
		return nil
	})
	if !ok || !recurs {
		return nil
	}
	return anchor.SelectExprs
}

// TypedLiteral returns the string of a literal such as DATE '2024-01-31', which Parse has made a call.
func TypedLiteral(f *ast.FuncExpr) (ast.Expr, bool) {
	if !strings.HasPrefix(f.Name.Lowered(), dates.LiteralPrefix) || !dates.Has(f.Name.Lowered()) || len(f.Exprs) != 1 {
		return nil, false
	}
	arg, ok := f.Exprs[0].(*ast.AliasedExpr)
	if !ok {
		return nil, false
	}
	return arg.Expr, true
}

func isInterval(e ast.Expr) bool {
	_, ok := e.(*ast.IntervalExpr)
	return ok
}
