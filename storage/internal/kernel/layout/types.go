package layout

import (
	"math"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// setType gives e the Parquet type of t, and reports whether t is supported.
func setType(e *meta.Element, t iceberg.Type) bool {
	micros := format.TimeUnit{Value: &format.MicroSeconds{}}
	nanos := format.TimeUnit{Value: &format.NanoSeconds{}}

	e.Type.Set(format.Int64) // unless a case says otherwise
	switch t := t.(type) {
	case iceberg.BooleanType:
		e.Type.Set(format.Boolean)
	case iceberg.Int32Type:
		e.Type.Set(format.Int32)
	case iceberg.Int64Type:
	case iceberg.Float32Type:
		e.Type.Set(format.Float)
	case iceberg.Float64Type:
		e.Type.Set(format.Double)
	case iceberg.DateType:
		e.Type.Set(format.Int32)
		annotate(e, &format.DateType{}, deprecated.Date)
	case iceberg.TimeType:
		annotate(e, &format.TimeType{Unit: micros}, deprecated.TimeMicros)
	case iceberg.TimestampType:
		annotate(e, &format.TimestampType{Unit: micros}, deprecated.TimestampMicros)
	case iceberg.TimestampTzType:
		annotate(e, &format.TimestampType{Unit: micros, IsAdjustedToUTC: true}, deprecated.TimestampMicros)
	case iceberg.TimestampNsType:
		e.Logical.Value = &format.TimestampType{Unit: nanos}
	case iceberg.TimestampTzNsType:
		e.Logical.Value = &format.TimestampType{Unit: nanos, IsAdjustedToUTC: true}
	case iceberg.StringType:
		e.Type.Set(format.ByteArray)
		annotate(e, &format.StringType{}, deprecated.UTF8)
	case iceberg.BinaryType:
		e.Type.Set(format.ByteArray)
	case iceberg.GeometryType:
		e.Type.Set(format.ByteArray)
		e.Logical.Value = &format.GeometryType{CRS: storedCRS(t.CRS())}
	case iceberg.GeographyType:
		e.Type.Set(format.ByteArray)
		e.Logical.Value = &format.GeographyType{CRS: storedCRS(t.CRS()), Algorithm: edgeAlgorithms[t.Algorithm()]}
	case iceberg.UUIDType:
		setFixed(e, 16)
		e.Logical.Value = &format.UUIDType{}
	case iceberg.FixedType:
		setFixed(e, t.Len())
		return t.Len() > 0
	case iceberg.DecimalType:
		setDecimal(e, t)
	default:
		return false
	}
	return true
}

// setDecimal stores a decimal's digits, without the point, in the smallest type that holds them.
func setDecimal(e *meta.Element, t iceberg.DecimalType) {
	const (
		int32Digits = 9
		int64Digits = 18
	)
	switch digits := t.Precision(); {
	case digits <= int32Digits:
		e.Type.Set(format.Int32)
	case digits <= int64Digits:
		e.Type.Set(format.Int64)
	default:
		bits := float64(digits)*math.Log2(10) + 1 // with the sign
		setFixed(e, int(math.Ceil(bits/8)))
	}

	e.Precision = thrift.New(int32(t.Precision()))
	e.Scale = thrift.New(int32(t.Scale()))
	annotate(e, &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}, deprecated.Decimal)
}

func setFixed(e *meta.Element, n int) {
	e.Type = thrift.New(format.FixedLenByteArray)
	e.Length = thrift.New(int32(n))
}

// annotate says what an element's bytes mean, both as a logical type and as the older converted type.
func annotate(e *meta.Element, logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
	e.Logical.Value = logical
	e.Converted = thrift.New(converted)
}

// columnType returns how a primitive element is stored.
func columnType(e *meta.Element, rep, def byte) column.Type {
	t := column.Type{Physical: e.Type.V, MaxRep: rep, MaxDef: def}
	switch t.Physical {
	case format.Boolean:
		t.Width = 1
	case format.Int32, format.Float:
		t.Width = 4
	case format.Int64, format.Double:
		t.Width = 8
	case format.Int96:
		t.Width = 12
	case format.FixedLenByteArray:
		t.Width = int(e.Length.V)
		_, t.Decimal = scaleOf(e)
	default:
		t.Text = isAnnotated[*format.StringType](e, deprecated.UTF8)
		t.Shape = shapeKind(e)
	}
	return t
}

// isAnnotated reports whether e has the logical type T, or the converted type that is its older form.
func isAnnotated[T format.LogicalTypeValue](e *meta.Element, converted deprecated.ConvertedType) bool {
	_, ok := e.Logical.Value.(T)
	return ok || e.Converted == thrift.New(converted)
}

// scaleOf returns the scale of a decimal element, or false if it is no decimal.
func scaleOf(e *meta.Element) (int, bool) {
	if d, ok := e.Logical.Value.(*format.DecimalType); ok {
		return int(d.Scale), true
	}
	return int(e.Scale.V), e.Converted == thrift.New(deprecated.Decimal)
}

// unsignedBits returns the width of an unsigned integer element, or else 0.
func unsignedBits(e *meta.Element) int {
	if i, ok := e.Logical.Value.(*format.IntType); ok && !i.IsSigned {
		return int(i.BitWidth)
	}
	if c := e.Converted.V; c >= deprecated.Uint8 && c <= deprecated.Uint64 {
		return 8 << (c - deprecated.Uint8)
	}
	return 0
}
