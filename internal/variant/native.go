package variant

import (
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
)

// MaxDigits is the most digits that any decimal holds.
const MaxDigits = 38

// Digits returns the most digits that a type of decimal holds, and 0 for any other type.
func (t Type) Digits() int {
	switch t {
	case Decimal4:
		return 9
	case Decimal8:
		return 18
	case Decimal16:
		return MaxDigits
	default:
		return 0
	}
}

// A Primitive is an encoded value that is neither an object nor an array.
type Primitive []byte

// Native returns a primitive as a table's row would hold it, and the Iceberg type that it has there. Integers of all
// widths are an int64. Both are nil for the variant null.
func (p Primitive) Native() (any, iceberg.Type) {
	types := &iceberg.PrimitiveTypes
	payload := Payload(p)
	switch TypeOf(p) {
	case Boolean:
		return payload[0] != 0, types.Bool
	case Int8, Int16, Int32, Int64:
		return Int(payload), types.Int64
	case Float:
		return math.Float32frombits(le.Uint32(payload)), types.Float32
	case Double:
		return math.Float64frombits(le.Uint64(payload)), types.Float64
	case Decimal4, Decimal8, Decimal16:
		d := Decimal(payload)
		return d, iceberg.DecimalTypeOf(MaxDigits, min(d.Scale, MaxDigits))
	case Date:
		return iceberg.Date(Int(payload)), types.Date
	case Time:
		return iceberg.Time(Int(payload)), types.Time
	case Timestamp:
		return iceberg.Timestamp(Int(payload)), types.Timestamp
	case TimestampTz:
		return iceberg.Timestamp(Int(payload)), types.TimestampTz
	case TimestampNano:
		return iceberg.TimestampNano(Int(payload)), types.TimestampNs
	case TimestampTzNano:
		return iceberg.TimestampNano(Int(payload)), types.TimestampTzNs
	case String:
		return string(payload), types.String
	case Binary:
		return append([]byte{}, payload...), types.Binary
	case UUID:
		return uuid.UUID(payload), types.UUID
	default:
		return nil, nil
	}
}

// Int reads the payload of an integer, a date or a time.
func Int(payload []byte) int64 {
	var full [8]byte
	copy(full[:], payload)
	unused := 64 - 8*len(payload)
	return int64(le.Uint64(full[:])) << unused >> unused
}

// Decimal reads the payload of a decimal.
func Decimal(payload []byte) iceberg.Decimal {
	scale := int(payload[0])
	digits := payload[1:]
	if len(payload) < Decimal16.Size() {
		return iceberg.Decimal{Val: decimal128.FromI64(Int(digits)), Scale: scale}
	}
	return iceberg.Decimal{Val: decimal128.New(Int(digits[8:]), le.Uint64(digits)), Scale: scale}
}

// Decimal adds a decimal as a type that has room for its digits.
func (b *Builder) Decimal(t Type, d iceberg.Decimal) {
	payload := [17]byte{byte(d.Scale)}
	le.PutUint64(payload[1:], d.Val.LowBits())
	le.PutUint64(payload[9:], uint64(d.Val.HighBits()))
	b.Primitive(t, payload[:t.Size()])
}

// Int adds an integer, a date or a time as a type that has room for it.
func (b *Builder) Int(t Type, n int64) {
	var payload [8]byte
	le.PutUint64(payload[:], uint64(n))
	b.Primitive(t, payload[:t.Size()])
}

// Decode returns a value as a tree: an object is a map[string]any, an array is a []any, and all else is a Primitive.
func (v Value) Decode() (any, error) {
	keys, data, err := v.open()
	if err != nil {
		return nil, err
	}
	return decode(data, &keys, 0)
}

func decode(value []byte, keys *Keys, depth int) (any, error) {
	t := TypeOf(value)
	if t != Object && t != Array {
		return Primitive(value), nil
	}
	if depth == maxDepth {
		return nil, errTooDeep
	}
	c, err := Open(value)
	if err != nil {
		return nil, err
	}
	if t == Array {
		return decodeArray(&c, keys, depth+1)
	}
	return decodeObject(&c, keys, depth+1)
}

func decodeArray(c *Container, keys *Keys, depth int) (any, error) {
	array := make([]any, c.Len)
	for i := range array {
		element, err := c.At(i)
		if err != nil {
			return nil, err
		}
		array[i], err = decode(element, keys, depth)
		if err != nil {
			return nil, err
		}
	}
	return array, nil
}

func decodeObject(c *Container, keys *Keys, depth int) (any, error) {
	object := make(map[string]any, c.Len)
	for i := range c.Len {
		key, value, err := c.Field(i, keys)
		if err != nil {
			return nil, err
		}
		object[string(key.Name)], err = decode(value, keys, depth)
		if err != nil {
			return nil, err
		}
	}
	return object, nil
}

// Encode is the reverse of Decode. The tree may also hold nil, a bool, an int64, a float64, an iceberg.Decimal or a
// string. Like Spark's parse_json, it gives those integers and decimals the smallest type that holds them.
func Encode(tree any) (Value, error) {
	var e encoder
	if err := e.encode(tree, 0); err != nil {
		return Value{}, err
	}
	return Value{Metadata: e.names.Metadata(), Data: e.Bytes()}, nil
}

type encoder struct {
	Builder
	names Dictionary
}

func (e *encoder) encode(v any, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	begin := e.Mark()
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			e.Element(e.Mark())
			if err := e.encode(element, depth+1); err != nil {
				return err
			}
		}
		e.EndArray(begin)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			e.Field(e.names.Key(name), e.Mark())
			if err := e.encode(v[name], depth+1); err != nil {
				return err
			}
		}
		e.EndObject(begin)
	default:
		if !e.encodePrimitive(v) {
			return fault.Errorf(fault.ErrInvalid, "a variant cannot hold this %T value", v)
		}
	}
	return nil
}

// encodePrimitive reports whether a variant can hold v.
func (e *encoder) encodePrimitive(v any) bool {
	switch v := v.(type) {
	case nil:
		e.Primitive(Null, nil)
	case Primitive:
		e.Add(v)
	case bool:
		if v {
			e.Primitive(Boolean, truth[1:])
		} else {
			e.Primitive(Boolean, truth[:1])
		}
	case int64:
		e.Int(smallestInt(v), v)
	case float64:
		e.Int(Double, int64(math.Float64bits(v)))
	case iceberg.Decimal:
		e.Decimal(smallestDecimal(v), v)
		return v.Scale >= 0 && v.Scale <= MaxDigits
	case string:
		e.Primitive(String, []byte(v))
		return utf8.ValidString(v)
	default:
		return false
	}
	return true
}

func smallestInt(n int64) Type {
	switch n {
	case int64(int8(n)):
		return Int8
	case int64(int16(n)):
		return Int16
	case int64(int32(n)):
		return Int32
	default:
		return Int64
	}
}

func smallestDecimal(d iceberg.Decimal) Type {
	for _, t := range []Type{Decimal4, Decimal8} {
		if d.Scale <= t.Digits() && d.Val.FitsInPrecision(int32(t.Digits())) {
			return t
		}
	}
	return Decimal16
}
