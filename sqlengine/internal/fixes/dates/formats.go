package dates

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// formatFunctions write and read text in a format such as '%Y-%m-%d'.
var formatFunctions = map[string]function{
	"date_format": {2, 2, makeDateFormat},
	"time_format": {2, 2, makeTimeFormat},
	"str_to_date": {2, 2, makeStrToDate},
	"get_format":  {2, 2, returning(shortText, standardFormat)},
}

// maxFormat keeps calls that are nested in each other's formats from growing a text without end.
const maxFormat = 1 << 20

var errLongFormat = fault.Errorf(fault.ErrInvalid, "the format of a date cannot be longer than 1 MiB")

// format returns the second argument if it is constant text.
func (c *Call) format(ctx *sql.Context) (civil.Format, bool) {
	text, ok := constant(ctx, c.args[1]).(string)
	return civil.Format(text), ok
}

// writes completes a call that spells a value in the format of its second argument.
func (c *Call) writes(ctx *sql.Context, read func(*input) civil.Value) (sql.Expression, error) {
	format, isConstant := c.format(ctx)
	if !isConstant || format.HasNames() {
		if err := requireEnglish(ctx); err != nil {
			return nil, err
		}
	}

	// A short text is a VARCHAR, since some tools do not group by a LONGTEXT.
	const growth, short = len("12:00:00 AM"), 1000
	var t sql.Type = types.LongText
	if isConstant && len(format) < short {
		t = types.MustCreateStringWithDefaults(sqltypes.VarChar, int64(growth*len(format)+1))
	}
	return c.returns(t, func(in *input) any {
		v := read(in)
		format := civil.Format(in.text(1))
		if len(format) > maxFormat {
			in.abort(errLongFormat)
			return nil
		}
		text, ok := format.Write(v)
		if !ok {
			return in.null()
		}
		return text
	})
}

func makeDateFormat(ctx *sql.Context, c *Call) (sql.Expression, error) {
	format, isConstant := c.format(ctx)
	c.takesDay = isConstant && !format.HasClock()
	return c.writes(ctx, func(in *input) civil.Value { return in.partialDate(0) })
}

func makeTimeFormat(ctx *sql.Context, c *Call) (sql.Expression, error) {
	return c.writes(ctx, func(in *input) civil.Value { return civil.TimeOf(in.dateOrTime(0).Clock) })
}

// makeStrToDate takes the result's type from the parts that a constant format has.
func makeStrToDate(ctx *sql.Context, c *Call) (sql.Expression, error) {
	format, isConstant := c.format(ctx)
	kind := civil.Datetime
	switch {
	case !isConstant:
	case !format.HasClock():
		kind = civil.Date
	case !format.HasDate():
		kind = civil.Time
	}
	digits := 0
	if !isConstant || format.HasMicros() {
		digits = civil.MaxDigits
	}

	return c.returns(typeOf(kind, digits), func(in *input) any {
		const wrongValueForType = 1411
		text := in.text(0)
		r, ok := civil.Format(in.text(1)).Read(kind, text)
		if !ok {
			in.reject(wrongValueForType, "Incorrect datetime value: %s for function str_to_date", value.Describe(text))
		} else if r.Truncated && !in.failed {
			in.warnOfTruncation("datetime", text)
		}
		return r.Value
	})
}

// standardFormats has the results of GET_FORMAT, by standard and then by type.
var standardFormats = map[string]map[string]string{
	"USA":      {"DATE": "%m.%d.%Y", "TIME": "%h:%i:%s %p", "DATETIME": "%Y-%m-%d %H.%i.%s"},
	"EUR":      {"DATE": "%d.%m.%Y", "TIME": "%H.%i.%s", "DATETIME": "%Y-%m-%d %H.%i.%s"},
	"ISO":      {"DATE": "%Y-%m-%d", "TIME": "%H:%i:%s", "DATETIME": "%Y-%m-%d %H:%i:%s"},
	"JIS":      {"DATE": "%Y-%m-%d", "TIME": "%H:%i:%s", "DATETIME": "%Y-%m-%d %H:%i:%s"},
	"INTERNAL": {"DATE": "%Y%m%d", "TIME": "%H%i%s", "DATETIME": "%Y%m%d%H%i%s"},
}

func standardFormat(in *input) any {
	kind := strings.ToUpper(in.text(0))
	if kind == "TIMESTAMP" {
		kind = "DATETIME"
	}
	format, ok := standardFormats[strings.ToUpper(in.text(1))][kind]
	if !ok {
		return in.null()
	}
	return format
}
