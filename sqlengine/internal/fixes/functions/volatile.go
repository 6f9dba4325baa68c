package functions

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// A volatile is a call that gives another value for each row. The engine would
// evaluate it once in a filter, so WHERE RAND() < 0.1 would take all rows or none.
type volatile struct{ sql.Expression }

var _ sql.NonDeterministicExpression = volatile{}

func newVolatile(name string) sql.CreateFuncNArgs {
	return func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		call, err := builtin(name).NewInstance(ctx, args)
		return volatile{call}, err
	}
}

func (volatile) IsNonDeterministic() bool { return true }

// Children ends in a parameter, which the engine never takes for a constant.
func (v volatile) Children() []sql.Expression {
	return append(v.Expression.Children(), expression.NewProcedureParam("", types.Null))
}

func (v volatile) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	call, err := v.Expression.WithChildren(ctx, children[:len(children)-1]...)
	return volatile{call}, err
}

func (v volatile) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, v.Expression)
}
