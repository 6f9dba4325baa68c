package layout

import (
	"math"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/shape"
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
	from := b.From
	to := b.Leaf.Type
	scale, isDecimal := scaleOf(e)
	ordered := from.Shape == shape.None && to.Shape == shape.None
	b.SameOrder = ordered && from.Decimal == to.Decimal && unsignedBits(e) == 0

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
		b.convert(floatToDouble)
	case from.Physical == format.FixedLenByteArray && to.Physical == format.ByteArray:
		b.Legacy = true
		b.convert(fixedToByteArray)
	case from.Physical == format.ByteArray && to.Physical == format.FixedLenByteArray:
		b.Legacy = true
		b.convert(b.Leaf.byteArrayToFixed)
	default:
		return from.Physical == to.Physical && from.Width == to.Width
	}
	return true
}

func (b *Binding) convert(f func(dst, v []byte) ([]byte, error)) {
	b.Convert = &column.Conversion{Width: b.Leaf.Type.Width, Append: f}
}

func floatToDouble(dst, v []byte) ([]byte, error) {
	f := math.Float32frombits(le.Uint32(v))
	return le.AppendUint64(dst, math.Float64bits(float64(f))), nil
}

func fixedToByteArray(dst, v []byte) ([]byte, error) {
	return append(dst, v...), nil
}

func (l *Leaf) byteArrayToFixed(dst, v []byte) ([]byte, error) {
	if len(v) != l.Type.Width {
		return nil, fault.Errorf(fault.ErrUnsupported, "a value of %d bytes does not fit in %s", len(v), l.Field.Type)
	}
	return append(dst, v...), nil
}

// unsignedToSigned keeps a number's bytes, unless its highest bit would then be read as a sign.
func (l *Leaf) unsignedToSigned(dst, v []byte) ([]byte, error) {
	if signed(v) < 0 {
		var wide [8]byte
		copy(wide[:], v)
		return nil, fault.Errorf(fault.ErrUnsupported,
			"the unsigned value %d does not fit in its type, %s", le.Uint64(wide[:]), l.Field.Type)
	}
	return append(dst, v...), nil
}

func int32ToInt64(dst, v []byte) ([]byte, error) {
	return le.AppendUint64(dst, uint64(signed(v))), nil
}

func uint32ToInt64(dst, v []byte) ([]byte, error) {
	return le.AppendUint64(dst, uint64(le.Uint32(v))), nil
}

// chooseInteger is chooseConversion for an int or long. unsigned is the column's width in bits if it has no sign,
// and otherwise 0.
func (b *Binding) chooseInteger(unsigned int) bool {
	from := b.From
	to := b.Leaf.Type
	switch {
	case from.Physical == to.Physical && unsigned < 8*to.Width:
	// The values keep their bytes.
	case from.Physical == to.Physical:
		b.Legacy = true
		b.convert(b.Leaf.unsignedToSigned)
	case from.Physical != format.Int32:
		return false
	case unsigned > 0:
		b.Legacy = true
		b.convert(uint32ToInt64)
	default:
		b.convert(int32ToInt64)
	}
	return true
}

// chooseDecimal is chooseConversion for a decimal of the column's scale. A greater precision may need a wider type.
func (b *Binding) chooseDecimal() bool {
	from := b.From
	to := b.Leaf.Type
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

// chooseTime is chooseConversion for a time or timestamp that counts in the unit want.
func (b *Binding) chooseTime(e *meta.Element, want time.Duration) bool {
	unit := unitOf(e)
	physical := b.From.Physical
	switch {
	case physical == format.Int96:
		// This old form of timestamp is 8 bytes of nanoseconds since midnight, and then 4 of the Julian day.
		b.Legacy = true
		b.convert(func(dst, v []byte) ([]byte, error) {
			nanos := signed(v[:8])
			days := signed(v[8:]) - julianEpoch
			return appendTime(dst, days, day, want, nanos/int64(want))
		})
	case physical == format.Int64 && (unit == want || unit == 0):
	// The values keep their bytes.
	case physical != format.Int64 && physical != format.Int32, unit == 0:
		return false
	default:
		b.Legacy = unit != day // Iceberg itself lets a date become a timestamp.
		b.Rounded = unit < want
		b.convert(func(dst, v []byte) ([]byte, error) {
			return appendTime(dst, signed(v), unit, want, 0)
		})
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

	converted := e.Converted.V
	switch {
	case unit.Value != nil:
		return unit.Value.Duration()
	case isAnnotated[*format.DateType](e, deprecated.Date):
		return day
	case converted == deprecated.TimeMillis || converted == deprecated.TimestampMillis:
		return time.Millisecond
	case converted == deprecated.TimeMicros || converted == deprecated.TimestampMicros:
		return time.Microsecond
	}
	return 0
}

// appendTime converts n from one unit to the unit want, and appends it. If it is finer, it is rounded down, since
// the table's type cannot show the rest. Otherwise offset, which counts in want, is added.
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
	productOverflows := scaled/factor != n
	sumOverflows := (scaled+offset > scaled) != (offset > 0)
	if productOverflows || sumOverflows {
		return nil, fault.Errorf(fault.ErrUnsupported, "a date or time lies outside the range of its column's type")
	}
	return le.AppendUint64(dst, uint64(scaled+offset)), nil
}
