package functions

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// A volatileCall is a call that gives another value for each row. The engine would
// evaluate it once in a filter, so WHERE RAND() < 0.1 would take all rows or none.
type volatileCall struct{ sql.Expression }

var _ sql.NonDeterministicExpression = volatileCall{}

func newVolatile(name string) sql.CreateFuncNArgs {
	return func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		call, err := builtin(name).NewInstance(ctx, args)
		return volatileCall{call}, err
	}
}

func (volatileCall) IsNonDeterministic() bool { return true }

// Children adds a parameter to the arguments. The engine never takes an expression with one for a constant.
func (v volatileCall) Children() []sql.Expression {
	return append(v.Expression.Children(), expression.NewProcedureParam("", types.Null))
}

func (v volatileCall) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	call, err := v.Expression.WithChildren(ctx, children[:len(children)-1]...)
	return volatileCall{call}, err
}

func (v volatileCall) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, v.Expression)
}
