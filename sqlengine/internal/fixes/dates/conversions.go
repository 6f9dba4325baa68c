package dates

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// CastPrefix and the name of a type make the name of the function that stands for a cast:
// CAST(x AS TIME(3)) arrives as cast_as_time(x, 3).
const CastPrefix = "cast_as_"

// LiteralPrefix does the same for a literal that names its type:
// DATE '2024-01-31' arrives as literal_date('2024-01-31').
const LiteralPrefix = "literal_"

// SpellDate is the name of a function that makes text of a DATE, and leaves any other value as it is.
const SpellDate = "spell_date"

// KeepType is the name of a function whose result, if it is a date, the engine does not promote to a wider type.
const KeepType = "keep_date_type"

// conversionFunctions make a date or a time of something else.
var conversionFunctions = map[string]function{
	CastPrefix + "date":     {1, 1, castTo(civil.Date)},
	CastPrefix + "datetime": {1, 2, castTo(civil.Datetime)},
	CastPrefix + "time":     {1, 2, castTo(civil.Time)},
	CastPrefix + "year":     {1, 1, ofDay(types.Year, toYear)},

	LiteralPrefix + "date":      {1, 1, literal(civil.Date, civil.ReadDate)},
	LiteralPrefix + "timestamp": {1, 1, literal(civil.Datetime, civil.ReadDate)},
	LiteralPrefix + "time":      {1, 1, literal(civil.Time, civil.ReadTime)},

	SpellDate: {1, 1, spellDate},
	KeepType:  {1, 1, keepType},

	"date":        {1, 1, castTo(civil.Date)},
	"time":        {1, 1, makeTime},
	"timestamp":   {1, 2, makeTimestamp},
	"makedate":    {2, 2, returning(types.Date, dateFromParts)},
	"maketime":    {3, 3, timeWithDigitsOf(2, timeFromParts)},
	"sec_to_time": {1, 1, timeWithDigitsOf(0, func(in *input) any { return civil.TimeOf(in.number(0).Seconds()) })},
	"from_days":   {1, 1, returning(types.Date, fromDays)},
}

func spellDate(ctx *sql.Context, c *Call) (sql.Expression, error) {
	if types.IsDateType(c.args[0].Type(ctx)) {
		return toText(c.args[0], 0), nil
	}
	return c.args[0], nil
}

// A keptType is promoted to the type that it wraps.
type keptType struct{ sql.DatetimeType }

func (t keptType) Promote() sql.Type { return t.DatetimeType }

func keepType(ctx *sql.Context, c *Call) (sql.Expression, error) {
	t, ok := c.args[0].Type(ctx).(sql.DatetimeType)
	if !ok {
		return c.args[0], nil
	}
	c.implicit = true
	return c.returns(keptType{t}, func(in *input) any { return in.eval(0) })
}

func castTo(kind civil.Kind) maker {
	return func(ctx *sql.Context, c *Call) (sql.Expression, error) {
		digits, err := c.precision(ctx, 1)
		if err != nil {
			return nil, err
		}
		return c.converts(typeOf(kind, digits)), nil
	}
}

// literal makes a constant of a type. Beyond MySQL, a TIMESTAMP may name its zone, and keeps its nanoseconds.
func literal(kind civil.Kind, read func(string) (civil.Reading, bool)) maker {
	return func(ctx *sql.Context, c *Call) (sql.Expression, error) {
		text, _ := constant(ctx, c.args[0]).(string)
		wall, zoned, _ := value.WallOf(text, c.zone)
		if zoned {
			instant, _ := value.Instant(text, c.zone) // WallOf has read the same text.
			wall = value.Wall(instant, c.zone)
		}
		if kind == civil.Datetime && (zoned || wall.Nanosecond()%1000 != 0) {
			return value.Literal(wall), nil
		}

		r, ok := read(text)
		t := typeOf(kind, r.Digits)
		if ok && !r.Truncated {
			if v := constant(ctx, c.converts(t)); v != nil {
				return expression.NewLiteral(v, t), nil
			}
		}
		name := strings.ToUpper(strings.TrimPrefix(c.name, LiteralPrefix))
		return nil, fault.Errorf(value.ErrWrongType, "%s is not a valid %s", value.Describe(text), name)
	}
}

