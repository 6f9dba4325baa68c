// Package value converts between Iceberg's values, as storage holds them, and those of the
// SQL engine, go-mysql-server. A value that does not fit is an error, never a guess.
//
// [SQLType] maps the types, and [ToSQL] and [FromSQL] map the values. SQL sees a struct, list or map
// as JSON (json.go), a variant too (variant.go), and an instant as the time on a clock in the session's
// zone (time.go).
package value

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/shape"
	"github.com/sinter/sinter/internal/variant"
)

// The kinds of error that FromSQL returns.
var (
	ErrWrongType  = errors.New("value of the wrong type")
	ErrOutOfRange = errors.New("value out of range")
	ErrNull       = errors.New("NULL for a required field")
)

var uuidType = types.MustCreateStringWithDefaults(sqltypes.Char, 36)

// SQLType returns the type as which SQL sees an Iceberg type. An instant is a
// DATETIME, since MySQL's TIMESTAMP holds only the years 1970 to 2038.
func SQLType(t iceberg.Type) sql.Type {
	switch t := t.(type) {
	case iceberg.BooleanType:
		return types.Boolean
	case iceberg.Int32Type:
		return types.Int32
	case iceberg.Int64Type:
		return types.Int64
	case iceberg.Float32Type:
		return types.Float32
	case iceberg.Float64Type:
		return types.Float64
	case iceberg.DecimalType:
		// This is the engine's type for expressions. Its type for columns would round what it is compared with.
		scale := min(t.Scale(), types.DecimalTypeMaxScale)
		return types.MustCreateDecimalType(uint8(t.Precision()), uint8(scale))
	case iceberg.DateType:
		return types.Date
	case iceberg.TimeType:
		return types.Time
	case iceberg.TimestampType, iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return types.DatetimeMaxPrecision
	case iceberg.StringType:
		return types.LongText
	case iceberg.UUIDType:
		return uuidType
	case iceberg.NestedType, iceberg.VariantType:
		return types.JSON
	default:
		return types.LongBlob
	}
}

// Zoned reports whether values of a type are instants, shown in the session's time zone.
func Zoned(t iceberg.Type) bool {
	switch t.(type) {
	case iceberg.TimestampTzType, iceberg.TimestampTzNsType:
		return true
	default:
		return false
	}
}

// ToSQL converts a stored value of type t to a value of SQLType(t).
func ToSQL(t iceberg.Type, v any, zone *time.Location) any {
	switch v := v.(type) {
	case bool:
		return tinyint(v)
	case iceberg.Decimal:
		return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(v.Val.BigInt()), int32(-v.Scale))
	case iceberg.Date:
		return time.Unix(int64(v)*secondsPerDay, 0).UTC()
	case iceberg.Time:
		return types.Timespan(v)
	case iceberg.Timestamp:
		return toDatetime(t, time.UnixMicro(int64(v)), zone)
	case iceberg.TimestampNano:
		return toDatetime(t, time.Unix(0, int64(v)), zone)
	case uuid.UUID:
		return v.String()
	case variant.Value:
		return Stored{typ: t, Value: v, zone: zone}
	case []any, [][2]any:
		if HasVariant(t) {
			return Stored{typ: t, Value: v, zone: zone}
		}
		return types.JSONDocument{Val: toJSON(t, v, zone)}
	default:
		return v
	}
}

func tinyint(b bool) int8 {
	if b {
		return 1
	}
	return 0
}

// toDatetime returns a timestamp of type t as SQL shows it.
func toDatetime(t iceberg.Type, instant time.Time, zone *time.Location) time.Time {
	if Zoned(t) {
		return Wall(instant, zone)
	}
	return instant.UTC()
}

// FromSQL converts any SQL value to a stored value of type t. Like MySQL it
// rounds digits that the type has no room for.
func FromSQL(ctx *sql.Context, t iceberg.Type, v any, zone *time.Location) (any, error) {
	if stored, ok := v.(Stored); ok && HasVariant(t) {
		return stored.as(t)
	}
	doc, isJSON := v.(sql.JSONWrapper)
	if !isJSON {
		if isVariant(t) {
			return variantFromSQL(v)
		}
		if _, nested := t.(iceberg.NestedType); nested {
			return FromJSON(t, v, zone)
		}
		return toPrimitive(t, v, zone)
	}

	if _, toText := t.(iceberg.StringType); toText {
		return types.JsonToMySqlString(ctx, doc)
	}
	decoded, err := doc.ToInterface(ctx)
	if err != nil {
		return nil, err
	}
	if isVariant(t) {
		return variantFromJSON(decoded)
	}
	return FromJSON(t, decoded, zone)
}

// toPrimitive is convert with errors that name the value and the type.
func toPrimitive(t iceberg.Type, v any, zone *time.Location) (any, error) {
	if v == nil {
		return nil, nil
	}
	if shape.KindOf(t) != shape.None {
		return toShape(t, v)
	}
	out, err := convert(t, v, zone)
	switch {
	case errors.Is(err, ErrOutOfRange):
		return nil, fault.Errorf(err, "%s is out of range for the type %s", Describe(v), t)
	case err != nil:
		return nil, wrongType(t, v)
	}
	return out, nil
}

func wrongType(t iceberg.Type, v any) error {
	return fault.Errorf(ErrWrongType, "%s is not a valid %s", Describe(v), t)
}

