package tables

import (
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// bounds returns two values of an Iceberg type. Every stored value that SQL takes to equal the literal
// lies between them, or is one of them. low is nil if they are not known.
func (h hinter) bounds(t iceberg.Type, literal *expression.Literal) (low, high iceberg.Literal) {
	switch t := t.(type) {
	case iceberg.Float32Type, iceberg.Float64Type:
		return h.floatBounds(t, literal)
	case iceberg.DecimalType:
		return h.decimalBounds(t, literal)
	case iceberg.DateType, iceberg.TimestampType, iceberg.TimestampTzType,
		iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return h.timeBounds(t, literal)
	default:
		exact := h.exactValue(t, literal)
		return exact, exact
	}
}

// exactValue returns the only value of an Iceberg type that SQL takes to equal the literal, or nil.
func (h hinter) exactValue(t iceberg.Type, literal *expression.Literal) iceberg.Literal {
	switch t.(type) {
	case iceberg.Int32Type:
		if n, ok := h.integer(literal); ok && math.MinInt32 <= n && n <= math.MaxInt32 {
			return iceberg.Int32Literal(n)
		}
	case iceberg.Int64Type:
		if n, ok := h.integer(literal); ok {
			return iceberg.Int64Literal(n)
		}
	case iceberg.StringType:
		// The default collation compares strings byte by byte, as Iceberg does. Another may not.
		text, isText := literal.Type(h.ctx).(sql.StringType)
		comparesBytes := isText && text.Collation() == sql.Collation_Default
		if s, ok := literal.Value().(string); ok && comparesBytes && utf8.ValidString(s) {
			return iceberg.StringLiteral(s)
		}
	case iceberg.BooleanType:
		if n, ok := h.integer(literal); ok && (n == 0 || n == 1) {
			return iceberg.BoolLiteral(n == 1)
		}
	case iceberg.BinaryType:
		if b, ok := literal.Value().([]byte); ok && types.IsBinaryType(literal.Type(h.ctx)) {
			return iceberg.BinaryLiteral(b)
		}
	case iceberg.TimeType:
		// MySQL's TIME is a duration, and Iceberg's is a time of day.
		at, err := types.Time.ConvertToTimespan(literal.Value())
		if err == nil && at >= 0 && at.AsTimeDuration() < day {
			return iceberg.TimeLiteral(at.AsMicroseconds())
		}
	}
	return nil
}

const day = 24 * time.Hour

// integer returns the value of a literal that go-mysql-server compares exactly with an integer column.
func (h hinter) integer(literal *expression.Literal) (int64, bool) {
	n, err := value.Integer(literal.Value())
	if err != nil {
		return 0, false
	}
	t := literal.Type(h.ctx)
	if types.IsUnsigned(t) {
		// A signed and an unsigned integer are compared as floating-point numbers, which have 53 bits.
		return n, n < 1<<53
	}
	return n, types.IsSigned(t)
}

func (h hinter) timeBounds(t iceberg.Type, literal *expression.Literal) (low, high iceberg.Literal) {
	converted, _, err := types.DatetimeMaxPrecision.Convert(h.ctx, literal.Value())
	wall, ok := converted.(time.Time)
	if err != nil || !ok || wall.Year() < 1 {
		return nil, nil
	}
	if _, isDate := t.(iceberg.DateType); isDate {
		return dateBounds(wall)
	}

	zone := time.UTC
	if value.Zoned(t) {
		zone = ScopeOf(h.ctx).Zone
	}
	first, last := instants(wall, zone)
	switch t.(type) {
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return iceberg.TimestampLiteral(first.UnixMicro()), iceberg.TimestampLiteral(last.UnixMicro())
	}

	if wall.Year() <= 1678 || wall.Year() >= 2261 { // 64 bits of nanoseconds reach no further.
		return nil, nil
	}
	// go-mysql-server may round a stored value to microseconds.
	first = first.Add(-time.Microsecond)
	last = last.Add(time.Microsecond)
	return iceberg.TimestampNsLiteral(first.UnixNano()), iceberg.TimestampNsLiteral(last.UnixNano())
}

func dateBounds(wall time.Time) (low, high iceberg.Literal) {
	const secondsPerDay = 24 * 60 * 60
	midnight := wall.Truncate(day)
	date := iceberg.DateLiteral(midnight.Unix() / secondsPerDay)
	if wall.Equal(midnight) {
		return date, date
	}
	return date, date + 1
}

// instants returns the first and the last instant at which the clocks of a zone may show a wall time.
// They differ near a change of the clocks, where either offset may apply.
func instants(wall time.Time, zone *time.Location) (first, last time.Time) {
	_, offsetBefore := wall.AddDate(0, 0, -2).In(zone).Zone()
	_, offsetAfter := wall.AddDate(0, 0, 2).In(zone).Zone()
	first = wall.Add(-time.Duration(max(offsetBefore, offsetAfter)) * time.Second)
	last = wall.Add(-time.Duration(min(offsetBefore, offsetAfter)) * time.Second)
	return first, last
}

// floatBounds leaves a margin, since go-mysql-server may compare a float by its shortest decimal form.
func (h hinter) floatBounds(t iceberg.Type, literal *expression.Literal) (low, high iceberg.Literal) {
	converted, _, err := types.Float64.Convert(h.ctx, literal.Value())
	f, ok := converted.(float64)
	if err != nil || !ok || !types.IsNumber(literal.Type(h.ctx)) {
		return nil, nil
	}
	if math.IsNaN(f) || math.Abs(f) >= math.MaxFloat32/2 {
		return nil, nil
	}

	margin := math.Abs(f)*1e-6 + 1e-29
	if _, isFloat32 := t.(iceberg.Float32Type); isFloat32 {
		return iceberg.Float32Literal(f - margin), iceberg.Float32Literal(f + margin)
	}
	return iceberg.Float64Literal(f - margin), iceberg.Float64Literal(f + margin)
}

// decimalBounds rounds a number down and up to the scale of a column.
func (h hinter) decimalBounds(t iceberg.DecimalType, literal *expression.Literal) (low, high iceberg.Literal) {
	d, ok := literal.Value().(*apd.Decimal)
	if n, isInteger := h.integer(literal); isInteger {
		d = apd.New(n, 0)
		ok = true
	}
	if !ok || d.Form != apd.Finite || t.Scale() > types.DecimalTypeMaxScale {
		return nil, nil
	}

	low = roundDecimal(t, d, sql.DecimalCtx.Floor)
	high = roundDecimal(t, d, sql.DecimalCtx.Ceil)
	if high == nil {
		return nil, nil
	}
	return low, high
}

// A roundFunc sets whole to x, rounded to a whole number.
type roundFunc func(whole, x *apd.Decimal) (apd.Condition, error)

// roundDecimal returns d as a value of a decimal type, or nil if it does not fit.
func roundDecimal(t iceberg.DecimalType, d *apd.Decimal, round roundFunc) iceberg.Literal {
	unscaled := new(apd.Decimal).Set(d)
	unscaled.Exponent += int32(t.Scale())
	var whole apd.Decimal
	if _, err := round(&whole, unscaled); err != nil {
		return nil
	}

	n, ok := new(big.Int).SetString(whole.Text('f'), 10)
	if !ok || n.BitLen() >= 127 {
		return nil
	}
	stored := decimal128.FromBigInt(n)
	if !stored.FitsInPrecision(int32(t.Precision())) {
		return nil
	}
	return iceberg.DecimalLiteral{Val: stored, Scale: t.Scale()}
}
