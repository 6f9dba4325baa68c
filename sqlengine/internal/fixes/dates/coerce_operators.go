package dates

import (
	"slices"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	engine "github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// Coerce rewrites one node of an expression. If it is an operator, it then gets each date or time in the form
// in which MySQL's takes it. zone is the session's.
func Coerce(ctx *sql.Context, e sql.Expression, zone *time.Location) (sql.Expression, transform.TreeIdentity, error) {
	if !e.Resolved() {
		return e, transform.SameTree, nil
	}
	var coerce coercion
	switch e := e.(type) {
	case *expression.Arithmetic, *expression.Div, *expression.IntDiv, *expression.Mod, *expression.UnaryMinus:
		coerce = asNumber
	case *expression.BitOp:
		coerce = asInteger
	case *expression.Like, *engine.RegexpLike, *engine.Substring, *engine.Trim, *expression.ConvertUsing:
		coerce = asText
	case *aggregation.GroupConcat:
		coerce = asText // Its ORDER BY gets text too, which has the same order.
	case *expression.Convert:
		coerce = forType(e.Type(ctx))
	case *expression.Case:
		return coerceCase(ctx, e, zone)
	case *expression.InTuple:
		return coerceIn(ctx, e, zone)
	case expression.Comparer, *expression.Between:
		coerce = compared(ctx, e.Children(), zone)
	default:
		return e, transform.SameTree, nil
	}

	operands, changed := coerce.apply(ctx, e.Children())
	if !changed {
		return e, transform.SameTree, nil
	}
	coerced, err := e.WithChildren(ctx, operands...)
	return coerced, transform.NewTree, err
}

func unchanged(*sql.Context, sql.Expression) sql.Expression { return nil }

// forType returns the coercion for a date or time that the engine is going to convert to a type.
func forType(t sql.Type) coercion {
	switch {
	case types.IsText(t):
		return asText
	case types.IsJSON(t):
		return asJSON
	case types.IsInteger(t):
		return asInteger
	case types.IsNumber(t):
		return asNumber
	default:
		return unchanged
	}
}

func coerceCase(
	ctx *sql.Context, e *expression.Case, zone *time.Location,
) (sql.Expression, transform.TreeIdentity, error) {
	coerce := coercion(asText)
	if t := e.Type(ctx); IsTemporal(t) {
		coerce = asType(t, zone)
	}
	results := []sql.Expression{e.Else}
	for _, branch := range e.Branches {
		results = append(results, branch.Value)
	}
	results, changed := coerce.apply(ctx, results)
	if !changed {
		return e, transform.SameTree, nil
	}

	branches := slices.Clone(e.Branches)
	for i := range branches {
		branches[i].Value = results[i+1]
	}
	return expression.NewCase(e.Expr, branches, results[0]), transform.NewTree, nil
}

func coerceIn(
	ctx *sql.Context, e *expression.InTuple, zone *time.Location,
) (sql.Expression, transform.TreeIdentity, error) {
	list, ok := e.Right().(expression.Tuple)
	if !ok {
		return e, transform.SameTree, nil
	}
	operands := append([]sql.Expression{e.Left()}, list...)
	operands, changed := compared(ctx, operands, zone).apply(ctx, operands)
	if !changed {
		return e, transform.SameTree, nil
	}
	return expression.NewInTuple(operands[0], expression.Tuple(operands[1:])), transform.NewTree, nil
}

// CoerceMembership returns the left side of "x IN (subquery)" and the subquery's column
// as values of one type, if one is a date or time and the other is of another type.
func CoerceMembership(ctx *sql.Context, x, column sql.Expression, zone *time.Location) ([]sql.Expression, bool) {
	both := []sql.Expression{x, column}
	common, _ := commonType(ctx, both)
	if common == nil || x.Type(ctx).Equals(column.Type(ctx)) {
		return nil, false
	}
	both, _ = compared(ctx, both, zone).apply(ctx, both)
	both, _ = alike(ctx, both, zone).apply(ctx, both)
	return both, true
}

// compared returns the coercion for operands that are compared. Next to a date, text is read as a date, and
// so is a constant number that can be one. With any other number, it is the date that becomes a number.
func compared(ctx *sql.Context, operands []sql.Expression, zone *time.Location) coercion {
	common, _ := commonType(ctx, operands)
	kind, ok := kindOf(common)
	if !ok {
		return unchanged
	}
	fromNumber := civil.Number.Time
	if kind != civil.Time {
		kind = civil.Datetime
		fromNumber = civil.Number.Date
	}
	for _, e := range operands {
		if types.IsNumber(e.Type(ctx)) && !readsAs(constant(ctx, e), fromNumber) {
			return asNumber
		}
	}

	target := typeOf(kind, civil.MaxDigits)
	return func(ctx *sql.Context, e sql.Expression) sql.Expression {
		t := e.Type(ctx)
		own, isTemporal := kindOf(t)
		switch {
		case types.IsText(t), types.IsNumber(t):
			return strictly(implicitCall("as_"+target.String(), e, zone).converts(target))
		case isTemporal && own == civil.Time:
			return asType(target, zone)(ctx, e)
		default:
			return nil // The engine compares a DATE with a DATETIME as it should.
		}
	}
}

// readsAs reports whether a constant number is a valid date or time.
func readsAs(number any, read func(civil.Number) (civil.Value, bool)) bool {
	n, whole := civil.ReadNumber(value.Text(number))
	v, ok := read(n)
	return whole && ok && (v.Kind == civil.Time || v.Complete())
}

// strictly makes a conversion fail on a value that is no date, since a condition that took it for NULL
// could match the wrong rows unnoticed.
func strictly(c *Call) *Call {
	c.strict = true
	return c
}

// Fold rewrites one node of an expression. If it is a constant that [Coerce] has made a date for
// a comparison, it becomes a literal, by which a scan can skip files and compare whole batches.
func Fold(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	if c, ok := e.(*Call); ok && c.strict {
		if v := constant(ctx, c); v != nil {
			return expression.NewLiteral(v, c.typ), transform.NewTree, nil
		}
	}
	return e, transform.SameTree, nil
}
