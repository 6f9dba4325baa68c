package functions

import (
	"math"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// clock is the statement's start on the session's clock. The engine's NOW() is
// an hour off around a change of the clocks, and its CURDATE() ignores the zone.
func clock(ctx *sql.Context) time.Time { return value.Wall(ctx.QueryTime(), tables.ScopeOf(ctx).Zone) }

func now(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	return reading(ctx, clock(ctx), args)
}

// utcNow rounds as now does: drivers subtract the two to learn the time zone.
func utcNow(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	return reading(ctx, ctx.QueryTime().UTC(), args)
}

func reading(ctx *sql.Context, at time.Time, args []sql.Expression) (sql.Expression, error) {
	var digits int64
	if len(args) > 0 {
		digits = -1
		if arg, ok := args[0].(*expression.Literal); ok && len(args) == 1 && types.IsInteger(arg.Type(ctx)) {
			digits, _ = value.Integer(arg.Value())
		}
	}
	t, err := types.CreateDatetimeType(types.Datetime.Type(), int(digits))
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "NOW takes a number of digits from 0 to 6, or nothing")
	}
	return expression.NewLiteral(at.Truncate(time.Duration(math.Pow10(9-int(digits)))), t), nil
}

func today(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	if len(args) > 0 {
		return nil, sql.ErrInvalidArgumentNumber.New("CURDATE", 0, len(args))
	}
	return expression.NewLiteral(clock(ctx).UTC().Truncate(24*time.Hour), types.Date), nil
}