// precision reads an optional argument that says how many digits of a second the result has.
func (c *Call) precision(ctx *sql.Context, i int) (int, error) {
	if i >= len(c.args) {
		return 0, nil
	}
	digits, err := value.Integer(constant(ctx, c.args[i]))
	if err != nil || !types.IsInteger(c.args[i].Type(ctx)) || digits < 0 || digits > civil.MaxDigits {
		return 0, fault.Errorf(fault.ErrInvalid, "the digits of a second must be a number from 0 to 6")
	}
	return int(digits), nil
}

// converts completes a call that converts its first argument to a date or time type.
func (c *Call) converts(t sql.Type) *Call {
	kind, _ := kindOf(t)
	c.typ = t
	c.takesDay = kind == civil.Date
	c.apply = func(in *input) any { return in.date(0) }
	if kind == civil.Time {
		c.apply = func(in *input) any { return in.time(0) }
	}
	return c
}

func makeTime(ctx *sql.Context, c *Call) (sql.Expression, error) {
	return c.converts(typeOf(civil.Time, c.digits(ctx, 0, civil.ReadTime))), nil
}

func makeTimestamp(ctx *sql.Context, c *Call) (sql.Expression, error) {
	digits := c.digits(ctx, 0, civil.ReadDate)
	if len(c.args) == 1 {
		return c.converts(typeOf(civil.Datetime, digits)), nil
	}
	digits = max(digits, c.digits(ctx, 1, civil.ReadTime))
	return c.returns(typeOf(civil.Datetime, digits), func(in *input) any {
		return in.inRange(in.date(0).Plus(in.time(1).Clock))
	})
}

// toYear gives a year in the range of the type YEAR. The number 0 stays, but the text '0' is the year 2000.
func toYear(in *input) any {
	const first, last = 1901, 2155
	v := in.required(0)
	var year int64
	switch v := v.(type) {
	case civil.Value:
		year = int64(in.toDate(v).Year)
	case string:
		if v = strings.TrimSpace(v); v == "" || v[0] < '0' || v[0] > '9' {
			return in.invalid("YEAR", v)
		}
		year = in.toInteger(v)
		if 0 <= year && year < 100 {
			year = int64(civil.FullYear(int(year)))
		}
	default:
		year = in.toInteger(v)
		if year == 0 {
			return int16(0)
		}
		if 0 < year && year < 100 {
			year = int64(civil.FullYear(int(year)))
		}
	}
	if year < first || year > last {
		return in.invalid("YEAR", year)
	}
	return int16(year)
}

func fromDays(in *input) any { return in.inRange(civil.FromDays(in.integer(0))) }

func dateFromParts(in *input) any {
	year := in.integer(0)
	day := in.integer(1)
	if year < 0 || year > 9999 || day < 1 {
		return in.null()
	}
	newYear := civil.Value{Year: int(year), Month: 1, Day: 1}
	if year < 100 {
		newYear.Year = civil.FullYear(newYear.Year)
	}
	return in.inRange(civil.FromDays(newYear.Days() + day - 1))
}

// timeWithDigitsOf makes a function that gives a TIME with the decimals of one argument.
func timeWithDigitsOf(i int, apply func(*input) any) maker {
	return func(ctx *sql.Context, c *Call) (sql.Expression, error) {
		return c.returns(typeOf(civil.Time, digitsOf(c.args[i].Type(ctx))), apply)
	}
}

func timeFromParts(in *input) any {
	const tooManyHours = civil.MaxTime/civil.Hour + 1
	hours := in.integer(0)
	minutes := in.integer(1)
	seconds := in.number(2)
	if minutes < 0 || minutes > 59 || seconds.Seconds() < 0 || seconds.Whole > 59 {
		return in.null()
	}
	length := min(max(hours, -hours), tooManyHours)*civil.Hour + minutes*civil.Minute + seconds.Seconds()
	if hours < 0 {
		return civil.TimeOf(-length)
	}
	return civil.TimeOf(length)
}
