package functions

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// coalesce is COALESCE with a result type that has room for every argument. The engine takes the type
// of the last decimal argument, so COALESCE(price, 0.0) would fail or be rounded. That one is widened.
func coalesce(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	last := -1 // the index of the last decimal
	whole := 0 // the most digits before the point
	scale := 0 // the most digits after it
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
	if last < 0 || allFit(ctx, args, args[last].Type(ctx)) {
		return function.NewCoalesce(ctx, args...)
	}

	// Leave spare digits, because the engine understates those of products and sums.
	const bigintDigits = 19
	precision := min(max(whole, bigintDigits)+bigintDigits+scale, types.DecimalTypeMaxPrecision)
	args = slices.Clone(args)
	args[last] = expression.NewConvertWithLengthAndScale(args[last], expression.ConvertToDecimal, precision, scale)
	return function.NewCoalesce(ctx, args...)
}

// allFit reports whether every argument is sure to be a value of a decimal type.
func allFit(ctx *sql.Context, args []sql.Expression, t sql.Type) bool {
	for _, arg := range args {
		if !arg.Type(ctx).Equals(t) && !isNullOrZero(arg) {
			return false
		}
	}
	return true
}

func isNullOrZero(e sql.Expression) bool {
	constant, ok := e.(*expression.Literal)
	if !ok {
		return false
	}
	return constant.Value() == nil || value.Text(constant.Value()) == "0"
}
