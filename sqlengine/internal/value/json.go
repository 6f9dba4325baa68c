package value

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/cockroachdb/apd/v3"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/variant"
)

// toJSON shows a struct or map as an object and a list as an array. What JSON
// has no type for becomes a string that FromJSON reads back exactly.
func toJSON(t iceberg.Type, v any, zone *time.Location) any {
	if v == nil {
		return nil
	}
	switch t := t.(type) {
	case *iceberg.StructType:
		object := make(map[string]any, len(t.FieldList))
		for i, field := range v.([]any) {
			object[t.FieldList[i].Name] = toJSON(t.FieldList[i].Type, field, zone)
		}
		return object
	case *iceberg.ListType:
		array := make([]any, len(v.([]any)))
		for i, element := range v.([]any) {
			array[i] = toJSON(t.Element, element, zone)
		}
		return array
	case *iceberg.MapType:
		object := map[string]any{}
		for _, entry := range v.([][2]any) {
			object[Text(toJSON(t.KeyType, entry[0], zone))] = toJSON(t.ValueType, entry[1], zone)
		}
		return object
	case iceberg.VariantType:
		return treeToJSON(tree(v.(variant.Value)), zone)
	default:
		return leafToJSON(t, v, zone)
	}
}

// leafToJSON converts a value of a primitive type.
func leafToJSON(t iceberg.Type, v any, zone *time.Location) any {
	switch v := v.(type) {
	case bool:
		return v
	case int32:
		return int64(v)
	case float32:
		// Widen it by way of its text, so that 0.1 does not show as 0.10000000149.
		f, _ := strconv.ParseFloat(Text(v), 64)
		return leafToJSON(t, f, zone)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return Text(v)
		}
		if isNegativeZero(v) { // The engine would print it as the integer 0.
			return &apd.Decimal{Negative: true, Exponent: -1}
		}
		return v
	case []byte:
		return hex.EncodeToString(v)
	case iceberg.Date:
		return v.ToTime().Format(time.DateOnly)
	case iceberg.Time:
		return time.UnixMicro(int64(v)).UTC().Format("15:04:05.999999")
	case iceberg.Timestamp:
		return timeToJSON(t, time.UnixMicro(int64(v)), zone)
	case iceberg.TimestampNano:
		return timeToJSON(t, time.Unix(0, int64(v)), zone)
	default:
		return ToSQL(t, v, zone)
	}
}

func timeToJSON(t iceberg.Type, instant time.Time, zone *time.Location) string {
	if !Zoned(t) {
		return instant.UTC().Format(wallLayout)
	}
	// Before standard time, offsets had seconds, which the layout would drop.
	if _, offset := instant.In(zone).Zone(); offset%60 != 0 {
		zone = time.UTC
	}
	return instant.In(zone).Format(wallLayout + "-07:00")
}

// FromJSON converts a decoded JSON value to a stored value of type t. A nested
// value may also be given as JSON text.
func FromJSON(t iceberg.Type, v any, zone *time.Location) (any, error) {
	if isVariant(t) && v != nil {
		return variantFromJSON(v)
	}
	if _, nested := t.(iceberg.NestedType); !nested {
		return leafFromJSON(t, v, zone)
	}
	if text, ok := v.(string); ok {
		var err error
		v, err = decodeJSON(text)
		if err != nil {
			return nil, err
		}
	}
	if v == nil {
		return nil, nil
	}

	array, isArray := v.([]any)
	object, isObject := v.(map[string]any)
	switch t := t.(type) {
	case *iceberg.StructType:
		if isObject {
			return structFromJSON(t, object, zone)
		}
	case *iceberg.ListType:
		if isArray {
			return listFromJSON(t, array, zone)
		}
	case *iceberg.MapType:
		if isObject {
			return mapFromJSON(t, object, zone)
		}
	}
	return nil, wrongType(t, v)
}

// decodeJSON keeps each number as its text. The engine's own decoder would round integers beyond 2^53.
func decodeJSON(text string) (any, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var v any
	err := decoder.Decode(&v)
	if err != nil || !json.Valid([]byte(text)) { // The decoder ignores what follows the first value.
		return nil, fault.Errorf(ErrWrongType, "%s is not valid JSON", Describe(text))
	}
	return v, nil
}

// leafFromJSON converts a value to a primitive type.
func leafFromJSON(t iceberg.Type, v any, zone *time.Location) (any, error) {
	switch v.(type) {
	case []any, map[string]any:
		return nil, wrongType(t, v)
	case string:
		switch t.(type) {
		case iceberg.BinaryType, iceberg.FixedType, iceberg.GeometryType, iceberg.GeographyType:
			b, err := hex.DecodeString(Text(v))
			if err != nil {
				return nil, fault.Errorf(ErrWrongType, "%s is not hexadecimal, as bytes in JSON must be", Describe(v))
			}
			v = b
		}
	}
	return toPrimitive(t, v, zone)
}

// fieldFromJSON is FromJSON for a field within a nested value, which may be required.
func fieldFromJSON(field iceberg.NestedField, v any, zone *time.Location) (any, error) {
	out, err := FromJSON(field.Type, v, zone)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", field.Name, err)
	case out == nil && field.Required:
		return nil, fault.Errorf(ErrNull, "%s cannot be NULL", field.Name)
	}
	return out, nil
}

func structFromJSON(t *iceberg.StructType, object map[string]any, zone *time.Location) (any, error) {
	names := make([]string, len(t.FieldList))
	for i, field := range t.FieldList {
		names[i] = field.Name
	}
	for name := range object {
		if !slices.Contains(names, name) {
			return nil, fault.Errorf(ErrWrongType, "the struct has no field %q; it has %s",
				name, strings.Join(names, ", "))
		}
	}

	fields := make([]any, len(t.FieldList))
	for i, field := range t.FieldList {
		v, err := fieldFromJSON(field, object[field.Name], zone)
		if err != nil {
			return nil, err
		}
		fields[i] = v
	}
	return fields, nil
}

func listFromJSON(t *iceberg.ListType, array []any, zone *time.Location) (any, error) {
	list := make([]any, len(array))
	for i, element := range array {
		v, err := fieldFromJSON(t.ElementField(), element, zone)
		if err != nil {
			return nil, err
		}
		list[i] = v
	}
	return list, nil
}

func mapFromJSON(t *iceberg.MapType, object map[string]any, zone *time.Location) (any, error) {
	entries := make([][2]any, 0, len(object))
	seen := make(map[string]bool, len(object))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		key, err := fieldFromJSON(t.KeyField(), name, zone)
		if err != nil {
			return nil, err
		}

		// Two names can be one key, as "1" and "01" are one integer.
		canonical := Text(toJSON(t.KeyType, key, zone))
		if seen[canonical] {
			return nil, fault.Errorf(ErrWrongType, "the map has the key %s twice", Describe(canonical))
		}
		seen[canonical] = true

		v, err := fieldFromJSON(t.ValueField(), object[name], zone)
		if err != nil {
			return nil, err
		}
		entries = append(entries, [2]any{key, v})
	}
	return entries, nil
}
