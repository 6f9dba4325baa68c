package query

import (
	"errors"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/fixes/repair"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// Evaluate returns the value of an expression in one of Sinter's own statements.
func Evaluate(env *exec.Env, text grammar.Expr) (any, error) {
	values, err := EvaluateAll(env, []grammar.Expr{text})
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// EvaluateAll is like Evaluate for several expressions.
func EvaluateAll(env *exec.Env, texts []grammar.Expr) ([]any, error) {
	exprs := make([]ast.Expr, len(texts))
	for i, text := range texts {
		expr, err := ParseExpr(env, text)
		if err != nil {
			return nil, err
		}
		exprs[i] = expr
	}
	return Values(env, exprs)
}

// ParseExpr is like Parse for one expression.
func ParseExpr(env *exec.Env, text grammar.Expr) (ast.Expr, error) {
	stmt, err := Parse(env, "SELECT ("+string(text)+")")
	if err != nil && !errors.Is(err, ErrSyntax) {
		return nil, err
	}
	sel, ok := stmt.(*ast.Select)
	if err != nil || !ok || len(sel.SelectExprs) != 1 {
		return nil, fault.Errorf(ErrSyntax, "syntax error: %.80s is not a valid expression", text)
	}
	return sel.SelectExprs[0].(*ast.AliasedExpr).Expr, nil
}

// Values evaluates parsed expressions, which may refer to tables only in subqueries. It takes the
// cheapest way for each, because a long INSERT has very many.
func Values(env *exec.Env, exprs []ast.Expr) ([]any, error) {
	values := make([]any, len(exprs))
	var needQuery []ast.Expr
	var positions []int // where the value of each of needQuery goes
	for i, e := range exprs {
		v, ok := constant(env, e)
		if !ok {
			v, ok = scalar(env, e)
		}
		if !ok {
			needQuery = append(needQuery, e)
			positions = append(positions, i)
		}
		values[i] = v
	}
	if needQuery == nil {
		return values, nil
	}

	keep := func(row sql.Row) error {
		for i, position := range positions {
			values[position] = row[i]
		}
		return nil
	}
	err := Each(env, &ast.Select{SelectExprs: SelectList(needQuery)}, Visitor{Row: keep})
	return values, err
}

// SelectList makes the columns of a query from expressions. It gives each a name of its own, so that
// the planner neither merges two of them nor lets one hide a table's column from ORDER BY.
func SelectList(exprs []ast.Expr) ast.SelectExprs {
	list := make(ast.SelectExprs, len(exprs))
	for i, e := range exprs {
		list[i] = &ast.AliasedExpr{Expr: e, As: ast.NewColIdent("(value " + strconv.Itoa(i+1) + ")")}
	}
	return list
}

// scalar evaluates an expression without planning a query. It reports false for whatever goes
// wrong, since a query will then either succeed or give the proper error.
func scalar(env *exec.Env, e ast.Expr) (v any, ok bool) {
	defer func() {
		if recover() != nil { // The binder reports errors by panicking.
			ok = false
		}
	}()

	expr := env.ScalarBinder().BuildScalarWithTable(e, nil)
	if transform.InspectExpr(env.Ctx, expr, isSubquery) || types.IsTuple(expr.Type(env.Ctx)) {
		return nil, false
	}
	for _, mend := range []transform.ExprFunc{repair.CoerceDates, repair.CheckOverflow} {
		var err error
		if expr, _, err = transform.Expr(env.Ctx, expr, mend); err != nil {
			return nil, false
		}
	}
	v, err := expr.Eval(env.Ctx, nil)
	return v, err == nil
}

func isSubquery(_ *sql.Context, e sql.Expression) bool {
	switch e.(type) {
	case *plan.Subquery, *plan.ExistsSubquery:
		return true
	default:
		return false
	}
}

// constant reads a literal or a parameter exactly, however many digits it has. It reports false for
// any other expression.
func constant(env *exec.Env, e ast.Expr) (any, bool) {
	switch e := e.(type) {
	case *ast.NullVal:
		return nil, true
	case ast.BoolVal:
		return bool(e), true
	case *ast.ParenExpr:
		return constant(env, e.Expr)
	case *ast.FuncExpr:
		if text, ok := repair.TypedLiteral(e); ok { // Whatever takes the value reads the text by its own type.
			return constant(env, text)
		}
	case *ast.UnaryExpr:
		if v, ok := e.Expr.(*ast.SQLVal); ok && e.Operator == ast.UMinusStr && v.Type == ast.FloatVal {
			return parseNumber("-" + string(v.Val))
		}
	case *ast.SQLVal:
		switch e.Type {
		case ast.StrVal:
			return string(e.Val), true
		case ast.IntVal, ast.FloatVal:
			return parseNumber(string(e.Val))
		case ast.ValArg:
			return env.Param(string(e.Val[1:])) // The name follows a colon.
		}
	}
	return nil, false
}

func parseNumber(s string) (any, bool) {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return n, true
	}
	if strings.ContainsAny(s, "eE") {
		f, err := strconv.ParseFloat(s, 64)
		return f, err == nil
	}
	d, _, err := apd.NewFromString(s)
	return d, err == nil
}
