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

// clock returns the statement's start on the session's clock. The engine's NOW() is
// an hour off around a change of the clocks, and its CURDATE() ignores the zone.
func clock(ctx *sql.Context) time.Time {
	return value.Wall(ctx.QueryTime(), tables.ScopeOf(ctx).Zone)
}

func now(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	return timeLiteral(ctx, clock(ctx), args)
}

// utcNow is UTC_TIMESTAMP. It must drop the same digits as now, because drivers subtract the two to learn the zone.
func utcNow(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	return timeLiteral(ctx, ctx.QueryTime().UTC(), args)
}

// timeLiteral returns a time as a constant, with as many digits of a second as the arguments of NOW ask for.
func timeLiteral(ctx *sql.Context, at time.Time, args []sql.Expression) (sql.Expression, error) {
	digits := fractionDigits(ctx, args)
	t, err := types.CreateDatetimeType(types.Datetime.Type(), digits)
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "NOW takes a number of digits from 0 to 6, or nothing")
	}
	unit := time.Duration(math.Pow10(9 - digits))
	return expression.NewLiteral(at.Truncate(unit), t), nil
}

// fractionDigits reads the optional argument of NOW. It returns -1 for anything but one integer constant.
func fractionDigits(ctx *sql.Context, args []sql.Expression) int {
	if len(args) == 0 {
		return 0
	}
	arg, ok := args[0].(*expression.Literal)
	if !ok || len(args) > 1 || !types.IsInteger(arg.Type(ctx)) {
		return -1
	}
	digits, _ := value.Integer(arg.Value())
	return int(digits)
}

func today(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	if len(args) > 0 {
		return nil, sql.ErrInvalidArgumentNumber.New("CURDATE", 0, len(args))
	}
	return expression.NewLiteral(clock(ctx).UTC().Truncate(24*time.Hour), types.Date), nil
}
