package windows

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"

	"github.com/sinter/sinter/internal/fault"
)

// A call is a call of a window function that is no aggregate.
type call struct {
	name    string
	args    []sql.Expression
	typ     sql.Type
	n       int // the argument that counts rows or tiles
	compute func(*sql.Context, *call, *partition) ([]any, error)

	window *sql.WindowDefinition
	id     sql.ColumnId
}

var _ sql.WindowAggregation = (*call)(nil)

func errNoWindow(f sql.Expression) error {
	return fault.Errorf(fault.ErrInvalid, "%s needs a window; write OVER (...) after it", nameOf(f))
}

func (c *call) FunctionName() string          { return c.name }
func (c *call) Description() string           { return "is MySQL's " + nameOf(c) }
func (c *call) Resolved() bool                { return expression.ExpressionsResolved(c.Children()...) }
func (c *call) Type(*sql.Context) sql.Type    { return c.typ }
func (c *call) IsNullable(*sql.Context) bool  { return true }
func (c *call) Window() *sql.WindowDefinition { return c.window }
func (c *call) Id() sql.ColumnId              { return c.id } //nolint:revive // the engine's spelling
func (c *call) Children() []sql.Expression    { return slices.Concat(c.args, c.window.ToExpressions()) }

func (c *call) Eval(*sql.Context, sql.Row) (any, error) {
	return nil, sql.ErrWindowUnsupported.New(c.name)
}

func (c *call) NewWindowFunction(*sql.Context) (sql.WindowFunction, error) {
	return nil, sql.ErrWindowUnsupported.New(c.name)
}

func (c *call) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return c.typ.CollationCoercibility(ctx)
}

func (c *call) String() string {
	args := make([]string, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.String()
	}
	return c.name + "(" + strings.Join(args, ", ") + ") " + c.window.String()
}

func (c *call) WithId(id sql.ColumnId) sql.IdExpression { //nolint:revive // the engine's spelling
	other := *c
	other.id = id
	return &other
}

func (c *call) WithWindow(_ *sql.Context, window *sql.WindowDefinition) sql.WindowAdaptableExpression {
	other := *c
	other.window = window
	return &other
}

func (c *call) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	window, err := c.window.FromExpressions(ctx, children[len(c.args):])
	other := *c
	other.args = children[:len(c.args)]
	other.window = window
	return &other, err
}
