package repair

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// repairComparisons gives the comparisons in a node a form to which the engine gives the right answer.
// Otherwise a DELETE could match the wrong rows.
func repairComparisons(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
	n, same, err := transform.OneNodeExpressions(ctx, n, repairComparison)
	if err != nil {
		return nil, same, err
	}
	n, coercedSame, err := transform.OneNodeExpressions(ctx, n, CoerceDates)
	if err != nil {
		return nil, same, err
	}
	n, foldedSame, err := foldDates(ctx, n)
	return n, same && coercedSame && foldedSame, err
}

// foldDates makes literals of the constant dates in a node's comparisons. It leaves aggregates
// alone, since the nodes above refer to each by its text, and the engine checks that in a subquery.
func foldDates(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
	node, ok := n.(sql.Expressioner)
	if !ok {
		return n, transform.SameTree, nil
	}
	exprs := slices.Clone(node.Expressions())
	same := transform.SameTree
	for i, e := range exprs {
		if _, isAggregate := e.(sql.Aggregation); isAggregate {
			continue
		}
		folded, foldedSame, err := transform.Expr(ctx, e, dates.Fold)
		if err != nil {
			return nil, same, err
		}
		exprs[i] = folded
		same = same && foldedSame
	}
	if same {
		return n, same, nil
	}
	n, err := node.WithExpressions(ctx, exprs...)
	return n, same, err
}

// CoerceDates rewrites one node of an expression, so that it reads dates and times as MySQL does.
func CoerceDates(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	return dates.Coerce(ctx, e, tables.ScopeOf(ctx).Zone)
}

// repairComparison is repairComparisons for one node of an expression.
func repairComparison(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	switch e := e.(type) {
	case *plan.Subquery:
		query, same, err := transform.NodeWithOpaque(ctx, e.Query, repairComparisons)
		return e.WithQuery(query), same, err
	case *plan.InSubquery:
		if repaired := repairInSubquery(ctx, e); repaired != nil {
			return repaired, transform.NewTree, nil
		}
	case *plan.ExistsSubquery:
		if e.Query.CanCacheResults() {
			return &cachedUnjoined{unjoined: unjoined{e}}, transform.NewTree, nil
		}
	case *expression.InTuple:
		if equalities := inAsEqualities(ctx, e); equalities != nil {
			return equalities, transform.NewTree, nil
		}
		if fit := fitterFor(ctx, e.Children()); fit != nil {
			return fitOperands(ctx, e, fit)
		}
	case expression.Comparer, *expression.Between:
		if subquery := comparedSubquery(ctx, e); subquery != nil {
			hidden, err := e.WithChildren(ctx, e.Children()[0], &unjoined{subquery})
			return hidden, transform.NewTree, err
		}
		if fit := fitterFor(ctx, e.Children()); fit != nil {
			return fitOperands(ctx, e, fit)
		}
	}
	return e, transform.SameTree, nil
}

// A fitter returns a constant in a form that suits what it is compared with, or nil if it needs no other.
type fitter func(ctx *sql.Context, v any) sql.Expression

// fitterFor returns the fitter for the constants among a comparison's operands, or nil.
func fitterFor(ctx *sql.Context, operands []sql.Expression) fitter {
	_, isList := operands[len(operands)-1].(expression.Tuple)
	for _, operand := range operands {
		switch {
		case !operand.Resolved():
		case types.IsTime(operand.Type(ctx)):
			return fitTime
		case types.IsSigned(operand.Type(ctx)) && !isConstant(operand):
			return fitInteger
		case types.IsFloat(operand.Type(ctx)) && !isConstant(operand) && !isList:
			return fitFloat(operand.Type(ctx))
		}
	}
	return nil
}

func isConstant(e sql.Expression) bool {
	switch e := e.(type) {
	case *expression.Literal, *expression.UserVar:
		return true
	case *function.Coalesce: // The session wraps a decimal constant in COALESCE, to shield it from the binder.
		return len(e.Children()) == 1 && e.Resolved() && isConstant(e.Children()[0])
	default:
		return false
	}
}

