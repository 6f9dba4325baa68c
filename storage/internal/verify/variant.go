package verify

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/parquet-go/variant"
	"github.com/zeebo/xxh3"

	"github.com/sinter/sinter/internal/fault"
)

// A variant is encoded by what it means: each value's type, and then its content. So it does not matter how a file
// shreds it, in which order an object has its fields, or how its metadata numbers their names. Integers of different
// widths are different values.
//
// parquet-go decodes what is not shredded. Arrow's own decoder panics on metadata with more than 126 names.

// Objects and arrays begin with these, and other values with their variant.PrimitiveType.
const (
	objectTag byte = 64 + iota
	arrayTag
)

// A partEncoder is an encoder for a variant or for a part of one. It appends nothing if that is missing.
type partEncoder func(b []byte, i int, keys *variant.Metadata) []byte

// variant returns the encoder of a variant column, which Arrow has read as a struct of its stored fields.
func (c *compiler) variant(a arrow.Array) encoder {
	stored, _ := a.(*array.Struct)
	metadata, ok := member(stored, "metadata").(*array.Binary)
	if !ok {
		c.err = fault.Errorf(fault.ErrDamaged, "a column of type variant is stored as %s", a.DataType())
		return nil
	}

	encode := orNull(c.pair(stored))
	var keys variant.Metadata
	var decoded []byte // what keys were made of
	return func(b []byte, i int) []byte {
		if text := metadata.Value(i); decoded == nil || string(text) != string(decoded) {
			decoded = text
			var err error
			keys, err = variant.DecodeMetadata(text)
			if err != nil {
				c.err = fault.Errorf(fault.ErrDamaged, "a variant is malformed: %w", err)
				return b
			}
		}
		return encode(b, i, &keys)
	}
}

// member returns the field of a struct that has a name, or nil. The struct may be nil too.
func member(a *array.Struct, name string) arrow.Array {
	if a == nil {
		return nil
	}
	if i, ok := a.DataType().(*arrow.StructType).FieldIdx(name); ok {
		return a.Field(i)
	}
	return nil
}

// orNull makes a missing value the variant null, which it stands for everywhere but in an object.
func orNull(encode partEncoder) partEncoder {
	return func(b []byte, i int, keys *variant.Metadata) []byte {
		before := len(b)
		b = encode(b, i, keys)
		if len(b) == before {
			return append(b, byte(variant.PrimitiveNull))
		}
		return b
	}
}

// pair returns the encoder of a group with a value, a typed_value or both.
func (c *compiler) pair(a arrow.Array) partEncoder {
	group, _ := a.(*array.Struct)
	values, _ := member(group, "value").(*array.Binary)
	typed := member(group, "typed_value")
	unshredded := func(i int, keys *variant.Metadata) (variant.Value, bool) {
		if values == nil || values.IsNull(i) {
			return variant.Value{}, false
		}
		v, err := variant.Decode(*keys, values.Value(i))
		if err != nil {
			c.err = fault.Errorf(fault.ErrDamaged, "a variant is malformed: %w", err)
		}
		return v, err == nil
	}

	var encodeTyped partEncoder
	switch typed := typed.(type) {
	case nil:
	case *array.Struct:
		encodeTyped = c.object(typed, unshredded)
	case array.ListLike:
		encodeTyped = c.array(typed)
	default:
		encode := c.scalar(typed)
		encodeTyped = func(b []byte, i int, _ *variant.Metadata) []byte { return encode(b, i) }
	}

	return func(b []byte, i int, keys *variant.Metadata) []byte {
		if a.IsNull(i) {
			return b
		}
		if typed != nil && !typed.IsNull(i) {
			return encodeTyped(b, i, keys)
		}
		if v, ok := unshredded(i, keys); ok {
			return appendVariant(b, v)
		}
		return b
	}
}

// object returns the encoder of shredded objects. rest gives the object of their other fields.
func (c *compiler) object(a *array.Struct, rest func(int, *variant.Metadata) (variant.Value, bool)) partEncoder {
	shredded := map[string]partEncoder{}
	for i, f := range a.DataType().(*arrow.StructType).Fields() {
		shredded[f.Name] = c.pair(a.Field(i))
	}
	return func(b []byte, i int, keys *variant.Metadata) []byte {
		var fields fieldSum
		for name, encode := range shredded {
			b = fields.add(encode(b, i, keys), len(b), name)
		}

		v, ok := rest(i, keys)
		if !ok {
			return fields.appendTo(b)
		}
		if v.Basic() != variant.BasicObject {
			c.err = fault.Errorf(fault.ErrDamaged, "a variant has shredded fields, but is no object")
			return b
		}
		for _, f := range v.ObjectValue().Fields {
			if shredded[f.Name] == nil {
				b = fields.add(appendVariant(b, f.Value), len(b), f.Name)
			}
		}
		return fields.appendTo(b)
	}
}

// A fieldSum stands for the fields of an object, in whatever order they come.
type fieldSum struct{ Sum }

// add adds a field whose value is b[from:], unless that is empty. It returns b without the value.
func (s *fieldSum) add(b []byte, from int, name string) []byte {
	if len(b) > from {
		b = append(b, name...)
		hash := xxh3.Hash128(b[from:])
		s.Add(Sum{High: hash.Hi, Low: hash.Lo})
	}
	return b[:from]
}

