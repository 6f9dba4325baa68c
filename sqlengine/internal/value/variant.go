package value

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/variant"
)

// maxExactInteger is where a float64 stops being able to hold every integer.
const maxExactInteger = 1 << 53

// Stored is the SQL value of a variant, or of a nested value with variants in it. To the engine it is JSON. But JSON
// lacks most of a variant's types, so it keeps the stored value, which is what an INSERT or UPDATE copies.
type Stored struct {
	typ iceberg.Type
	// Value is as a row of the table holds it.
	Value any
	zone  *time.Location
}

// Clone implements sql.JSONWrapper. Each call of ToInterface makes a copy.
func (s Stored) Clone(context.Context) sql.JSONWrapper { return s }

// ToInterface implements sql.JSONWrapper.
func (s Stored) ToInterface(context.Context) (any, error) { return toJSON(s.typ, s.Value, s.zone), nil }

// String returns the JSON text.
func (s Stored) String() string { return jsonText(toJSON(s.typ, s.Value, s.zone)) }

func jsonText(v any) string { return types.JSONDocument{Val: v}.String() }

// IsMadeJSON reports whether v is JSON that a function has made, and so has no types but those of JSON.
func IsMadeJSON(v any) bool {
	_, isJSON := v.(sql.JSONWrapper)
	_, isStored := v.(Stored)
	return isJSON && !isStored
}

// HasVariant reports whether a type is variant, or has one in it.
func HasVariant(t iceberg.Type) bool {
	nested, ok := t.(iceberg.NestedType)
	if !ok {
		return isVariant(t)
	}
	return slices.ContainsFunc(nested.Fields(), func(f iceberg.NestedField) bool { return HasVariant(f.Type) })
}

func isVariant(t iceberg.Type) bool { return t.Equals(iceberg.VariantType{}) }

// as returns the value for a column of a type that has variants.
func (s Stored) as(t iceberg.Type) (any, error) {
	if !sameShape(s.typ, t) {
		return nil, fault.Errorf(ErrWrongType,
			"a value with variants can be copied only to a column of the same type, "+
				"or its dates and binaries would become strings; if they may, CAST it AS CHAR")
	}
	return s.Value, nil
}

// sameShape reports whether two types differ in no more than the ids of their fields, and which are required.
func sameShape(a, b iceberg.Type) bool {
	nested, ok := a.(iceberg.NestedType)
	if !ok || a.Type() != b.Type() {
		return a.Equals(b)
	}
	return slices.EqualFunc(nested.Fields(), b.(iceberg.NestedType).Fields(), func(x, y iceberg.NestedField) bool {
		return x.Name == y.Name && sameShape(x.Type, y.Type)
	})
}

// tree decodes a variant. That cannot fail, since storage checks those that it reads.
func tree(v variant.Value) any {
	decoded, _ := v.Decode()
	return decoded
}

// mapLeaves returns a copy of a tree of objects and arrays, in which f has replaced all other values.
func mapLeaves(v any, f func(leaf any) any) any {
	switch v := v.(type) {
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, field := range v {
			object[name] = mapLeaves(field, f)
		}
		return object
	case []any:
		array := make([]any, len(v))
		for i, element := range v {
			array[i] = mapLeaves(element, f)
		}
		return array
	default:
		return f(v)
	}
}

// treeToJSON shows a decoded variant with the values that Spark's to_json gives.
func treeToJSON(decoded any, zone *time.Location) any {
	return mapLeaves(decoded, func(leaf any) any {
		native, t := leaf.(variant.Primitive).Native()
		switch v := native.(type) {
		case nil:
			return nil
		case int64:
			// JSON_CONTAINS and JSON_OVERLAPS know only the numbers of the engine's own JSON.
			if -maxExactInteger < v && v < maxExactInteger {
				return float64(v)
			}
		case []byte:
			return base64.StdEncoding.EncodeToString(v)
		case iceberg.Decimal:
			return decimalToJSON(ToSQL(t, v, zone).(*apd.Decimal))
		case float32, float64:
			if f, _ := toFloat64(v); math.IsInf(f, 0) {
				return strings.TrimPrefix(Text(f), "+") + "inity"
			}
		}
		return leafToJSON(t, native, zone)
	})
}

// decimalToJSON returns a float64 if that has the same digits, as MySQL's JSON would for the number's text.
func decimalToJSON(d *apd.Decimal) any {
	const exactDigits = 15
	d.Reduce(d)
	if f, err := d.Float64(); err == nil && d.NumDigits()+max(int64(d.Exponent), 0) <= exactDigits {
		return f
	}
	return d
}

