package dates

import (
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
)

// shortText is the type of a name, or of a date as text.
var shortText = types.MustCreateStringWithDefaults(sqltypes.VarChar, 64)

// A timeType is a TIME with fewer than six digits of a second. The engine's own always shows six.
type timeType struct {
	types.TimeType
	digits int
}

// Precision returns the digits of a second, as that of sql.DatetimeType does.
func (t timeType) Precision() int { return t.digits }

func (t timeType) Equals(other sql.Type) bool { return other == sql.Type(t) }
func (t timeType) String() string             { return fmt.Sprintf("time(%d)", t.digits) }

func (t timeType) SQL(_ *sql.Context, dest []byte, v any) (sqltypes.Value, error) {
	if v == nil {
		return sqltypes.NULL, nil
	}
	span, err := t.ConvertToTimespan(v)
	text := civil.TimeOf(int64(span)).Text(t.digits)
	return sqltypes.MakeTrusted(sqltypes.Time, append(dest, text...)), err
}

// typeOf returns the SQL type of a kind, with so many digits of a second.
func typeOf(kind civil.Kind, digits int) sql.Type {
	switch {
	case kind == civil.Date:
		return types.Date
	case kind == civil.Datetime:
		return types.MustCreateDatetimeType(sqltypes.Datetime, digits)
	case digits == civil.MaxDigits:
		return types.Time
	default:
		return timeType{TimeType: types.Time, digits: digits}
	}
}

// kindOf reports false for a type that is neither a date nor a time.
func kindOf(t sql.Type) (civil.Kind, bool) {
	switch t.(type) {
	case types.TimeType:
		return civil.Time, true
	case sql.DatetimeType:
		if types.IsDateType(t) {
			return civil.Date, true
		}
		return civil.Datetime, true
	default:
		return 0, false
	}
}

// IsTemporal reports whether a type is that of a date, a time or both.
func IsTemporal(t sql.Type) bool {
	_, ok := kindOf(t)
	return ok
}

// digitsOf returns how many digits of a second the values of a type may have.
func digitsOf(t sql.Type) int {
	switch t := t.(type) {
	case interface{ Precision() int }:
		return t.Precision()
	case sql.DecimalType:
		return min(int(t.Scale()), civil.MaxDigits)
	}
	if types.IsInteger(t) || types.IsYear(t) || t == types.Null {
		return 0
	}
	return civil.MaxDigits
}

// digits is digitsOf for an argument that is read as a date or a time. Constant text has the digits that it shows.
func (c *Call) digits(ctx *sql.Context, i int, read func(string) (civil.Reading, bool)) int {
	t := c.args[i].Type(ctx)
	if !types.IsText(t) {
		return digitsOf(t)
	}
	text, _ := constant(ctx, c.args[i]).(string)
	if r, ok := read(text); ok {
		return r.Digits
	}
	return civil.MaxDigits
}

// numberType returns the type of a number with so many decimals.
func numberType(digits int) sql.Type {
	const wholeDigits = 14
	if digits == 0 {
		return types.Int64
	}
	return types.MustCreateDecimalType(uint8(wholeDigits+digits), uint8(digits))
}
