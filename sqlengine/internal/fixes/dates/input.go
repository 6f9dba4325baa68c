package dates

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// standIn takes the place of a date that could not be read.
var standIn = civil.Value{Kind: civil.Datetime, Year: 2000, Month: 1, Day: 1}

// An input reads the arguments of a call for one row. If one is NULL or invalid, the input has failed and
// the result is NULL. A harmless value is returned all the same, so that a function need not check each.
type input struct {
	ctx  *sql.Context
	call *Call
	row  sql.Row

	failed bool
	err    error // set only if the failure is to end the statement
}

// null fails the input without a word.
func (in *input) null() any {
	in.failed = true
	return nil
}

// reject fails the input with a warning, unless it has failed already.
func (in *input) reject(code int, format string, args ...any) {
	if !in.failed {
		in.warn(code, format, args...)
	}
	in.failed = true
}

// abort ends the statement.
func (in *input) abort(err error) {
	in.failed = true
	in.err = err
}

func (in *input) warnOfTruncation(what string, v any) {
	in.warn(mysql.ERTruncatedWrongValue, "Truncated incorrect %s value: %s", what, value.Describe(v))
}

// inRange passes on the result of a calculation, and fails the input if that has left the calendar.
func (in *input) inRange(v civil.Value, ok bool) civil.Value {
	const functionOverflow = 1441
	if !ok {
		in.reject(functionOverflow, "Datetime function: datetime field overflow")
		return standIn
	}
	return v
}

func (in *input) has(i int) bool { return i < len(in.call.args) }

// optional evaluates an argument that may be NULL. It returns a date or time as a civil.Value.
func (in *input) optional(i int) any { return in.simplify(i, in.eval(i)) }

func (in *input) eval(i int) any {
	if in.err != nil {
		return nil
	}
	v, err := in.call.args[i].Eval(in.ctx, in.row)
	if err == nil {
		v, err = sql.UnwrapAny(in.ctx, v)
	}
	if err != nil {
		in.abort(err)
		return nil
	}
	return v
}

// simplify turns the value of an argument into nil, a civil.Value, a string or a number.
func (in *input) simplify(i int, v any) any {
	switch v := v.(type) {
	case time.Time:
		kind := civil.Datetime
		if types.IsDateType(in.call.args[i].Type(in.ctx)) {
			kind = civil.Date
		}
		return in.inRange(civil.FromTime(kind, v))
	case types.Timespan:
		return civil.TimeOf(int64(v))
	case bool:
		if v {
			return int64(1)
		}
		return int64(0)
	case []byte:
		return string(v)
	case sql.JSONWrapper:
		inner, err := v.ToInterface(in.ctx)
		if err != nil {
			in.abort(err)
		}
		return inner
	default:
		return v
	}
}

// required is like optional, but NULL fails the input.
func (in *input) required(i int) any {
	v := in.optional(i)
	if v == nil {
		return in.null()
	}
	return v
}

func (in *input) text(i int) string {
	v := in.required(i)
	if when, ok := v.(civil.Value); ok {
		return when.Text(digitsOf(in.call.args[i].Type(in.ctx)))
	}
	return value.Text(v)
}

func (in *input) number(i int) civil.Number { return in.toNumber(in.required(i)) }

