package avro

import (
	"encoding/binary"
	"errors"
	"math"
)

// A Decoder reads values from a slice of bytes. After an error it returns zero values,
// so a caller can check Err once at the end.
type Decoder struct {
	data []byte
	pos  int // where the next value starts
	err  error
}

// NewDecoder returns a decoder of data.
func NewDecoder(data []byte) *Decoder { return &Decoder{data: data} }

// Err returns the first error.
func (d *Decoder) Err() error { return d.err }

// More reports whether there are bytes left to decode.
func (d *Decoder) More() bool { return d.pos < len(d.data) }

// Fail stops the decoding. It records the reason, unless there is an error already.
func (d *Decoder) Fail(why string) {
	d.pos = len(d.data)
	if d.err == nil {
		d.err = errors.New(why)
	}
}

// take returns the next n bytes, without copying them.
func (d *Decoder) take(n int) []byte {
	if n < 0 || n > len(d.data)-d.pos {
		d.Fail("it is cut short")
		return nil
	}
	d.pos += n
	return d.data[d.pos-n : d.pos : d.pos]
}

// Varint reads an int or a long, for a caller that knows the type without a schema.
func (d *Decoder) Varint() int64 {
	if d.pos < len(d.data) && d.data[d.pos] < 0x80 {
		zigzag := int64(d.data[d.pos])
		d.pos++
		return zigzag>>1 ^ -(zigzag & 1)
	}
	v, n := binary.Varint(d.data[d.pos:])
	if n <= 0 {
		d.Fail("it is cut short")
		return 0
	}
	d.pos += n
	return v
}

// Blob reads bytes or a string, for a caller that knows the type without a schema.
func (d *Decoder) Blob() []byte { return d.take(int(d.Varint())) }

// Present starts a value of the union ["null", T], and reports whether a T follows.
func (d *Decoder) Present() bool { return d.Varint() != 0 }

// checkCount returns a count of items that are to follow, or 0 if they cannot. Every item in a
// manifest takes at least one byte, so a damaged count cannot keep us looping.
func (d *Decoder) checkCount(count int64) int64 {
	if count < 0 || count > int64(len(d.data)-d.pos) {
		d.Fail("it counts more items than it has bytes")
		return 0
	}
	return count
}

// runLength reads how many items of an array or a map come next. Avro writes them in runs,
// each after its count, and ends with a count of 0.
func (d *Decoder) runLength() int64 {
	count := d.Varint()
	if count < 0 {
		// A negative count is followed by the run's size in bytes, which we do not need.
		count = -count
		d.Varint()
	}
	return d.checkCount(count)
}

// Items calls item to consume each item of an array or a map.
func (d *Decoder) Items(item func()) {
	for count := d.runLength(); count > 0; count = d.runLength() {
		for ; count > 0 && d.err == nil; count-- {
			before := d.pos
			item()
			if d.pos == before {
				d.Fail("it has an item of no bytes")
			}
		}
	}
}

// branch returns the type of the next value. If s is a union, it reads which branch that is.
func (d *Decoder) branch(s *Schema) *Schema {
	if s.kind != union {
		return s // The compiler inlines this much.
	}
	return d.readBranch(s)
}

func (d *Decoder) readBranch(s *Schema) *Schema {
	for s.kind == union {
		i := d.Varint()
		if d.err != nil || i < 0 || i >= int64(len(s.children)) {
			d.Fail("a union has no such branch")
			return &Schema{kind: null}
		}
		s = s.children[i]
	}
	return s
}

// expect reports whether s has kind k, and fails the decoding if not.
func (d *Decoder) expect(s *Schema, k kind) bool {
	if s.kind != k {
		d.Fail("a field has an unexpected type")
	}
	return s.kind == k
}

// Record reads a record. It calls field with the id and the type of each field that is not null.
// The function must consume the value, if only with Skip.
func (d *Decoder) Record(s *Schema, field func(id int, s *Schema)) {
	s = d.branch(s)
	if !d.expect(s, record) {
		return
	}
	for _, child := range s.children {
		if value := d.branch(child); value.kind != null {
			field(child.id, value)
		}
	}
}

// Array reads an array, and calls item to consume each element.
func (d *Decoder) Array(s *Schema, item func(s *Schema)) {
	if d.expect(s, array) {
		d.Items(func() { item(d.branch(s.children[0])) })
	}
}

// Long reads an int or a long.
func (d *Decoder) Long(s *Schema) int64 {
	d.expect(s, long)
	return d.Varint()
}

// Bool reads a boolean.
func (d *Decoder) Bool(s *Schema) bool {
	d.expect(s, boolean)
	b := d.take(1)
	return len(b) == 1 && b[0] != 0
}

// Bytes reads a value of Avro's type bytes. An empty one is not nil.
func (d *Decoder) Bytes(s *Schema) []byte {
	d.expect(s, blob)
	return d.Blob()
}

// String reads a string.
func (d *Decoder) String(s *Schema) string { return string(d.Text(s)) }

// Text reads a string without copying it, or the symbol of an enum.
func (d *Decoder) Text(s *Schema) []byte {
	if s.Symbols != nil {
		return d.symbol(s)
	}
	d.expect(s, text)
	return d.Blob()
}

func (d *Decoder) symbol(enum *Schema) []byte {
	i := d.Varint()
	if i < 0 || i >= int64(len(enum.Symbols)) {
		d.Fail("an enum has no such symbol")
		return nil
	}
	return []byte(enum.Symbols[i])
}

// Primitive reads any primitive value, as a bool, int64, float32, float64, string or []byte.
func (d *Decoder) Primitive(s *Schema) any {
	switch s.kind {
	case boolean:
		return d.Bool(s)
	case long:
		return d.Varint()
	case float:
		if b := d.take(4); b != nil {
			return math.Float32frombits(binary.LittleEndian.Uint32(b))
		}
	case double:
		if b := d.take(8); b != nil {
			return math.Float64frombits(binary.LittleEndian.Uint64(b))
		}
	case text:
		return d.String(s)
	case fixed:
		return d.take(s.size)
	default:
		return d.Bytes(s)
	}
	return nil
}

// Skip passes over a value, and returns its encoding.
func (d *Decoder) Skip(s *Schema) []byte {
	start := d.pos
	s = d.branch(s)
	switch s.kind {
	case null:
	case long:
		d.Varint()
	case text, blob:
		d.Blob()
	case record:
		for _, child := range s.children {
			d.Skip(child)
		}
	case array:
		d.skipArray(s)
	case stringMap:
		d.Items(func() {
			d.Blob()
			d.Skip(s.children[0])
		})
	case boolean:
		d.take(1)
	case float:
		d.take(4)
	case double:
		d.take(8)
	default:
		d.take(s.size)
	}
	return d.data[start:d.pos]
}
