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

// bounds returns values of a type at or below, and at or above, a constant. low is nil if it knows none.
func (h hinter) bounds(t iceberg.Type, literal *expression.Literal) (low, high iceberg.Literal) {
	switch t := t.(type) {
	case iceberg.Int32Type:
		if n, ok := h.integer(literal); ok && math.MinInt32 <= n && n <= math.MaxInt32 {
			low = iceberg.Int32Literal(n)
		}
	case iceberg.Int64Type:
		if n, ok := h.integer(literal); ok {
			low = iceberg.Int64Literal(n)
		}
	case iceberg.StringType:
		text, isText := literal.Type(h.ctx).(sql.StringType)
		if s, ok := literal.Value().(string); ok && isText && text.Collation() == sql.Collation_Default && utf8.ValidString(s) {
			low = iceberg.StringLiteral(s)
		}
	case iceberg.BooleanType:
		if n, ok := h.integer(literal); ok && (n == 0 || n == 1) {
			low = iceberg.BoolLiteral(n == 1)
		}
	case iceberg.BinaryType:
		if b, ok := literal.Value().([]byte); ok && types.IsBinaryType(literal.Type(h.ctx)) {
			low = iceberg.BinaryLiteral(b)
		}
	case iceberg.TimeType:
		if at, err := types.Time.ConvertToTimespan(literal.Value()); err == nil && at >= 0 && at.AsTimeDuration() < 24*time.Hour {
			low = iceberg.TimeLiteral(at.AsMicroseconds())
		}
	case iceberg.Float32Type, iceberg.Float64Type:
		return h.floatBounds(t, literal)
	case iceberg.DecimalType:
		return h.decimalBounds(t, literal)
	case iceberg.DateType, iceberg.TimestampType, iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return h.timeBounds(t, literal)
	}
	return low, low
}

func (h hinter) integer(literal *expression.Literal) (int64, bool) {
	n, err := value.Integer(literal.Value())
	// The engine compares a signed with an unsigned integer as floating point.
	t := literal.Type(h.ctx)
	return n, err == nil && (types.IsSigned(t) || types.IsUnsigned(t) && n < 1<<53)
}

func (h hinter) timeBounds(t iceberg.Type, literal *expression.Literal) (low, high iceberg.Literal) {
	converted, _, err := types.DatetimeMaxPrecision.Convert(h.ctx, literal.Value())
	wall, ok := converted.(time.Time)
	if err != nil || !ok || wall.Year() < 1 {
		return nil, nil
	}
	if _, isDate := t.(iceberg.DateType); isDate {
		day := iceberg.DateLiteral(wall.Truncate(24*time.Hour).Unix() / (24 * 60 * 60))
		if !wall.Equal(wall.Truncate(24 * time.Hour)) {
			return day, day + 1
		}
		return day, day
	}
	zone := time.UTC
	if value.Zoned(t) {
		zone = ScopeOf(h.ctx).Zone
	}
	// Near a change of the clocks, either offset may apply.
	_, before := wall.AddDate(0, 0, -2).In(zone).Zone()
	_, after := wall.AddDate(0, 0, 2).In(zone).Zone()
	first, last := wall.Add(-time.Duration(max(before, after))*time.Second), wall.Add(-time.Duration(min(before, after))*time.Second)
	switch t.(type) {
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return iceberg.TimestampLiteral(first.UnixMicro()), iceberg.TimestampLiteral(last.UnixMicro())
	}
	if wall.Year() <= 1678 || wall.Year() >= 2261 { // Nanoseconds reach no further.
		return nil, nil
	}
	// The engine may round a value to microseconds.
	return iceberg.TimestampNsLiteral(first.Add(-time.Microsecond).UnixNano()), iceberg.TimestampNsLiteral(last.Add(time.Microsecond).UnixNano())
}

// floatBounds leaves room, since the engine may compare a float by its shortest decimal form.
func (h hinter) floatBounds(t iceberg.Type, literal *expression.Literal) (low, high iceberg.Literal) {
	converted, _, err := types.Float64.Convert(h.ctx, literal.Value())
	f, ok := converted.(float64)
	if err != nil || !ok || !types.IsNumber(literal.Type(h.ctx)) || !(math.Abs(f) < math.MaxFloat32/2) {
		return nil, nil
	}
	room := math.Abs(f)*1e-6 + 1e-29
	if _, narrow := t.(iceberg.Float32Type); narrow {
		return iceberg.Float32Literal(f - room), iceberg.Float32Literal(f + room)
	}
	return iceberg.Float64Literal(f - room), iceberg.Float64Literal(f + room)
}

func (h hinter) decimalBounds(t iceberg.DecimalType, literal *expression.Literal) (low, high iceberg.Literal) {
	d, ok := literal.Value().(*apd.Decimal)
	if n, isInteger := h.integer(literal); isInteger {
		d = apd.New(n, 0)
		ok = true
	}
	if !ok || d.Form != apd.Finite || t.Scale() > types.DecimalTypeMaxScale {
		return nil, nil
	}
	unscaled := new(apd.Decimal).Set(d)
	unscaled.Exponent += int32(t.Scale())
	round := func(toWhole func(d, x *apd.Decimal) (apd.Condition, error)) iceberg.Literal {
		var whole apd.Decimal
		_, err := toWhole(&whole, unscaled)
		n, ok := new(big.Int).SetString(whole.Text('f'), 10)
		if err != nil || !ok || n.BitLen() >= 127 || !decimal128.FromBigInt(n).FitsInPrecision(int32(t.Precision())) {
			return nil
		}
		return iceberg.DecimalLiteral{Val: decimal128.FromBigInt(n), Scale: t.Scale()}
	}
	low, high = round(sql.DecimalCtx.Floor), round(sql.DecimalCtx.Ceil)
	if high == nil {
		return nil, nil
	}
	return low, high
}
