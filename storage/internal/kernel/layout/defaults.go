package layout

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
)

// maxExactInteger is where a float64 stops being able to hold every integer.
const maxExactInteger = 1 << 53

// encodeDefault returns the stored form of an initial default, which is a Go
// value or whatever encoding/json made of the table's metadata.
func (l *Leaf) encodeDefault(value any) ([]byte, error) {
	if b, ok := l.appendValue(nil, value); ok {
		return b, nil
	}

	parsed := value
	var err error
	switch v := value.(type) {
	case string:
		parsed, err = parseText(l.Field.Type, v)
	case json.Number, int:
		parsed, err = parseNumber(l.Field.Type, fmt.Sprint(v))
	case float64:
		if !l.Type.Float() && math.Abs(v) >= maxExactInteger {
			return nil, fault.Errorf(fault.ErrUnsupported,
				"its initial default, about %g, is too large to be read exactly", v)
		}
		parsed, err = parseNumber(l.Field.Type, strconv.FormatFloat(v, 'f', -1, 64))
	}
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "initial default %v is not a valid %s: %w", value, l.Field.Type, err)
	}
	return l.AppendValue(nil, parsed)
}

// parseNumber reads a JSON number. For dates and times that is a count of days or time units, as iceberg-go writes.
func parseNumber(t iceberg.Type, s string) (any, error) {
	switch t.(type) {
	case iceberg.Int32Type:
		return parseInt[int32](s, 32)
	case iceberg.Int64Type:
		return parseInt[int64](s, 64)
	case iceberg.DateType:
		return parseInt[iceberg.Date](s, 32)
	case iceberg.TimeType:
		return parseInt[iceberg.Time](s, 64)
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return parseInt[iceberg.Timestamp](s, 64)
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return parseInt[iceberg.TimestampNano](s, 64)
	default:
		return parseText(t, s)
	}
}

func parseInt[T ~int32 | ~int64](s string, bits int) (any, error) {
	n, err := strconv.ParseInt(s, 10, bits)
	return T(n), err
}

// parseText reads a value in the form that the Iceberg spec calls JSON single-value serialization.
func parseText(t iceberg.Type, s string) (any, error) {
	switch t := t.(type) {
	case iceberg.Float32Type:
		f, err := strconv.ParseFloat(s, 32)
		return float32(f), err
	case iceberg.Float64Type:
		return strconv.ParseFloat(s, 64)
	case iceberg.DateType:
		at, err := parseTime(s)
		return iceberg.Date(at.Unix() / int64(day/time.Second)), err
	case iceberg.TimeType:
		at, err := parseTime("1970-01-01T" + s)
		return iceberg.Time(at.UnixMicro()), err
	case iceberg.TimestampType, iceberg.TimestampTzType:
		at, err := parseTime(s)
		return iceberg.Timestamp(at.UnixMicro()), err
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		at, err := parseTime(s)
		return iceberg.TimestampNano(at.UnixNano()), err
	case iceberg.UUIDType:
		return uuid.Parse(s)
	case iceberg.BinaryType, iceberg.FixedType:
		return hex.DecodeString(s)
	case iceberg.DecimalType:
		return parseDecimal(t, s)
	default:
		return s, nil
	}
}

func parseDecimal(t iceberg.DecimalType, s string) (any, error) {
	r, ok := new(big.Rat).SetString(s)
	if !ok {
		return nil, strconv.ErrRange
	}
	multiplier := decimal128.GetScaleMultiplier(t.Scale()).BigInt()
	r.Mul(r, new(big.Rat).SetInt(multiplier))
	if !r.IsInt() || r.Num().BitLen() >= 8*decimalBytes {
		return nil, strconv.ErrRange
	}
	return iceberg.Decimal{Val: decimal128.FromBigInt(r.Num()), Scale: t.Scale()}, nil
}

// timeLayouts are forms of ISO 8601. Java leaves out seconds that are zero.
var timeLayouts = []string{
	time.DateOnly,
	"2006-01-02T15:04",
	"2006-01-02T15:04Z07:00",
	"2006-01-02T15:04:05",
	time.RFC3339,
}

// parseTime reads a time in any of timeLayouts. If none fits, it returns the error of the last.
func parseTime(s string) (at time.Time, err error) {
	for _, layout := range timeLayouts {
		at, err = time.Parse(layout, s)
		if err == nil {
			break
		}
	}
	return at, err
}
