package verify

import (
	"encoding/binary"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
)

const day = 24 * time.Hour

// unitOf returns what a time or timestamp counts, and 0 for any other type.
func unitOf(typ iceberg.Type) time.Duration {
	switch typ.(type) {
	case iceberg.TimeType, iceberg.TimestampType, iceberg.TimestampTzType:
		return time.Microsecond
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return time.Nanosecond
	}
	return 0
}

// times returns the encoder of a column whose type counts in want, or nil if the file states no unit.
func times(a arrow.Array, want time.Duration) encoder {
	switch a := a.(type) {
	case *array.Date32:
		return rescaled(a.Value, day, want)
	case *array.Time32:
		return rescaled(a.Value, time.Millisecond, want)
	case *array.Time64:
		return rescaled(a.Value, a.DataType().(*arrow.Time64Type).Unit.Multiplier(), want)
	case *array.Timestamp:
		return rescaled(a.Value, a.DataType().(*arrow.TimestampType).Unit.Multiplier(), want)
	case *array.FixedSizeBinary:
		return ints(func(i int) int64 { return fromInt96(a.Value(i), want) })
	}
	return nil
}

// rescaled returns the encoder of numbers that count in unit. If that is finer than want, they are rounded down.
func rescaled[N ~int32 | ~int64](at func(int) N, unit, want time.Duration) encoder {
	if unit >= want {
		return ints(func(i int) int64 { return int64(at(i)) * int64(unit/want) })
	}
	factor := int64(want / unit)
	return ints(func(i int) int64 {
		n := int64(at(i))
		if n%factor < 0 {
			return n/factor - 1
		}
		return n / factor
	})
}

// fromInt96 reads 8 bytes of nanoseconds since midnight, and then 4 of the Julian day.
func fromInt96(v []byte, want time.Duration) int64 {
	const julianEpoch = 2440588 // 1970-01-01
	nanos := int64(binary.LittleEndian.Uint64(v))
	days := int64(int32(binary.LittleEndian.Uint32(v[8:]))) - julianEpoch
	return days*int64(day/want) + nanos/int64(want)
}
