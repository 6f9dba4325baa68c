package layout

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/shape"
	"github.com/sinter/sinter/storage/internal/kernel/column"
)

var (
	le = binary.LittleEndian
	be = binary.BigEndian
)

// decimalBytes is the width of the widest decimal.
const decimalBytes = 16

// signed reads a little-endian integer of 4 or 8 bytes.
func signed(v []byte) int64 {
	if len(v) == 4 {
		return int64(int32(le.Uint32(v)))
	}
	return int64(le.Uint64(v))
}

// Value returns the Go value of a stored one. It shares no memory with v.
func (l *Leaf) Value(v []byte) any {
	switch t := l.Field.Type.(type) {
	case iceberg.BooleanType:
		return v[0] != 0
	case iceberg.Int32Type:
		return int32(signed(v))
	case iceberg.Int64Type:
		return signed(v)
	case iceberg.Float32Type:
		return math.Float32frombits(le.Uint32(v))
	case iceberg.Float64Type:
		return math.Float64frombits(le.Uint64(v))
	case iceberg.DateType:
		return iceberg.Date(signed(v))
	case iceberg.TimeType:
		return iceberg.Time(signed(v))
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return iceberg.Timestamp(signed(v))
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return iceberg.TimestampNano(signed(v))
	case iceberg.StringType:
		return string(v)
	case iceberg.UUIDType:
		return uuid.UUID(v)
	case iceberg.DecimalType:
		n, _ := readDecimal(l.Type, v) // A leaf's own values always fit.
		return iceberg.Decimal{Val: n, Scale: t.Scale()}
	default:
		return append([]byte{}, v...)
	}
}

// AppendValue appends the stored form of a Go value, without a length prefix.
func (l *Leaf) AppendValue(dst []byte, value any) ([]byte, error) {
	dst, ok := l.appendValue(dst, value)
	if !ok {
		return nil, fault.Errorf(fault.ErrInvalid,
			"%T value %.64q does not fit type %s", value, fmt.Sprint(value), l.Field.Type)
	}
	return dst, nil
}

// appendValue is AppendValue, but only reports whether the value fits.
func (l *Leaf) appendValue(dst []byte, value any) ([]byte, bool) {
	t := l.Field.Type
	switch v := value.(type) {
	case bool:
		b := byte(0)
		if v {
			b = 1
		}
		return append(dst, b), isType[iceberg.BooleanType](t)
	case int32:
		if isType[iceberg.Int64Type](t) {
			return l.appendValue(dst, int64(v))
		}
		return le.AppendUint32(dst, uint32(v)), isType[iceberg.Int32Type](t)
	case int64:
		return le.AppendUint64(dst, uint64(v)), isType[iceberg.Int64Type](t)
	case float32:
		if isType[iceberg.Float64Type](t) {
			return l.appendValue(dst, float64(v))
		}
		return le.AppendUint32(dst, math.Float32bits(v)), isType[iceberg.Float32Type](t)
	case float64:
		return le.AppendUint64(dst, math.Float64bits(v)), isType[iceberg.Float64Type](t)
	case iceberg.Date:
		return le.AppendUint32(dst, uint32(v)), isType[iceberg.DateType](t)
	case iceberg.Time:
		withinDay := v >= 0 && int64(v) < int64(day/time.Microsecond)
		return le.AppendUint64(dst, uint64(v)), isType[iceberg.TimeType](t) && withinDay
	case iceberg.Timestamp:
		fits := isType[iceberg.TimestampType](t) || isType[iceberg.TimestampTzType](t)
		return le.AppendUint64(dst, uint64(v)), fits
	case iceberg.TimestampNano:
		fits := isType[iceberg.TimestampNsType](t) || isType[iceberg.TimestampTzNsType](t)
		return le.AppendUint64(dst, uint64(v)), fits
	case string:
		return append(dst, v...), isType[iceberg.StringType](t) && utf8.ValidString(v)
	case uuid.UUID:
		return append(dst, v[:]...), isType[iceberg.UUIDType](t)
	case []byte:
		anyLength := isType[iceberg.BinaryType](t) || l.Type.Shape != shape.None
		return append(dst, v...), anyLength || (isType[iceberg.FixedType](t) && len(v) == l.Type.Width)
	case iceberg.Decimal:
		d, ok := t.(iceberg.DecimalType)
		if !ok || v.Scale != d.Scale() || !v.Val.FitsInPrecision(int32(d.Precision())) {
			return nil, false
		}
		return appendDecimal(dst, l.Type, v.Val)
	}
	return nil, false
}

func isType[T iceberg.Type](t iceberg.Type) bool {
	_, ok := t.(T)
	return ok
}

// Bound returns a stored value as a manifest holds its bounds, which the Iceberg spec calls binary single-value
// serialization. That differs from PLAIN only for decimals, which are big-endian and as short as possible.
func (l *Leaf) Bound(v []byte) []byte {
	if isType[iceberg.DecimalType](l.Field.Type) {
		n, _ := readDecimal(l.Type, v) // A leaf's own values always fit.
		full := bigEndian(n)
		v = trimSign(full[:])
	}
	return append([]byte{}, v...)
}

// readDecimal returns a decimal's digits as an integer, or false if that does not fit in 128 bits.
func readDecimal(t column.Type, v []byte) (decimal128.Num, bool) {
	if t.Physical == format.Int32 || t.Physical == format.Int64 {
		return decimal128.FromI64(signed(v)), true
	}
	if len(v) > decimalBytes {
		v = trimSign(v)
	}
	if len(v) == 0 || len(v) > decimalBytes {
		return decimal128.Num{}, false
	}

	// The bytes that v lacks repeat its sign.
	sign := int64(int8(v[0]) >> 7)
	full := bigEndian(decimal128.FromI64(sign))
	copy(full[decimalBytes-len(v):], v)
	return decimal128.New(int64(be.Uint64(full[:])), be.Uint64(full[8:])), true
}

// appendDecimal appends a decimal's digits as type t stores them, and reports whether they fit.
func appendDecimal(dst []byte, t column.Type, n decimal128.Num) ([]byte, bool) {
	low := int64(n.LowBits())
	switch t.Physical {
	case format.Int32:
		return le.AppendUint32(dst, uint32(low)), n == decimal128.FromI64(int64(int32(low)))
	case format.Int64:
		return le.AppendUint64(dst, uint64(low)), n == decimal128.FromI64(low)
	default:
		full := bigEndian(n)
		return append(dst, full[decimalBytes-t.Width:]...), len(trimSign(full[:])) <= t.Width
	}
}

func bigEndian(n decimal128.Num) (b [decimalBytes]byte) {
	be.PutUint64(b[:], uint64(n.HighBits()))
	be.PutUint64(b[8:], n.LowBits())
	return b
}

// trimSign returns the shortest form of a big-endian two's-complement number.
func trimSign(v []byte) []byte {
	for len(v) > 1 && int8(v[0]) == int8(v[1])>>7 {
		v = v[1:]
	}
	return v
}
