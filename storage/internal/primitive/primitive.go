// Package primitive compares and converts the values of Iceberg's primitive types, which
// are all types but struct, list and map.
//
// A value is an any that holds one of the Go types listed at storage.Row, and nil is NULL.
// A bound is a value in Iceberg's binary form, in which manifests record the least and the
// greatest value of a column.
package primitive

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

const microsPerDay = 24 * 60 * 60 * 1e6

// Int returns v as an int64 if Iceberg stores it as an integer, as it does dates and times too.
func Int(v any) (int64, bool) {
	if r := reflect.ValueOf(v); r.CanInt() {
		return r.Int(), true
	}
	return 0, false
}

// Float returns v as a float64 if it is a float or a double.
func Float(v any) (float64, bool) {
	if r := reflect.ValueOf(v); r.CanFloat() {
		return r.Float(), true
	}
	return 0, false
}

// IsNaN reports whether v is a floating-point NaN.
func IsNaN(v any) bool {
	f, ok := Float(v)
	return ok && math.IsNaN(f)
}

// At returns the value at a path, which has one index for each level of nested structs.
// It returns nil if a struct on the way is NULL.
func At(row []any, path []int) any {
	var v any = row
	for _, step := range path {
		fields, ok := v.([]any)
		if !ok || step >= len(fields) {
			return nil
		}
		v = fields[step]
	}
	return v
}

// Compare orders two non-nil values of one type. It takes -0.0 and 0.0 to be equal.
func Compare(a, b any) int {
	switch a := a.(type) {
	case string:
		return cmp.Compare(a, b.(string))
	case []byte:
		return bytes.Compare(a, b.([]byte))
	case uuid.UUID:
		b := b.(uuid.UUID)
		return bytes.Compare(a[:], b[:])
	case iceberg.Decimal:
		return a.Val.Cmp(b.(iceberg.Decimal).Val)
	case bool:
		return iceberg.BoolLiteral(a).Comparator()(a, b.(bool))
	}
	if x, ok := Float(a); ok {
		y, _ := Float(b)
		return cmp.Compare(x, y)
	}
	x, _ := Int(a)
	y, _ := Int(b)
	return cmp.Compare(x, y)
}

// CompareNullsFirst is like Compare, but also takes nil, which it puts before every value.
func CompareNullsFirst(a, b any) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	return Compare(a, b)
}

// As converts v to the Go type of typ. The value may be as Avro decoded it, or of the
// narrower type that its column had before it was widened.
func As(typ iceberg.Type, v any) (any, error) {
	if v == nil {
		return nil, nil
	}
	if n, ok := Int(v); ok {
		if converted := fromInt(typ, n); converted != nil {
			return converted, nil
		}
	}
	if converted := fromOther(typ, v); converted != nil {
		return converted, nil
	}
	return nil, fmt.Errorf("a %T is not a value of type %s", v, typ)
}

// fromInt returns nil unless Iceberg stores typ as an integer.
func fromInt(typ iceberg.Type, n int64) any {
	switch typ.(type) {
	case iceberg.Int32Type:
		return int32(n)
	case iceberg.Int64Type:
		return n
	case iceberg.DateType:
		return iceberg.Date(n)
	case iceberg.TimeType:
		return iceberg.Time(n)
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return iceberg.Timestamp(n)
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return iceberg.TimestampNano(n)
	}
	return nil
}

// fromOther converts a value that is not an integer. It returns nil if v does not fit typ.
func fromOther(typ iceberg.Type, v any) any {
	switch typ.(type) {
	case iceberg.BooleanType:
		return only[bool](v)
	case iceberg.StringType:
		return only[string](v)
	case iceberg.DecimalType:
		if b, ok := v.([]byte); ok && len(b) > 0 {
			return Decode(typ, b)
		}
		return only[iceberg.Decimal](v)
	case iceberg.Float32Type:
		return only[float32](v)
	case iceberg.Float64Type:
		if f, ok := Float(v); ok {
			return f
		}
	case iceberg.BinaryType, iceberg.FixedType:
		if b, ok := asBytes(v); ok {
			return b
		}
	case iceberg.UUIDType:
		if b, ok := asBytes(v); ok && len(b) == len(uuid.UUID{}) {
			return uuid.UUID(b)
		}
	}
	return nil
}

