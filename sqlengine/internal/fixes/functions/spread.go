package functions

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
)

// onDoubles casts the arguments of a deviation or variance to DOUBLE.
// The engine gives the result their type, and so rounds that of integers.
func onDoubles(name string) sql.CreateFuncNArgs {
	return func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		args = slices.Clone(args)
		for i, arg := range args {
			args[i] = expression.NewConvert(arg, expression.ConvertToDouble)
		}
		return builtin(name).NewInstance(ctx, args)
	}
}
