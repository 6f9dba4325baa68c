package layout

import (
	"math"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// A Scalar is the type of a column that holds primitives out of variants. Columns of equal Scalars store a value in
// the same bytes.
type Scalar struct {
	Type variant.Type
	// These describe a decimal. length is that of a Decimal16's values, or 0 if it varies.
	precision, scale, length int
	// millis says that a timestamp counts milliseconds. The spec has no such column, but Java reads it.
	millis bool
}

// DecimalScalar returns the Scalar of a column for decimals of type t.
func DecimalScalar(t variant.Type, precision, scale int) Scalar {
	return Scalar{Type: t, precision: precision, scale: scale}.writable()
}

// ordinaryTypes has the Iceberg type whose columns look like those of a variant's type.
var ordinaryTypes = map[variant.Type]iceberg.Type{
	variant.Boolean:         iceberg.BooleanType{},
	variant.Int8:            iceberg.Int32Type{},
	variant.Int16:           iceberg.Int32Type{},
	variant.Int32:           iceberg.Int32Type{},
	variant.Int64:           iceberg.Int64Type{},
	variant.Float:           iceberg.Float32Type{},
	variant.Double:          iceberg.Float64Type{},
	variant.Date:            iceberg.DateType{},
	variant.Time:            iceberg.TimeType{},
	variant.Timestamp:       iceberg.TimestampType{},
	variant.TimestampTz:     iceberg.TimestampTzType{},
	variant.TimestampNano:   iceberg.TimestampNsType{},
	variant.TimestampTzNano: iceberg.TimestampTzNsType{},
	variant.String:          iceberg.StringType{},
	variant.Binary:          iceberg.BinaryType{},
	variant.UUID:            iceberg.UUIDType{},
}

// bareTypes has the type of a column that has no annotation.
var bareTypes = map[format.Type]variant.Type{
	format.Boolean:   variant.Boolean,
	format.Int32:     variant.Int32,
	format.Int64:     variant.Int64,
	format.Float:     variant.Float,
	format.Double:    variant.Double,
	format.ByteArray: variant.Binary,
}

// decimalTypes has the type of a decimal column, which does not depend on its precision.
var decimalTypes = map[format.Type]variant.Type{
	format.Int32:             variant.Decimal4,
	format.Int64:             variant.Decimal8,
	format.FixedLenByteArray: variant.Decimal16,
	format.ByteArray:         variant.Decimal16,
}

// parseScalar returns the type of a typed_value column.
func parseScalar(e *meta.Element) (Scalar, error) {
	s := annotatedScalar(e)
	if s.Type != variant.Null {
		var want meta.Element
		s.setType(&want)
		if want.Type == e.Type && columnType(&want, 0, 0).Width == columnType(e, 0, 0).Width {
			return s, nil
		}
	}
	return Scalar{}, fault.Errorf(fault.ErrUnsupported,
		"it shreds values as %s %s, which is no type of a variant", e.Type.V, &e.Logical)
}

// annotatedScalar returns the type that an element's annotation stands for, or the zero Scalar.
func annotatedScalar(e *meta.Element) Scalar {
	if scale, isDecimal := scaleOf(e); isDecimal {
		return parseDecimalScalar(e, scale)
	}

	switch t := e.Logical.Value.(type) {
	case *format.TimestampType:
		return timestampScalar(unitOf(e), t.IsAdjustedToUTC)
	case *format.TimeType:
		if unitOf(e) == time.Microsecond && !t.IsAdjustedToUTC {
			return Scalar{Type: variant.Time}
		}
	case *format.UUIDType:
		return Scalar{Type: variant.UUID}
	}

	switch {
	case isAnnotated[*format.StringType](e, deprecated.UTF8):
		return Scalar{Type: variant.String}
	case isAnnotated[*format.DateType](e, deprecated.Date):
		return Scalar{Type: variant.Date}
	case signedBits(e) == 8:
		return Scalar{Type: variant.Int8}
	case signedBits(e) == 16:
		return Scalar{Type: variant.Int16}
	case signedBits(e) > 0, e.Logical.Value == nil && !e.Converted.Valid:
		return Scalar{Type: bareTypes[e.Type.V]}
	default:
		return Scalar{}
	}
}

func parseDecimalScalar(e *meta.Element, scale int) Scalar {
	s := Scalar{Type: decimalTypes[e.Type.V], precision: int(e.Precision.V), scale: scale}
	if d, ok := e.Logical.Value.(*format.DecimalType); ok {
		s.precision = int(d.Precision)
	}
	if e.Type.V == format.FixedLenByteArray {
		s.length = int(e.Length.V)
	}
	if s.precision < 1 || s.precision > variant.MaxDigits || s.scale < 0 || s.scale > s.precision {
		return Scalar{}
	}
	return s
}

func timestampScalar(unit time.Duration, zoned bool) Scalar {
	switch {
	case unit == time.Nanosecond && zoned:
		return Scalar{Type: variant.TimestampTzNano}
	case unit == time.Nanosecond:
		return Scalar{Type: variant.TimestampNano}
	case zoned:
		return Scalar{Type: variant.TimestampTz, millis: unit == time.Millisecond}
	default:
		return Scalar{Type: variant.Timestamp, millis: unit == time.Millisecond}
	}
}

// signedBits returns the width of an element that is annotated as a signed integer, or else 0.
func signedBits(e *meta.Element) int {
	if i, ok := e.Logical.Value.(*format.IntType); ok && i.IsSigned {
		return int(i.BitWidth)
	}
	if c := e.Converted.V; c >= deprecated.Int8 && c <= deprecated.Int64 {
		return 8 << (c - deprecated.Int8)
	}
	return 0
}

// writable returns the Scalar for an output that holds the same values as s.
func (s Scalar) writable() Scalar {
	s.millis = false
	if s.Type == variant.Decimal16 && (s.length == 0 || s.length > decimalBytes) {
		s.length = decimalBytes
	}
	return s
}

// icebergType returns the type of an ordinary column that holds such values.
func (s Scalar) icebergType() iceberg.Type {
	if s.precision > 0 {
		return iceberg.DecimalTypeOf(s.precision, s.scale)
	}
	return ordinaryTypes[s.Type]
}

// setType gives e the Parquet type of s. It ignores millis, since such a column is never written.
func (s Scalar) setType(e *meta.Element) {
	setType(e, s.icebergType())
	if s.precision > 0 {
		e.Length.Reset()
	}
	switch s.Type {
	case variant.Int8:
		annotate(e, &format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case variant.Int16:
		annotate(e, &format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case variant.Decimal4:
		e.Type = thrift.New(format.Int32)
	case variant.Decimal8:
		e.Type = thrift.New(format.Int64)
	case variant.Decimal16:
		e.Type = thrift.New(format.ByteArray)
		if s.length > 0 {
			setFixed(e, s.length)
		}
	default:
	}
}

// Unshred adds a value of a column, which is stored as t, to b.
func (s *Scalar) Unshred(b *variant.Builder, t *column.Type, stored []byte) error {
	const microsPerMilli = 1000
	switch {
	case s.precision > 0:
		digits, fits := readDecimal(*t, stored)
		if !fits {
			return fault.Errorf(fault.ErrDamaged, "a shredded decimal has more than %d digits", variant.MaxDigits)
		}
		b.Decimal(s.Type, iceberg.Decimal{Val: digits, Scale: s.scale})
	case s.millis:
		n := signed(stored)
		if n > math.MaxInt64/microsPerMilli || n < math.MinInt64/microsPerMilli {
			return fault.Errorf(fault.ErrDamaged, "a shredded timestamp lies outside the range of its type")
		}
		b.Int(s.Type, n*microsPerMilli)
	case s.Type == variant.Int8 || s.Type == variant.Int16:
		payload := stored[:s.Type.Size()]
		if variant.Int(payload) != signed(stored) {
			return fault.Errorf(fault.ErrDamaged, "a shredded integer lies outside the range of its type")
		}
		b.Primitive(s.Type, payload)
	default:
		b.Primitive(s.Type, stored)
	}
	return nil
}

// Shred returns a variant's value as a column of type t stores it, perhaps in scratch. It returns false unless Unshred
// would give back just that value: of the same type, width and scale. s must be writable.
func (s *Scalar) Shred(scratch *[decimalBytes]byte, t *column.Type, value []byte) ([]byte, bool) {
	if variant.TypeOf(value) != s.Type {
		return nil, false
	}
	payload := variant.Payload(value)
	switch {
	case s.precision > 0:
		d := variant.Decimal(payload)
		if d.Scale != s.scale || !d.Val.FitsInPrecision(int32(s.precision)) {
			return nil, false
		}
		return appendDecimal(scratch[:0], *t, d.Val)
	case s.Type == variant.Int8 || s.Type == variant.Int16:
		return le.AppendUint32(scratch[:0], uint32(variant.Int(payload))), true
	default:
		return payload, true
	}
}
