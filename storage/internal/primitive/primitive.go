// Package primitive compares and converts Iceberg's primitive values, held as the
// Go types listed at storage.Row.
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

// Int returns any value that Iceberg stores as an integer.
func Int(v any) (int64, bool) {
	if r := reflect.ValueOf(v); r.CanInt() {
		return r.Int(), true
	}
	return 0, false
}

// Float returns a float or a double.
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

// At returns the value at a path of struct positions, or nil below a NULL struct.
func At(row []any, path []int) (v any) {
	v = row
	for _, step := range path {
		fields, ok := v.([]any)
		if !ok || step >= len(fields) {
			return nil
		}
		v = fields[step]
	}
	return v
}

// Compare orders two non-nil values of one type. The two zeros are equal.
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

// As converts v, which Avro decoded or a narrower type held, to the Go type of typ.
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

func only[T any](v any) any {
	if _, ok := v.(T); ok {
		return v
	}
	return nil
}

// asBytes accepts a slice or an array of bytes.
func asBytes(v any) ([]byte, bool) {
	r := reflect.ValueOf(v)
	if (r.Kind() != reflect.Slice && r.Kind() != reflect.Array) || r.Type().Elem().Kind() != reflect.Uint8 {
		return nil, false
	}
	b := make([]byte, r.Len())
	reflect.Copy(reflect.ValueOf(b), r)
	return b, true
}

// FromBound decodes a bound that may be relied on, or returns nil.
func FromBound(typ iceberg.Type, bound []byte) any {
	if _, ok := typ.(iceberg.UUIDType); ok {
		return nil // Java has ordered UUIDs as signed numbers.
	}
	if v := Decode(typ, bound); !IsNaN(v) {
		return v
	}
	return nil
}

// Decode reads a lower or upper bound, which may have been written before its
// column was widened. It returns nil if there is none, or none that it knows.
func Decode(typ iceberg.Type, bound []byte) any {
	if bound == nil {
		return nil
	}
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
			return nil // Not every date fits.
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

// Encode returns a non-nil value as a bound. An empty one is not nil.
func Encode(v any) ([]byte, error) {
	lit, err := Literal(v)
	if err != nil {
		return nil, err
	}
	b, err := lit.MarshalBinary()
	return append([]byte{}, b...), err
}

// Literal wraps a non-nil value.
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
