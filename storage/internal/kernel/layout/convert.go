package layout

import (
	"math"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

const (
	day = 24 * time.Hour
	// julianEpoch is the Julian day of 1970-01-01.
	julianEpoch = 2440588
)

// chooseConversion works out how to read the values of e as the leaf's type,
// and reports whether that is possible.
func (b *Binding) chooseConversion(e *meta.Element) bool {
	from, to := b.From, b.Leaf.Type
	scale, isDecimal := scaleOf(e)
	b.SameOrder = from.Decimal == to.Decimal && unsignedBits(e) == 0
	switch t := b.Leaf.Field.Type.(type) {
	case iceberg.DecimalType:
		return isDecimal && scale == t.Scale() && b.chooseDecimal()
	case iceberg.Int32Type, iceberg.Int64Type:
		return !isDecimal && b.chooseInteger(unsignedBits(e))
	case iceberg.TimeType, iceberg.TimestampType, iceberg.TimestampTzType:
		return !isDecimal && b.chooseTime(e, time.Microsecond)
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return !isDecimal && b.chooseTime(e, time.Nanosecond)
	}
	switch {
	case isDecimal:
		return false
	case from.Physical == format.Float && to.Physical == format.Double:
		b.convert(func(dst, v []byte) ([]byte, error) {
			return le.AppendUint64(dst, math.Float64bits(float64(math.Float32frombits(le.Uint32(v))))), nil
		})
	case from.Physical == format.FixedLenByteArray && to.Physical == format.ByteArray:
		b.Legacy = true
		b.convert(func(dst, v []byte) ([]byte, error) { return append(dst, v...), nil })
	default:
		return from.Physical == to.Physical && from.Width == to.Width
	}
	return true
}

func (b *Binding) convert(f func(dst, v []byte) ([]byte, error)) {
	b.Convert = &column.Conversion{Width: b.Leaf.Type.Width, Append: f}
}

func (b *Binding) chooseInteger(unsigned int) bool {
	from, to := b.From, b.Leaf.Type
	switch {
	case from.Physical == to.Physical:
		return unsigned < 8*to.Width
	case from.Physical != format.Int32:
		return false
	case unsigned > 0:
		b.Legacy = true
		b.convert(func(dst, v []byte) ([]byte, error) { return le.AppendUint64(dst, uint64(le.Uint32(v))), nil })
	default:
		b.convert(func(dst, v []byte) ([]byte, error) { return le.AppendUint64(dst, uint64(signed(v))), nil })
	}
	return true
}

func (b *Binding) chooseDecimal() bool {
	from, to := b.From, b.Leaf.Type
	switch from.Physical {
	case format.Int32, format.Int64, format.FixedLenByteArray, format.ByteArray:
	default:
		return false
	}
	if from.Physical == to.Physical && from.Width == to.Width {
		return true
	}
	b.Legacy = from.Physical == format.ByteArray
	b.convert(func(dst, v []byte) ([]byte, error) {
		n, read := readDecimal(from, v)
		dst, fits := appendDecimal(dst, to, n)
		if !read || !fits {
			return nil, fault.Errorf(fault.ErrDamaged, "a value does not fit in %s", b.Leaf.Field.Type)
		}
		return dst, nil
	})
	return true
}

func (b *Binding) chooseTime(e *meta.Element, want time.Duration) bool {
	unit := unitOf(e)
	physical := b.From.Physical
	switch {
	case physical == format.Int96:
		b.Legacy = true
		b.convert(func(dst, v []byte) ([]byte, error) {
			return appendTime(dst, signed(v[8:])-julianEpoch, day, want, signed(v[:8])/int64(want))
		})
	case physical == format.Int64 && (unit == want || unit == 0):
	case physical != format.Int64 && physical != format.Int32, unit == 0:
		return false
	default:
		b.Legacy = unit != day
		b.Rounded = unit < want
		b.convert(func(dst, v []byte) ([]byte, error) { return appendTime(dst, signed(v), unit, want, 0) })
	}
	return true
}

// unitOf returns what an element of a date or time type counts, or else 0.
func unitOf(e *meta.Element) time.Duration {
	var unit format.TimeUnit
	switch t := e.Logical.Value.(type) {
	case *format.TimeType:
		unit = t.Unit
	case *format.TimestampType:
		unit = t.Unit
	}
	switch c := e.Converted.V; {
	case unit.Value != nil:
		return unit.Value.Duration()
	case is[*format.DateType](e, deprecated.Date):
		return day
	case c == deprecated.TimeMillis || c == deprecated.TimestampMillis:
		return time.Millisecond
	case c == deprecated.TimeMicros || c == deprecated.TimestampMicros:
		return time.Microsecond
	}
	return 0
}

// appendTime appends n units as a count of want, plus an offset in want. It
// rounds down what is finer than want, which the table's type cannot show.
func appendTime(dst []byte, n int64, unit, want time.Duration, offset int64) ([]byte, error) {
	if unit < want {
		factor := int64(want / unit)
		floor := n / factor
		if n%factor < 0 {
			floor--
		}
		return le.AppendUint64(dst, uint64(floor)), nil
	}
	factor := int64(unit / want)
	scaled := n * factor
	if scaled/factor != n || (scaled+offset > scaled) != (offset > 0) {
		return nil, fault.Errorf(fault.ErrUnsupported, "a date or time lies outside the range of its column's type")
	}
	return le.AppendUint64(dst, uint64(scaled+offset)), nil
}