// fitTime moves '2024-01-01 00:00:00+02:00' to the session's zone. The engine would move it to UTC.
func fitTime(ctx *sql.Context, v any) sql.Expression {
	if wall, zoned, _ := value.WallOf(v, tables.ScopeOf(ctx).Zone); zoned {
		return expression.NewLiteral(wall, types.DatetimeMaxPrecision)
	}
	return nil
}

// fitInteger turns a string or an unsigned integer into a signed integer, as MySQL does.
// The engine would compare them as floating-point numbers, where large ids collide.
func fitInteger(_ *sql.Context, v any) sql.Expression {
	switch v.(type) {
	case string, uint8, uint16, uint32, uint64:
		if n, err := value.Integer(v); err == nil {
			return expression.NewLiteral(n, types.Int64)
		}
	}
	return nil
}

// fitFloat turns a decimal into a floating-point number, as MySQL does. The engine would turn
// the other side into a decimal instead, and any value from 1e35 on into 0.
func fitFloat(other sql.Type) fitter {
	return func(_ *sql.Context, v any) sql.Expression {
		d, ok := v.(*apd.Decimal)
		if !ok {
			return nil
		}
		f, _ := d.Float64() // No decimal of SQL's is out of range.

		// A FLOAT that shows as 0.1 equals 0.1.
		shown, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, 32), 64)
		if other == types.Float32 && shown == f {
			return expression.NewLiteral(float32(f), other)
		}
		return expression.NewLiteral(f, types.Float64)
	}
}

// fitOperands applies a fitter to the constants among the operands of e, and to those in a list.
func fitOperands(ctx *sql.Context, e sql.Expression, fit fitter) (sql.Expression, transform.TreeIdentity, error) {
	operands := slices.Clone(e.Children())
	same := transform.SameTree
	for i, operand := range operands {
		if list, ok := operand.(expression.Tuple); ok {
			fitted, listSame, err := fitOperands(ctx, list, fit)
			if err != nil {
				return nil, same, err
			}
			operands[i] = fitted
			same = same && listSame
		} else if isConstant(operand) {
			v, err := operand.Eval(ctx, nil)
			if err != nil {
				return nil, same, err
			}
			if fitted := fit(ctx, v); fitted != nil {
				operands[i] = fitted
				same = transform.NewTree
			}
		}
	}

	if _, isList := e.(expression.Tuple); isList && e.Resolved() {
		if moved := sortWidestFirst(ctx, operands); moved {
			same = transform.NewTree
		}
	}
	if same {
		return e, same, nil
	}
	fitted, err := e.WithChildren(ctx, operands...)
	return fitted, same, err
}

// sortWidestFirst sorts an IN list by type, and reports whether that changed it.
// The engine converts the list to the type of its first value, and so would find 2 in (1, 1.6).
func sortWidestFirst(ctx *sql.Context, list []sql.Expression) bool {
	widerFirst := func(a, b sql.Expression) int { return cmp.Compare(width(b.Type(ctx)), width(a.Type(ctx))) }
	if slices.IsSortedFunc(list, widerFirst) {
		return false
	}
	slices.SortStableFunc(list, widerFirst)
	return true
}

// width ranks NULL below the signed integers, and those below every other type.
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

// inAsEqualities rewrites "column IN (a, b)" as "column = a OR column = b" where the engine's hash of
// the list would be wrong, and otherwise returns nil. For a decimal of more than 35 whole digits the
// hash takes a large value for 0, and for a TIME it finds nothing.
func inAsEqualities(ctx *sql.Context, in *expression.InTuple) sql.Expression {
	const hashedDigits = 35
	column, isColumn := in.Left().(*expression.GetField)
	list, isList := in.Right().(expression.Tuple)
	if !isColumn || !isList {
		return nil
	}
	decimal, isDecimal := column.Type(ctx).(sql.DecimalType)
	isWide := isDecimal && decimal.Precision()-decimal.Scale() > hashedDigits
	if !isWide && !types.IsTimespan(column.Type(ctx)) {
		return nil
	}
	return anyEquals(column, list)
}

// anyEquals joins the equalities with OR in a balanced tree, since a list may be long.
func anyEquals(column sql.Expression, list []sql.Expression) sql.Expression {
	if len(list) == 1 {
		return expression.NewEquals(column, list[0])
	}
	half := len(list) / 2
	return expression.NewOr(anyEquals(column, list[:half]), anyEquals(column, list[half:]))
}