// convert converts a value other than NULL to a primitive type.
func convert(t iceberg.Type, v any, zone *time.Location) (any, error) {
	switch t := t.(type) {
	case iceberg.BooleanType:
		return Bool(v)
	case iceberg.Int32Type:
		n, err := toInt64(v)
		return int32(n), inRange(err, n == int64(int32(n)))
	case iceberg.Int64Type:
		return toInt64(v)
	case iceberg.Float32Type:
		f, err := toFloat64(v)
		narrow := float32(f)
		overflowed := math.IsInf(float64(narrow), 0) && !math.IsInf(f, 0)
		return narrow, inRange(err, !overflowed)
	case iceberg.Float64Type:
		return toFloat64(v)
	case iceberg.DecimalType:
		return toDecimal(t, v)
	case iceberg.StringType:
		if s := Text(v); utf8.ValidString(s) {
			return s, nil
		}
		return nil, ErrWrongType
	case iceberg.UUIDType:
		if b, ok := v.([]byte); ok {
			return uuid.FromBytes(b)
		}
		return uuid.Parse(Text(v))
	case iceberg.BinaryType:
		return []byte(Text(v)), nil
	case iceberg.FixedType:
		if b := []byte(Text(v)); len(b) == t.Len() {
			return b, nil
		}
		return nil, ErrWrongType
	default:
		return toTemporal(t, v, zone)
	}
}

// inRange returns err if there is one, and otherwise ErrOutOfRange unless ok is set.
func inRange(err error, ok bool) error {
	if err == nil && !ok {
		return ErrOutOfRange
	}
	return err
}

// Bool accepts TRUE, FALSE, 1 and 0, also as text.
func Bool(v any) (bool, error) {
	switch strings.ToLower(Text(v)) {
	case "true", "1":
		return true, nil
	case "false", "0":
		return false, nil
	default:
		return false, ErrWrongType
	}
}

// Integer accepts a number without a fraction, also as text.
func Integer(v any) (int64, error) {
	d, err := toNumber(v)
	if err != nil {
		return 0, err
	}
	return d.Int64()
}

// toNumber reads a finite number, also from text.
func toNumber(v any) (*apd.Decimal, error) {
	if d, ok := v.(*apd.Decimal); ok {
		return d, nil
	}
	d, _, err := apd.NewFromString(strings.TrimSpace(Text(v)))
	if err != nil || d.Form != apd.Finite {
		return nil, ErrWrongType
	}
	return d, nil
}

// toInt64 rounds a number to an integer.
func toInt64(v any) (int64, error) {
	switch v := v.(type) {
	case int64:
		return v, nil
	case int32:
		return int64(v), nil
	case bool:
		return int64(tinyint(v)), nil
	}

	const int64Digits = 19
	d, err := quantize(v, int64Digits, 0)
	if err != nil {
		return 0, err
	}
	n, err := d.Int64()
	if err != nil {
		return 0, ErrOutOfRange
	}
	return n, nil
}

// quantize rounds a number to scale decimals, and fails if it then has more than precision digits.
func quantize(v any, precision, scale int) (*apd.Decimal, error) {
	d, err := toNumber(v)
	if err != nil {
		return nil, err
	}
	out := new(apd.Decimal)
	_, err = apd.BaseContext.WithPrecision(uint32(precision)).Quantize(out, d, int32(-scale))
	if err != nil {
		return nil, ErrOutOfRange
	}
	return out, nil
}

func toDecimal(t iceberg.DecimalType, v any) (any, error) {
	d, err := quantize(v, t.Precision(), t.Scale())
	if err != nil {
		return nil, err
	}
	unscaled := decimal128.FromBigInt(d.Coeff.MathBigInt())
	if d.Negative {
		unscaled = unscaled.Negate()
	}
	return iceberg.Decimal{Val: unscaled, Scale: t.Scale()}, nil
}

func toFloat64(v any) (float64, error) {
	switch v := v.(type) {
	case float64:
		return v, nil
	case float32:
		return float64(v), nil
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(Text(v)), 64)
	if errors.Is(err, strconv.ErrRange) {
		return 0, ErrOutOfRange
	}
	return f, err
}

// Text returns a SQL value other than NULL as text.
func Text(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case []byte:
		return string(v)
	case *apd.Decimal:
		return v.Text('f')
	case float64:
		return floatText(v, 64)
	case float32:
		return floatText(float64(v), 32)
	case time.Time:
		return v.UTC().Format(wallLayout)
	case map[string]any, []any:
		return types.JSONDocument{Val: v}.String()
	default:
		return fmt.Sprint(v)
	}
}

// floatText keeps the exponent for numbers that a person would write with one.
func floatText(f float64, bits int) string {
	abs := math.Abs(f)
	if abs == 0 || 1e-6 <= abs && abs < 1e21 {
		return strconv.FormatFloat(f, 'f', -1, bits)
	}
	return strconv.FormatFloat(f, 'g', -1, bits)
}

func isNegativeZero(f float64) bool { return f == 0 && math.Signbit(f) }

// Describe shows a value in an error message.
func Describe(v any) string {
	const limit = 64
	if v == nil {
		return "NULL"
	}
	s := Text(v)
	if !utf8.ValidString(s) {
		s = "0x" + hex.EncodeToString([]byte(s))
	} else if _, quoted := v.(string); quoted {
		s = "'" + s + "'"
	}
	if len(s) > limit {
		return strings.ToValidUTF8(s[:limit], "") + "..."
	}
	return s
}
