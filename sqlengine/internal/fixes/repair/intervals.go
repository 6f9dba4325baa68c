package repair

import (
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// Intervals rewrites the sums with an INTERVAL in a statement, so that they keep fractions of a second.
// It takes the statement's text only to skip one that has none.
func Intervals(text string, stmt ast.Statement) error {
	if !strings.Contains(strings.ToLower(text), "interval") {
		return nil
	}
	return ast.Walk(keepFractions, stmt)
}

// keepFractions turns x + INTERVAL i into DATE_ADD(x, INTERVAL i), which means the
// same in MySQL. The engine's operator would round x to a whole second.
func keepFractions(node ast.SQLNode) (bool, error) {
	switch n := node.(type) {
	case *ast.AliasedExpr:
		if dateCall(n.Expr) != nil && n.InputExpression == "" {
			n.InputExpression = ast.String(n.Expr) // The result's column keeps its name.
		}
		n.Expr = withDateCalls(n.Expr)
	case *ast.AssignmentExpr:
		n.Expr = withDateCalls(n.Expr)
	case *ast.SetVarExpr:
		n.Expr = withDateCalls(n.Expr)
	case *ast.Order:
		n.Expr = withDateCalls(n.Expr)
	case *ast.Where:
		if n != nil {
			n.Expr = withDateCalls(n.Expr)
		}
	case *ast.AsOf:
		if n != nil {
			n.End = withDateCalls(n.End)
		}
	case *ast.JoinTableExpr:
		n.Condition.On = withDateCalls(n.Condition.On)
	case ast.GroupBy:
		allWithDateCalls(n)
	case ast.ValTuple:
		allWithDateCalls(n)
	case *ast.SetOp: // Walk does not visit these parts by itself.
		return true, ast.Walk(keepFractions, n.With, n.OrderBy)
	}
	return true, nil
}

func allWithDateCalls(exprs []ast.Expr) {
	for i, e := range exprs {
		exprs[i] = withDateCalls(e)
	}
}

// withDateCalls rewrites the outermost sums of an expression. Their operands
// become arguments, which keepFractions visits in turn.
func withDateCalls(root ast.Expr) ast.Expr {
	if root == nil {
		return nil
	}
	var sums []*ast.BinaryExpr
	_ = ast.Walk(func(node ast.SQLNode) (bool, error) { // Walk fails only if this function does.
		switch n := node.(type) {
		case *ast.BinaryExpr:
			if dateCall(n) != nil {
				sums = append(sums, n)
				return false, nil
			}
		case *ast.Subquery, *ast.AliasedExpr, ast.ValTuple:
			return false, nil
		}
		return true, nil
	}, root)
	for _, sum := range sums {
		root = ast.ReplaceExpr(root, sum, dateCall(sum))
	}
	return root
}

// dateCall returns the call that a sum with an interval stands for, or nil for any other expression.
func dateCall(e ast.Expr) ast.Expr {
	sum, ok := e.(*ast.BinaryExpr)
	if !ok {
		return nil
	}
	when, interval := sum.Left, sum.Right
	var name string
	switch sum.Operator {
	case ast.PlusStr:
		name = "date_add"
		if isInterval(when) {
			when, interval = interval, when
		}
	case ast.MinusStr:
		name = "date_sub"
	default:
		return nil
	}
	if !isInterval(interval) {
		return nil
	}

	args := ast.SelectExprs{&ast.AliasedExpr{Expr: when}, &ast.AliasedExpr{Expr: interval}}
	return &ast.FuncExpr{Name: ast.NewColIdent(name), Exprs: args}
}

func isInterval(e ast.Expr) bool {
	_, ok := e.(*ast.IntervalExpr)
	return ok
}
