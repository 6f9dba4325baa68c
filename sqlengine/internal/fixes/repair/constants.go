package repair

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/tables"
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
			if subquery, ok := e.RightChild.(*plan.Subquery); ok && computes(ctx, subquery.Query) {
				return &unjoined{e}, transform.NewTree, nil
			}
		case *plan.ExistsSubquery:
			if e.Query.CanCacheResults() {
				return &once{unjoined: unjoined{e}}, transform.NewTree, nil
			}
		case *expression.InTuple:
			if hidden := unhashed(ctx, e); hidden != nil {
				return hidden, transform.NewTree, nil
			}
			if fit := fitterFor(ctx, e.Children()); fit != nil {
				return fitOperands(ctx, e, fit)
			}
		case expression.Comparer, *expression.Between:
			if subquery, ok := e.Children()[1].(*plan.Subquery); ok && len(e.Children()) == 2 && e.Resolved() && !types.IsTuple(subquery.Type(ctx)) {
				hidden, err := e.WithChildren(ctx, e.Children()[0], &unjoined{subquery})
				return hidden, transform.NewTree, err
			}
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
	case *function.Coalesce: // which shields a decimal from the binder
		return len(e.Children()) == 1 && e.Resolved() && isConstant(e.Children()[0])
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
	if wall, zoned, _ := value.WallOf(v, tables.ScopeOf(ctx).Zone); zoned {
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

// fitFloat makes a decimal a floating-point number, as MySQL does. The engine
// would make a decimal of the other side, and 0 of any value from 1e35.
func fitFloat(other sql.Type) fitter {
	return func(_ *sql.Context, v any) sql.Expression {
		d, ok := v.(*apd.Decimal)
		if !ok {
			return nil
		}
		f, _ := d.Float64() // No decimal of SQL's is out of range.
		// A FLOAT that shows as 0.1 equals 0.1.
		if shown, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, 32), 64); other == types.Float32 && shown == f {
			return expression.NewLiteral(float32(f), other)
		}
		return expression.NewLiteral(f, types.Float64)
	}
}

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

// unhashed spells out the IN of a decimal column with more than 35 whole digits,
// where the engine's hash would take a larger value for 0, and that of a TIME column,
// where it would find nothing. It returns nil for another.
func unhashed(ctx *sql.Context, in *expression.InTuple) sql.Expression {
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

// anyEquals keeps its tree shallow, since a list may be long.
func anyEquals(column sql.Expression, list []sql.Expression) sql.Expression {
	if len(list) == 1 {
		return expression.NewEquals(column, list[0])
	}
	return expression.NewOr(anyEquals(column, list[:len(list)/2]), anyEquals(column, list[len(list)/2:]))
}
