package dates

import (
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// partFunctions take a part out of a date or a time.
var partFunctions = map[string]function{
	"year":       {1, 1, datePart("YEAR")},
	"quarter":    {1, 1, datePart("QUARTER")},
	"month":      {1, 1, datePart("MONTH")},
	"day":        {1, 1, datePart("DAY")},
	"dayofmonth": {1, 1, datePart("DAY")},

	"dayofyear": {1, 1, ofDay(types.Int64, func(in *input) any { return in.date(0).YearDay() })},
	"dayofweek": {1, 1, ofDay(types.Int64, func(in *input) any { return in.date(0).Weekday() + 1 })},
	"weekday":   {1, 1, ofDay(types.Int64, func(in *input) any { return (in.date(0).Weekday() + 6) % 7 })},
	"to_days":   {1, 1, ofDay(types.Int64, func(in *input) any { return in.date(0).Days() })},
	"last_day":  {1, 1, ofDay(types.Date, lastDay)},
	"dayname":   {1, 1, inEnglish(ofDay(shortText, dayName))},
	"monthname": {1, 1, inEnglish(ofDay(shortText, monthName))},

	"week":       {1, 2, makeWeek},
	"weekofyear": {1, 1, ofDay(types.Int64, weekIn(isoWeeks))},
	"yearweek":   {1, 2, ofDay(types.Int64, yearWeek)},

	"hour":        {1, 1, clockPart("HOUR")},
	"minute":      {1, 1, clockPart("MINUTE")},
	"second":      {1, 1, clockPart("SECOND")},
	"microsecond": {1, 1, clockPart("MICROSECOND")},
	"time_to_sec": {1, 1, returning(types.Int64, func(in *input) any { return in.time(0).Clock / civil.Second })},
	"to_seconds":  {1, 1, returning(types.Int64, func(in *input) any { return in.date(0).Micros() / civil.Second })},

	"extract": {2, 2, makeExtract},
}

const isoWeeks civil.WeekMode = 3

// ofDay is like returning, for a function that ignores the time of day.
func ofDay(t sql.Type, apply func(*input) any) maker {
	return func(_ *sql.Context, c *Call) (sql.Expression, error) {
		c.takesDay = true
		return c.returns(t, apply)
	}
}

func datePart(name string) maker {
	unit := civil.UnitNamed(name)
	return ofDay(types.Int64, func(in *input) any { return unit.Extract(in.partialDate(0)) })
}

// clockPart drops the sign of a TIME, which EXTRACT keeps.
func clockPart(name string) maker {
	unit := civil.UnitNamed(name)
	return returning(types.Int64, func(in *input) any {
		n := unit.Extract(in.time(0))
		return max(n, -n)
	})
}

func lastDay(in *input) any {
	v := in.partialDate(0)
	v.Day = v.LastDay()
	return in.complete(v)
}

func dayName(in *input) any { return time.Weekday(in.date(0).Weekday()).String() }

func monthName(in *input) any {
	month := in.partialDate(0).Month
	if month == 0 {
		return in.null()
	}
	return time.Month(month).String()
}

// inEnglish refuses a function that gives names if the session asks for them in another language.
func inEnglish(next maker) maker {
	return func(ctx *sql.Context, c *Call) (sql.Expression, error) {
		if err := requireEnglish(ctx); err != nil {
			return nil, err
		}
		return next(ctx, c)
	}
}

func requireEnglish(ctx *sql.Context) error {
	setting, err := ctx.GetSessionVariable(ctx, "lc_time_names")
	if err != nil {
		return err
	}
	if locale := value.Text(setting); locale != "" && !strings.HasPrefix(strings.ToLower(locale), "en_") {
		return fault.Errorf(fault.ErrUnsupported,
			"the names of months and days are only in English; SET lc_time_names = 'en_US'")
	}
	return nil
}

// makeWeek makes WEEK, whose mode by default is that of the session.
func makeWeek(ctx *sql.Context, c *Call) (sql.Expression, error) {
	c.takesDay = true
	if len(c.args) == 2 && c.name == "week" {
		return c.returns(types.Int64, func(in *input) any { return weekIn(weekMode(in))(in) })
	}
	setting, err := ctx.GetSessionVariable(ctx, "default_week_format")
	if err != nil {
		return nil, err
	}
	mode, _ := value.Integer(setting) // The variable holds only whole numbers.
	return c.returns(types.Int64, weekIn(civil.WeekMode(mode)))
}

func weekIn(mode civil.WeekMode) func(*input) any {
	return func(in *input) any {
		_, week := in.date(0).Week(mode)
		return week
	}
}

// weekMode reads the second argument. If that is missing or NULL, the mode is 0.
func weekMode(in *input) civil.WeekMode {
	if !in.has(1) {
		return 0
	}
	return civil.WeekMode(in.toInteger(in.optional(1)))
}

func yearWeek(in *input) any {
	year, week := in.date(0).YearWeek(weekMode(in))
	return int64(year)*100 + week
}

// makeExtract makes EXTRACT(unit FROM x), which arrives as extract(x, 'unit').
func makeExtract(ctx *sql.Context, c *Call) (sql.Expression, error) {
	name, _ := constant(ctx, c.args[1]).(string)
	unit, err := unitNamed(name)
	switch {
	case err != nil:
		return nil, err
	case strings.EqualFold(name, "WEEK"):
		return makeWeek(ctx, c)
	case !unit.HasClock():
		return datePart(name)(ctx, c)
	}
	return c.returns(types.Int64, func(in *input) any {
		return unit.Extract(in.read(in.required(0), "time", readDateOrTime, dateOrTime))
	})
}

func dateOrTime(n civil.Number) (civil.Value, bool) {
	if v, ok := n.Date(); ok {
		return v, true
	}
	return n.Time()
}

func unitNamed(name string) (civil.Unit, error) {
	unit := civil.UnitNamed(name)
	if unit == nil {
		return nil, fault.Errorf(fault.ErrInvalid,
			"%.40q is no unit of time; write one such as SECOND, DAY, MONTH or DAY_HOUR", name)
	}
	return unit, nil
}
