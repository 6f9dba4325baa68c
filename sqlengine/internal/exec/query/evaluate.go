package session

import (
	"errors"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/repair"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// evaluate returns the values of the expressions in one of our own statements.
func (x *execution) evaluate(texts ...grammar.Expr) ([]any, error) {
	exprs := make([]ast.Expr, len(texts))
	for i, text := range texts {
		var err error
		if exprs[i], err = x.parseExpr(text); err != nil {
			return nil, err
		}
	}
	return x.values(exprs)
}

func (x *execution) parseExpr(text grammar.Expr) (ast.Expr, error) {
	stmt, err := x.parse("SELECT (" + string(text) + ")")
	if err != nil && !errors.Is(err, errSyntax) {
		return nil, err
	}
	query, ok := stmt.(*ast.Select)
	if err != nil || !ok || len(query.SelectExprs) != 1 {
		return nil, fault.Errorf(errSyntax, "syntax error: %.80s is not a valid expression", text)
	}
	return query.SelectExprs[0].(*ast.AliasedExpr).Expr, nil
}

// values evaluates expressions that refer to no table but in subqueries.
func (x *execution) values(exprs []ast.Expr) ([]any, error) {
	values := make([]any, len(exprs))
	var hard []ast.Expr
	var places []int
	for i, e := range exprs {
		var ok bool
		if values[i], ok = x.constant(e); ok {
			continue
		}
		if values[i], ok = x.scalar(e); !ok {
			hard = append(hard, e)
			places = append(places, i)
		}
	}
	if hard == nil {
		return values, nil
	}
	return values, x.streamAll(&ast.Select{SelectExprs: selectList(hard)}, anySchema, func(row sql.Row) error {
		for i, place := range places {
			values[place] = row[i]
		}
		return nil
	})
}

// selectList names each column, so that the planner neither merges two nor
// lets one hide a table's column from ORDER BY.
func selectList(exprs []ast.Expr) ast.SelectExprs {
	list := make(ast.SelectExprs, len(exprs))
	for i, e := range exprs {
		list[i] = &ast.AliasedExpr{Expr: e, As: ast.NewColIdent("(value " + strconv.Itoa(i+1) + ")")}
	}
	return list
}

// scalar evaluates an expression without planning a query, which a long INSERT
// would feel. Whatever goes wrong here, a query will do or explain.
func (x *execution) scalar(e ast.Expr) (v any, ok bool) {
	defer func() { ok = recover() == nil && ok }() // The binder reports errors by panicking.
	if x.scalars == nil {
		x.scalars = x.newBinder(x.ctx)
	}
	expr := x.scalars.BuildScalarWithTable(e, nil)
	hasSubquery := transform.InspectExpr(x.ctx, expr, func(_ *sql.Context, e sql.Expression) bool {
		_, is := e.(*plan.Subquery)
		_, isExists := e.(*plan.ExistsSubquery)
		return is || isExists
	})
	if hasSubquery || types.IsTuple(expr.Type(x.ctx)) {
		return nil, false
	}
	expr, _, err := transform.Expr(x.ctx, expr, repair.CheckOverflow)
	if err == nil {
		v, err = expr.Eval(x.ctx, nil)
	}
	return v, err == nil
}

// constant reads a literal or parameter exactly, whatever its number of digits.
func (x *execution) constant(e ast.Expr) (any, bool) {
	switch e := e.(type) {
	case *ast.NullVal:
		return nil, true
	case ast.BoolVal:
		return bool(e), true
	case *ast.ParenExpr:
		return x.constant(e.Expr)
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
			if bound, ok := x.bindings[string(e.Val[1:])]; ok {
				return bound.(*expression.Literal).Value(), true
			}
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