func (in *input) toNumber(v any) civil.Number {
	var text string
	switch v := v.(type) {
	case nil:
		return civil.Number{}
	case int64:
		return civil.NumberOf(v)
	case float32:
		text = strconv.FormatFloat(float64(v), 'f', -1, 64)
	case float64:
		text = strconv.FormatFloat(v, 'f', -1, 64)
	case civil.Value:
		text = v.Number(civil.MaxDigits)
	default:
		text = value.Text(v)
	}
	n, whole := civil.ReadNumber(text)
	if !whole || !hasDigit(text) {
		in.warnOfTruncation("number", v)
	}
	return n
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

func (in *input) integer(i int) int64 { return in.toInteger(in.required(i)) }

// toInteger follows MySQL, which treats a fraction in three ways.
func (in *input) toInteger(v any) int64 {
	switch v := v.(type) {
	case string:
		return in.toNumber(v).Truncate()
	case float64:
		return in.toNumber(math.RoundToEven(v)).Truncate()
	default:
		return in.toNumber(v).Round()
	}
}

// date reads an argument as a complete DATE or DATETIME.
func (in *input) date(i int) civil.Value { return in.complete(in.partialDate(i)) }

func (in *input) complete(v civil.Value) civil.Value {
	if !v.Complete() {
		return in.invalid("datetime", v.Text(0))
	}
	return v
}

// partialDate is like date, but the month and the day may be 0.
func (in *input) partialDate(i int) civil.Value { return in.toDate(in.required(i)) }

// toDate puts a TIME on the current date.
func (in *input) toDate(v any) civil.Value {
	when := in.read(v, "datetime", civil.ReadDate, civil.Number.Date)
	if when.Kind != civil.Time {
		return when
	}
	today, _ := civil.FromTime(civil.Date, value.Wall(in.ctx.QueryTime(), in.call.zone))
	today.Kind = civil.Datetime
	return in.inRange(today.Plus(when.Clock))
}

// time reads an argument as a TIME. Of a date it takes the time of day.
func (in *input) time(i int) civil.Value {
	return civil.TimeOf(in.read(in.required(i), "time", civil.ReadTime, civil.Number.Time).Clock)
}

// dateOrTime reads an argument as what it looks like.
func (in *input) dateOrTime(i int) civil.Value {
	return in.read(in.required(i), "time", readDateOrTime, timeOrDate)
}

// readDateOrTime takes text for a date if it can be one, unless it starts like 10:11:12.
func readDateOrTime(text string) (civil.Reading, bool) {
	startsWithHour := strings.HasPrefix(strings.TrimLeft(text, " 0123456789"), ":")
	if r, ok := civil.ReadDate(text); ok && !startsWithHour {
		return r, true
	}
	return civil.ReadTime(text)
}

func timeOrDate(n civil.Number) (civil.Value, bool) {
	if v, ok := n.Time(); ok {
		return v, true
	}
	return n.Date()
}

// read turns a simplified value into a date or time, with one function for text and one for numbers.
func (in *input) read(
	v any, what string, fromText func(string) (civil.Reading, bool), fromNumber func(civil.Number) (civil.Value, bool),
) civil.Value {
	switch v := v.(type) {
	case nil:
		return standIn
	case civil.Value:
		return v
	case string:
		r, ok := fromText(v)
		if !ok {
			return in.invalid(what, v)
		}
		if r.Truncated {
			in.warnOfTruncation(what, v)
		}
		if r.Zoned {
			instant := in.complete(r.Value).Time().Add(-time.Duration(r.Offset) * time.Microsecond)
			return in.wall(instant, in.call.zone)
		}
		return r.Value
	case map[string]any, []any:
		return in.invalid(what, v)
	}
	if when, ok := fromNumber(in.toNumber(v)); ok {
		return when
	}
	return in.invalid(what, v)
}

func (in *input) invalid(what string, v any) civil.Value {
	if in.call.strict && !in.failed {
		in.abort(fault.Errorf(value.ErrWrongType, "%s cannot be compared with a %s, since it is none",
			value.Describe(v), what))
	}
	in.reject(mysql.ERTruncatedWrongValue, "Incorrect %s value: %s", what, value.Describe(v))
	return standIn
}

// wall returns what the clocks of a zone show at an instant.
func (in *input) wall(instant time.Time, zone *time.Location) civil.Value {
	return in.inRange(civil.FromTime(civil.Datetime, value.Wall(instant, zone)))
}

// toSQL converts a function's result to the call's type.
func (in *input) toSQL(v civil.Value) any {
	if v.Kind == civil.Time && max(v.Clock, -v.Clock) > civil.MaxTime {
		in.warnOfTruncation("time", v.Text(0))
		v.Clock = min(max(v.Clock, -civil.MaxTime), civil.MaxTime)
	}

	kind, ok := kindOf(in.call.typ)
	switch {
	case !ok && v.Clock%civil.Second == 0:
		return v.Text(0)
	case !ok:
		return v.Text(civil.MaxDigits)
	case kind == civil.Date:
		v.Clock = 0
		return v.Time()
	}
	v = in.inRange(v.Round(digitsOf(in.call.typ)))
	if kind == civil.Time {
		return types.Timespan(v.Clock)
	}
	return v.Time()
}

// toSQLNumber converts the text of a number to the call's type, which is BIGINT or DECIMAL.
func (in *input) toSQLNumber(text string) any {
	if in.call.typ == types.Int64 {
		n, _ := strconv.ParseInt(text, 10, 64)
		return n
	}
	d, _, _ := apd.NewFromString(text)
	return d
}
