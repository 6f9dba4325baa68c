package value

import (
	"math"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// Literal returns a constant of the type that suits a value.
func Literal(v any) *expression.Literal {
	switch v := v.(type) {
	case string:
		return expression.NewLiteral(v, types.LongText)
	case time.Time:
		return expression.NewLiteral(v, types.DatetimeMaxPrecision)
	case sql.JSONWrapper:
		return expression.NewLiteral(v, types.JSON)
	case uint64:
		// The engine would lose digits when it compares an unsigned constant with a signed column.
		if v <= math.MaxInt64 {
			return Literal(int64(v))
		}
	}
	return expression.NewLiteral(v, types.ApproximateTypeFromValue(v))
}