func (s *fieldSum) appendTo(b []byte) []byte {
	b = append(b, objectTag)
	b = appendInt(b, int64(s.High))
	return appendInt(b, int64(s.Low))
}

func (c *compiler) array(list array.ListLike) partEncoder {
	element := orNull(c.pair(list.ListValues()))
	return func(b []byte, i int, keys *variant.Metadata) []byte {
		start, end := list.ValueOffsets(i)
		b = appendInt(append(b, arrayTag), end-start)
		for at := start; at < end; at++ {
			b = element(b, int(at), keys)
		}
		return b
	}
}

// scalar returns the encoder of shredded primitives. It must encode them just as appendVariant does.
func (c *compiler) scalar(a arrow.Array) encoder {
	t, known := scalarTypes[a.DataType().ID()]
	content := c.primitive(a)
	switch stored := a.DataType().(type) {
	case *arrow.TimestampType:
		t = timestampType(stored)
		if stored.Unit == arrow.Millisecond {
			content = ints(func(i int) int64 { return 1000 * int64(a.(*array.Timestamp).Value(i)) })
		}
	case *arrow.BooleanType:
		return func(b []byte, i int) []byte { return appendVariant(b, variant.Bool(a.(*array.Boolean).Value(i))) }
	case arrow.DecimalType:
		return func(b []byte, i int) []byte { return content(appendScale(b, byte(stored.GetScale())), i) }
	default:
		if !known {
			c.err = fault.Errorf(fault.ErrUnsupported, "a variant is shredded as %s", stored)
		}
	}
	return func(b []byte, i int) []byte { return content(append(b, byte(t)), i) }
}

var scalarTypes = map[arrow.Type]variant.PrimitiveType{
	arrow.INT8:              variant.PrimitiveInt8,
	arrow.INT16:             variant.PrimitiveInt16,
	arrow.INT32:             variant.PrimitiveInt32,
	arrow.INT64:             variant.PrimitiveInt64,
	arrow.FLOAT32:           variant.PrimitiveFloat,
	arrow.FLOAT64:           variant.PrimitiveDouble,
	arrow.DATE32:            variant.PrimitiveDate,
	arrow.TIME64:            variant.PrimitiveTime,
	arrow.STRING:            variant.PrimitiveString,
	arrow.BINARY:            variant.PrimitiveBinary,
	arrow.FIXED_SIZE_BINARY: variant.PrimitiveUUID,
	arrow.EXTENSION:         variant.PrimitiveUUID,
}

func timestampType(t *arrow.TimestampType) variant.PrimitiveType {
	switch {
	case t.Unit == arrow.Nanosecond && t.TimeZone == "":
		return variant.PrimitiveTimestampNTZNanos
	case t.Unit == arrow.Nanosecond:
		return variant.PrimitiveTimestampNanos
	case t.TimeZone == "":
		return variant.PrimitiveTimestampNTZ
	default:
		return variant.PrimitiveTimestamp
	}
}

// appendScale begins a decimal. All have one type here, since Arrow does not tell how wide those of a column are.
func appendScale(b []byte, scale byte) []byte {
	return append(b, byte(variant.PrimitiveDecimal16), scale)
}

// appendVariant encodes a value that is not shredded.
func appendVariant(b []byte, v variant.Value) []byte {
	switch v.Basic() {
	case variant.BasicObject:
		var fields fieldSum
		for _, f := range v.ObjectValue().Fields {
			b = fields.add(appendVariant(b, f.Value), len(b), f.Name)
		}
		return fields.appendTo(b)
	case variant.BasicArray:
		elements := v.ArrayValue().Elements
		b = appendInt(append(b, arrayTag), int64(len(elements)))
		for _, element := range elements {
			b = appendVariant(b, element)
		}
		return b
	case variant.BasicShortString:
		return appendBytes(append(b, byte(variant.PrimitiveString)), v.Str())
	default:
		return appendVariantPrimitive(b, v)
	}
}

func appendVariantPrimitive(b []byte, v variant.Value) []byte {
	switch t := v.Type(); t {
	case variant.PrimitiveNull, variant.PrimitiveTrue, variant.PrimitiveFalse:
		return append(b, byte(t))
	case variant.PrimitiveFloat, variant.PrimitiveDouble:
		return appendFloat(append(b, byte(t)), v.FloatValue())
	case variant.PrimitiveDecimal4, variant.PrimitiveDecimal8:
		high := v.Int() >> 63
		return appendInt(appendInt(appendScale(b, v.Scale()), high), v.Int())
	case variant.PrimitiveDecimal16:
		digits := v.Decimal16Value() // They are little-endian, as appendInt's are.
		b = append(appendScale(b, v.Scale()), digits[8:]...)
		return append(b, digits[:8]...)
	case variant.PrimitiveString:
		return appendBytes(append(b, byte(t)), v.Str())
	case variant.PrimitiveBinary:
		return appendBytes(append(b, byte(t)), v.Bytes())
	case variant.PrimitiveUUID:
		id := v.UUIDValue()
		return appendBytes(append(b, byte(t)), id[:])
	default:
		return appendInt(append(b, byte(t)), v.Int())
	}
}
