package functions

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
)

// A call applies a Go function to the values of its arguments.
type call struct {
	name  string
	typ   sql.Type
	apply func(*sql.Context, []any) (any, error)
	args  []sql.Expression
}

// newCall returns the constructor of a function whose result has the type typ.
func newCall(name string, typ sql.Type, apply func(*sql.Context, []any) (any, error)) sql.CreateFuncNArgs {
	return func(_ *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		return &call{name: name, typ: typ, apply: apply, args: args}, nil
	}
}

func (c *call) Resolved() bool               { return expression.ExpressionsResolved(c.args...) }
func (c *call) Type(*sql.Context) sql.Type   { return c.typ }
func (c *call) IsNullable(*sql.Context) bool { return true }
func (c *call) Children() []sql.Expression   { return c.args }

func (c *call) WithChildren(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	return newCall(c.name, c.typ, c.apply)(ctx, args...)
}

func (c *call) String() string {
	args := make([]string, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.String()
	}
	return c.name + "(" + strings.Join(args, ", ") + ")"
}

func (c *call) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	values := make([]any, len(c.args))
	for i, arg := range c.args {
		v, err := arg.Eval(ctx, row)
		if err != nil {
			return nil, err
		}
		values[i] = v
	}
	return c.apply(ctx, values)
}
