package dates

import (
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	engine "github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
)

// A Call is a call of one of this package's functions. It keeps no state, so threads may share it.
type Call struct {
	name string
	args []sql.Expression
	zone *time.Location // the session's

	typ sql.Type
	// apply computes the result, which may be a civil.Value. It is ignored if the input has failed.
	apply func(*input) any

	unit     string // of the INTERVAL that the last argument counts
	takesDay bool   // the time of day of the first argument does not matter
	implicit bool   // the statement does not spell the call out
	strict   bool   // an argument that is no date is an error
	volatile bool
}

var (
	_ sql.FunctionExpression = (*Call)(nil)
	_ sql.CollationCoercible = (*Call)(nil)
)

// returns completes a call.
func (c *Call) returns(t sql.Type, apply func(*input) any) (sql.Expression, error) {
	c.typ = t
	c.apply = apply
	return c, nil
}

// returning is the maker of a function whose result always has one type.
func returning(t sql.Type, apply func(*input) any) maker {
	return func(_ *sql.Context, c *Call) (sql.Expression, error) { return c.returns(t, apply) }
}

// IsPure reports whether the same arguments give the same result throughout a statement.
func (c *Call) IsPure() bool { return !c.volatile }

// TakesDay reports whether the call ignores the time of day of its first argument.
func (c *Call) TakesDay() bool { return c.takesDay }

// FunctionName implements sql.FunctionExpression.
func (c *Call) FunctionName() string { return c.name }

// Description implements sql.FunctionExpression.
func (c *Call) Description() string { return "is MySQL's " + strings.ToUpper(c.name) }

// Resolved implements sql.Expression.
func (c *Call) Resolved() bool { return expression.ExpressionsResolved(c.args...) }

// Type implements sql.Expression.
func (c *Call) Type(*sql.Context) sql.Type { return c.typ }

// IsNullable implements sql.Expression.
func (c *Call) IsNullable(*sql.Context) bool { return true }

// Children implements sql.Expression.
func (c *Call) Children() []sql.Expression { return c.args }

// WithChildren implements sql.Expression.
func (c *Call) WithChildren(_ *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	other := *c
	other.args = args
	return &other, nil
}

// CollationCoercibility implements sql.CollationCoercible.
func (c *Call) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	if types.IsText(c.typ) {
		return ctx.GetCollation(), 4
	}
	return sql.Collation_binary, 5
}

// String is also how the engine tells whether two expressions are the same.
func (c *Call) String() string {
	if c.implicit {
		return c.args[0].String()
	}
	args := make([]string, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.String()
	}
	if c.unit != "" {
		last := len(args) - 1
		args[last] = "INTERVAL " + args[last] + " " + c.unit
	}
	return c.name + "(" + strings.Join(args, ", ") + ")"
}

// Eval implements sql.Expression.
func (c *Call) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	in := &input{ctx: ctx, call: c, row: row}
	result := c.apply(in)
	if v, ok := result.(civil.Value); ok && !in.failed {
		result = in.toSQL(v)
	}
	if in.failed {
		return nil, in.err
	}
	return result, nil
}

// constant returns the value of an expression that is sure to have only one, or else nil.
func constant(ctx *sql.Context, e sql.Expression) any {
	varies := func(_ *sql.Context, e sql.Expression) bool {
		switch e := e.(type) {
		case *expression.Literal, *expression.UnaryMinus, *expression.Arithmetic, *engine.Coalesce:
			return false
		case *Call:
			return e.volatile
		default:
			return true
		}
	}
	if transform.InspectExpr(ctx, e, varies) {
		return nil
	}
	v, _ := e.Eval(ctx, nil) // An error comes again when the statement runs.
	return v
}
