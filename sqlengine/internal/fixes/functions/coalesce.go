package functions

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// coalesce gives the last decimal argument, whose type the engine takes for the
// result's, room for the others. COALESCE(price, 0.0) would fail or be rounded.
func coalesce(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	const bigintDigits = 19
	last := -1
	whole := 0
	scale := 0
	for i, arg := range args {
		if !arg.Resolved() || len(args) == 1 {
			return function.NewCoalesce(ctx, args...)
		}
		if t, ok := arg.Type(ctx).(sql.DecimalType); ok {
			last = i
			whole = max(whole, int(t.Precision()-t.Scale()))
			scale = max(scale, int(t.Scale()))
		}
	}
	if last >= 0 && slices.ContainsFunc(args, func(arg sql.Expression) bool { return !fits(ctx, arg, args[last].Type(ctx)) }) {
		// The engine understates the digits of products and sums.
		precision := min(max(whole, bigintDigits)+bigintDigits+scale, types.DecimalTypeMaxPrecision)
		args = slices.Clone(args)
		args[last] = expression.NewConvertWithLengthAndScale(args[last], expression.ConvertToDecimal, precision, scale)
	}
	return function.NewCoalesce(ctx, args...)
}

// fits reports whether an argument is sure to be a value of a decimal type.
func fits(ctx *sql.Context, arg sql.Expression, t sql.Type) bool {
	constant, ok := arg.(*expression.Literal)
	return arg.Type(ctx).Equals(t) || ok && (constant.Value() == nil || value.Text(constant.Value()) == "0")
}