// variantFromSQL converts JSON text, a number or a Boolean.
func variantFromSQL(v any) (any, error) {
	switch v.(type) {
	case nil:
		return nil, nil
	case string, []byte:
		text := Text(v)
		decoded, err := decodeJSON(text)
		if err != nil || !utf8.ValidString(text) {
			return nil, fault.Errorf(ErrWrongType,
				"%s is not valid JSON, which a variant takes; JSON_QUOTE makes that of a string", Describe(text))
		}
		return variantFromJSON(decoded)
	case time.Time, types.Timespan:
		return nil, fault.Errorf(ErrWrongType,
			"a variant takes JSON, which has no dates and times; to store %s as a string, use JSON_QUOTE", Describe(v))
	default:
		return variantFromJSON(v)
	}
}

// variantFromJSON converts a decoded JSON value. null is the variant null.
func variantFromJSON(v any) (any, error) {
	var failed error
	encoded, err := variant.Encode(mapLeaves(v, func(leaf any) any {
		converted, err := variantLeaf(leaf)
		if err != nil {
			failed = err
		}
		return converted
	}))
	if failed != nil {
		return nil, failed
	}
	return encoded, err
}

func variantLeaf(v any) (any, error) {
	switch v := v.(type) {
	case nil, bool, string:
		return v, nil
	case time.Time:
		return Text(v), nil
	case float32, float64:
		// The engine's own JSON has no other numbers than these.
		f, _ := toFloat64(v)
		if f == math.Trunc(f) && math.Abs(f) < maxExactInteger && !isNegativeZero(f) {
			return int64(f), nil
		}
		return f, nil
	case json.Number, *apd.Decimal, int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64:
		return variantNumber(Text(v))
	}
	return nil, wrongType(iceberg.VariantType{}, v)
}

// variantNumber gives a number the type that Spark's parse_json does: an integer or a decimal, unless it has an
// exponent or too many digits.
func variantNumber(text string) (any, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	_, fraction, _ := strings.Cut(text, ".")
	if !strings.ContainsAny(text, "eE") && len(fraction) <= variant.MaxDigits {
		if d, err := toDecimal(iceberg.DecimalTypeOf(variant.MaxDigits, len(fraction)), text); err == nil {
			return d, nil
		}
	}
	f, err := toFloat64(text)
	if err != nil {
		return nil, fault.Errorf(ErrOutOfRange, "%.64s is out of range for a variant", text)
	}
	return f, nil
}

// KeepVariantTypes returns the stored value that a JSON function has made of an old one of type t. The function saw
// the dates of a variant as strings, and all its numbers alike. Whatever it left as it was gets its type back.
func KeepVariantTypes(t iceberg.Type, made, old any, zone *time.Location) (any, error) {
	if old == nil || !HasVariant(t) {
		return made, nil
	}
	if jsonText(toJSON(t, made, zone)) == jsonText(toJSON(t, old, zone)) {
		return old, nil
	}

	var err error
	switch v := made.(type) {
	case variant.Value:
		return variant.Encode(keepTypes(tree(v), tree(old.(variant.Value)), zone))
	case []any:
		fields := t.(iceberg.NestedType).Fields() // A list has one, for all its elements.
		before := old.([]any)
		for i := 0; i < len(v) && err == nil; i++ {
			f := fields[i%len(fields)]
			at := i
			if _, isList := t.(*iceberg.ListType); isList {
				at = counterpart(v, before, i, func(element any) any { return toJSON(f.Type, element, zone) })
			}
			if at < len(before) {
				v[i], err = KeepVariantTypes(f.Type, v[i], before[at], zone)
			}
		}
	case [][2]any:
		before := old.([][2]any)
		for i := 0; i < len(v) && err == nil; i++ {
			at := slices.IndexFunc(before, func(pair [2]any) bool { return reflect.DeepEqual(pair[0], v[i][0]) })
			if at >= 0 {
				v[i][1], err = KeepVariantTypes(t.(*iceberg.MapType).ValueType, v[i][1], before[at][1], zone)
			}
		}
	}
	return made, err
}

// keepTypes is KeepVariantTypes within decoded variants.
func keepTypes(made, old any, zone *time.Location) any {
	show := func(v any) any { return treeToJSON(v, zone) }
	switch v := made.(type) {
	case map[string]any:
		before, _ := old.(map[string]any)
		for name, field := range v {
			if was, ok := before[name]; ok {
				v[name] = keepTypes(field, was, zone)
			}
		}
	case []any:
		before, _ := old.([]any)
		for i := range v {
			if at := counterpart(v, before, i, show); at < len(before) {
				v[i] = keepTypes(v[i], before[at], zone)
			}
		}
	default:
		if jsonText(show(made)) == jsonText(show(old)) {
			return old
		}
	}
	return made
}

// counterpart returns the index that the i-th element had before, which may lie beyond the old ones. It has moved if
// others were added or removed in front of it.
func counterpart(made, old []any, i int, show func(any) any) int {
	text := jsonText(show(made[i]))
	shift := len(old) - len(made)
	for distance := range max(shift, -shift) + 1 {
		at := i + distance
		if shift < 0 {
			at = i - distance
		}
		if at >= 0 && at < len(old) && jsonText(show(old[at])) == text {
			return at
		}
	}
	return i
}
