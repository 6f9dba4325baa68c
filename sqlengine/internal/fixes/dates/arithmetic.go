package dates

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
)

// arithmeticFunctions add to dates and times, or subtract one from another.
var arithmeticFunctions = map[string]function{
	"date_add": {2, 2, addInterval(+1)},
	"date_sub": {2, 2, addInterval(-1)},
	"adddate":  {2, 2, daysByDefault(addInterval(+1))},
	"subdate":  {2, 2, daysByDefault(addInterval(-1))},
	"addtime":  {2, 2, addTime(+1)},
	"subtime":  {2, 2, addTime(-1)},

	"datediff":      {2, 2, ofDay(types.Int64, func(in *input) any { return in.date(0).Days() - in.date(1).Days() })},
	"timediff":      {2, 2, makeTimeDiff},
	"timestampdiff": {3, 3, makeTimestampDiff},

	"period_add":  {2, 2, returning(types.Int64, periodAdd)},
	"period_diff": {2, 2, returning(types.Int64, func(in *input) any { return in.period(0) - in.period(1) })},
}

// daysByDefault lets the second argument be a plain number of days.
func daysByDefault(next maker) maker {
	return func(ctx *sql.Context, c *Call) (sql.Expression, error) {
		if _, ok := c.args[1].(*expression.Interval); !ok {
			c.args[1] = expression.NewInterval(c.args[1], "DAY")
		}
		return next(ctx, c)
	}
}

func addInterval(sign int64) maker {
	return func(ctx *sql.Context, c *Call) (sql.Expression, error) {
		interval, ok := c.args[1].(*expression.Interval)
		if !ok {
			return nil, fault.Errorf(fault.ErrInvalid,
				"the second argument of %s must be an interval, such as INTERVAL 7 DAY", strings.ToUpper(c.name))
		}
		unit, err := unitNamed(interval.Unit)
		if err != nil {
			return nil, err
		}
		c.args[1] = interval.Child
		c.unit = interval.Unit

		t := sumType(c.args[0].Type(ctx), unit, c.args[1].Type(ctx))
		kind, _ := kindOf(t)
		return c.returns(t, func(in *input) any {
			var start civil.Value
			if kind == civil.Time {
				start = in.time(0)
			} else {
				start = in.date(0)
			}
			if start.Kind == civil.Date && unit.HasClock() {
				start.Kind = civil.Datetime
			}
			return in.inRange(start.Add(in.interval(1, unit).Times(sign)))
		})
	}
}

// sumType returns the type of a value plus an interval. Text gives text, since each row may be of another kind.
func sumType(start sql.Type, unit civil.Unit, amount sql.Type) sql.Type {
	kind, ok := kindOf(start)
	if !ok {
		return shortText
	}
	if kind == civil.Date && unit.HasClock() || kind == civil.Time && unit.HasDate() {
		kind = civil.Datetime
	}
	digits := digitsOf(start)
	if unit.HasMicros() {
		digits = civil.MaxDigits
	} else if unit.IsSecond() {
		digits = max(digits, digitsOf(amount))
	}
	return typeOf(kind, digits)
}

// interval reads an argument as an amount of a unit.
func (in *input) interval(i int, unit civil.Unit) civil.Interval {
	switch {
	case unit.IsSecond():
		return civil.Interval{Micros: in.number(i).Seconds()}
	case len(unit) == 1:
		return unit[0].Times(in.integer(i))
	}
	text := in.text(i)
	interval, ok := unit.Read(text)
	if !ok {
		in.invalid("interval", text)
	}
	if !in.failed && !hasDigit(text) {
		in.warnOfTruncation("interval", text)
	}
	return interval
}

func addTime(sign int64) maker {
	return func(ctx *sql.Context, c *Call) (sql.Expression, error) {
		var t sql.Type = shortText
		if kind, ok := kindOf(c.args[0].Type(ctx)); ok {
			digits := max(c.digits(ctx, 0, civil.ReadTime), c.digits(ctx, 1, civil.ReadTime))
			t = typeOf(max(kind, civil.Datetime), digits)
		}
		return c.returns(t, func(in *input) any {
			start := in.dateOrTime(0)
			if start.Kind != civil.Time {
				start = in.complete(start)
				start.Kind = civil.Datetime
			}
			return in.inRange(start.Plus(sign * in.time(1).Clock))
		})
	}
}

func makeTimeDiff(ctx *sql.Context, c *Call) (sql.Expression, error) {
	digits := max(c.digits(ctx, 0, civil.ReadTime), c.digits(ctx, 1, civil.ReadTime))
	return c.returns(typeOf(civil.Time, digits), func(in *input) any {
		a := in.dateOrTime(0)
		if a.Kind == civil.Time {
			return civil.TimeOf(a.Clock - in.time(1).Clock)
		}
		b := in.dateOrTime(1)
		if a.Kind != b.Kind {
			return in.null()
		}
		return civil.TimeOf(a.Micros() - b.Micros())
	})
}

// makeTimestampDiff makes TIMESTAMPDIFF(unit, from, to), which arrives as timestampdiff(from, to, 'unit').
func makeTimestampDiff(ctx *sql.Context, c *Call) (sql.Expression, error) {
	name, _ := constant(ctx, c.args[2]).(string)
	unit, err := unitNamed(name)
	if err != nil {
		return nil, err
	}
	if len(unit) > 1 {
		return nil, fault.Errorf(fault.ErrInvalid, "TIMESTAMPDIFF cannot count in %s; name a single unit", name)
	}
	return c.returns(types.Int64, func(in *input) any { return unit.Between(in.date(0), in.date(1)) })
}

// period reads an argument such as 202401 or 2401, and returns the months from the year 0 to its start.
func (in *input) period(i int) int64 {
	n := in.integer(i)
	year := n / 100
	month := n % 100
	if !in.failed && (month < 1 || month > 12) {
		in.abort(fault.Errorf(fault.ErrInvalid, "%d is no period; write a year and a month, as in 202401", n))
	}
	if year < 100 {
		year = int64(civil.FullYear(int(year)))
	}
	return year*12 + month - 1
}

func periodAdd(in *input) any {
	months := in.period(0) + in.integer(1)
	if months < 0 {
		return in.inRange(standIn, false)
	}
	return months/12*100 + months%12 + 1
}
