package tables

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// fitConstants gives the constants of a comparison a form in which the engine
// compares them rightly. Otherwise a DELETE could match the wrong rows.
func fitConstants(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
	return transform.OneNodeExpressions(ctx, n, func(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
		switch e := e.(type) {
		case *plan.Subquery:
			query, same, err := transform.NodeWithOpaque(ctx, e.Query, fitConstants)
			return e.WithQuery(query), same, err
		case *plan.InSubquery:
			// The engine finds nothing in a column that is NULL by type, where the answer is NULL.
			if e.Resolved() && e.RightChild.Type(ctx) == types.Null && !types.IsTuple(e.LeftChild.Type(ctx)) {
				return plan.NewInSubquery(ctx, expression.NewLiteral(nil, types.Null), e.RightChild), transform.NewTree, nil
			}
		case expression.Comparer, *expression.Between:
			if fit := fitterFor(ctx, e.Children()); fit != nil {
				return fitOperands(ctx, e, fit)
			}
		}
		return e, transform.SameTree, nil
	})
}

// A fitter returns a better form of a constant, or nil.
type fitter func(ctx *sql.Context, v any) sql.Expression

func fitterFor(ctx *sql.Context, operands []sql.Expression) fitter {
	for _, operand := range operands {
		switch {
		case !operand.Resolved():
		case types.IsTime(operand.Type(ctx)):
			return fitTime
		case types.IsSigned(operand.Type(ctx)) && !isConstant(operand):
			return fitInteger
		}
	}
	return nil
}

func isConstant(e sql.Expression) bool {
	switch e.(type) {
	case *expression.Literal, *expression.UserVar:
		return true
	default:
		return false
	}
}

// fitTime moves '2024-01-01 00:00:00+02:00' to the session's zone. The engine would move it to UTC.
// It also reads 20240101 and 20240101120000 as MySQL does, where the engine would match nothing.
func fitTime(ctx *sql.Context, v any) sql.Expression {
	if n, err := value.Integer(v); err == nil {
		for _, layout := range []string{"20060102", "20060102150405"} {
			if t, err := time.Parse(layout, strconv.FormatInt(n, 10)); err == nil {
				return expression.NewLiteral(t, types.DatetimeMaxPrecision)
			}
		}
	}
	if wall, zoned, _ := value.WallOf(v, ScopeOf(ctx).Zone); zoned {
		return expression.NewLiteral(wall, types.DatetimeMaxPrecision)
	}
	return nil
}

// fitInteger makes a signed integer of a string or an unsigned one, as MySQL
// does. The engine would compare as floating point, where large ids collide.
func fitInteger(_ *sql.Context, v any) sql.Expression {
	switch v.(type) {
	case string, uint8, uint16, uint32, uint64:
		if n, err := value.Integer(v); err == nil {
			return expression.NewLiteral(n, types.Int64)
		}
	}
	return nil
}

func fitOperands(ctx *sql.Context, e sql.Expression, fit fitter) (sql.Expression, transform.TreeIdentity, error) {
	operands, same := slices.Clone(e.Children()), transform.SameTree
	for i, operand := range operands {
		if list, ok := operand.(expression.Tuple); ok {
			fitted, listSame, err := fitOperands(ctx, list, fit)
			if err != nil {
				return nil, same, err
			}
			operands[i], same = fitted, same && listSame
		} else if isConstant(operand) {
			v, err := operand.Eval(ctx, nil)
			if err != nil {
				return nil, same, err
			}
			if fitted := fit(ctx, v); fitted != nil {
				operands[i], same = fitted, transform.NewTree
			}
		}
	}
	// The engine converts an IN list to the type of its first value, and would find 2 in (1, 1.6).
	widerFirst := func(a, b sql.Expression) int { return cmp.Compare(width(b.Type(ctx)), width(a.Type(ctx))) }
	if _, isList := e.(expression.Tuple); isList && e.Resolved() && !slices.IsSortedFunc(operands, widerFirst) {
		slices.SortStableFunc(operands, widerFirst)
		same = transform.NewTree
	}
	if same {
		return e, same, nil
	}
	fitted, err := e.WithChildren(ctx, operands...)
	return fitted, same, err
}

func width(t sql.Type) int {
	switch {
	case t == types.Null:
		return 0
	case types.IsSigned(t):
		return 1
	default:
		return 2
	}
}