// only returns v if it is a T, and otherwise nil.
func only[T any](v any) any {
	if _, ok := v.(T); ok {
		return v
	}
	return nil
}

// asBytes returns a copy of v if it is a slice or an array of bytes.
func asBytes(v any) ([]byte, bool) {
	r := reflect.ValueOf(v)
	isSequence := r.Kind() == reflect.Slice || r.Kind() == reflect.Array
	if !isSequence || r.Type().Elem().Kind() != reflect.Uint8 {
		return nil, false
	}
	b := make([]byte, r.Len())
	reflect.Copy(reflect.ValueOf(b), r)
	return b, true
}

// FromBound is like Decode, but returns nil for a bound that is not safe to skip files by.
func FromBound(typ iceberg.Type, bound []byte) any {
	if _, ok := typ.(iceberg.UUIDType); ok {
		return nil // Java has ordered UUIDs as signed numbers, and other writers as bytes.
	}
	if v := Decode(typ, bound); !IsNaN(v) {
		return v
	}
	return nil
}

// Decode reads a lower or upper bound. It returns nil if the bound is absent or cannot be decoded.
func Decode(typ iceberg.Type, bound []byte) any {
	if bound == nil {
		return nil
	}

	// A bound of four bytes for a type of eight was written before the column was widened,
	// when it was an int, a float or a date.
	const narrow = 4
	if len(bound) == narrow {
		bits := binary.LittleEndian.Uint32(bound)
		switch typ.(type) {
		case iceberg.Int64Type:
			return int64(int32(bits))
		case iceberg.Float64Type:
			return float64(math.Float32frombits(bits))
		case iceberg.TimestampType:
			return iceberg.Timestamp(int64(int32(bits)) * microsPerDay)
		case iceberg.TimestampNsType:
			return nil // Not every date fits a timestamp in nanoseconds.
		}
	}

	switch typ.(type) {
	case iceberg.StringType:
		return string(bound)
	case iceberg.BinaryType, iceberg.FixedType:
		return bound
	case iceberg.VariantType, iceberg.GeometryType, iceberg.GeographyType:
		return nil
	}
	lit, err := iceberg.LiteralFromBytes(typ, bound)
	if err != nil {
		return nil
	}
	return lit.Any()
}

// Encode returns a non-nil value as a bound. The bound of an empty value is empty but not nil,
// because a nil bound is written as absent.
func Encode(v any) ([]byte, error) {
	lit, err := Literal(v)
	if err != nil {
		return nil, err
	}
	b, err := lit.MarshalBinary()
	return append([]byte{}, b...), err
}

// Literal returns a non-nil value as an iceberg-go literal.
func Literal(v any) (iceberg.Literal, error) {
	switch v := v.(type) {
	case bool:
		return iceberg.NewLiteral(v), nil
	case int32:
		return iceberg.NewLiteral(v), nil
	case int64:
		return iceberg.NewLiteral(v), nil
	case float32:
		return iceberg.NewLiteral(v), nil
	case float64:
		return iceberg.NewLiteral(v), nil
	case string:
		return iceberg.NewLiteral(v), nil
	case []byte:
		return iceberg.NewLiteral(v), nil
	case uuid.UUID:
		return iceberg.NewLiteral(v), nil
	case iceberg.Decimal:
		return iceberg.NewLiteral(v), nil
	case iceberg.Date:
		return iceberg.NewLiteral(v), nil
	case iceberg.Time:
		return iceberg.NewLiteral(v), nil
	case iceberg.Timestamp:
		return iceberg.NewLiteral(v), nil
	case iceberg.TimestampNano:
		return iceberg.NewLiteral(v), nil
	}
	return nil, fmt.Errorf("a %T is not a primitive value", v)
}
