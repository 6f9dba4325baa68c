package avro

import (
	"encoding/binary"
	"errors"
	"math"
)

// A Decoder reads values from a slice of bytes. After an error it returns zero values,
// so a caller can check Err once at the end.
type Decoder struct {
	rest []byte
	err  error
}

// NewDecoder returns a decoder of data.
func NewDecoder(data []byte) *Decoder { return &Decoder{rest: data} }

// Err returns the first error.
func (d *Decoder) Err() error { return d.err }

// Fail stops the decoding. It records the reason, unless there is an error already.
func (d *Decoder) Fail(why string) {
	d.rest = nil
	if d.err == nil {
		d.err = errors.New(why)
	}
}

// take returns the next n bytes, without copying them.
func (d *Decoder) take(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.Fail("it is cut short")
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *Decoder) varint() int64 {
	v, n := binary.Varint(d.rest)
	if n <= 0 {
		d.Fail("it is cut short")
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *Decoder) bytes() []byte { return d.take(int(d.varint())) }

// repeat calls item count times. Every item in a manifest takes at least one byte, and repeat
// insists on that, so that a damaged count cannot keep it looping.
func (d *Decoder) repeat(count int64, item func()) {
	if count < 0 || count > int64(len(d.rest)) {
		d.Fail("it counts more items than it has bytes")
	}
	for ; count > 0 && d.err == nil; count-- {
		before := len(d.rest)
		item()
		if len(d.rest) == before {
			d.Fail("it has an item of no bytes")
		}
	}
}

// items calls item for each item of an array or a map. Avro writes them in runs, each after
// its count, and ends with a count of 0.
func (d *Decoder) items(item func()) {
	for count := d.varint(); count != 0; count = d.varint() {
		if count < 0 {
			// A negative count is followed by the run's size in bytes, which we do not need.
			count = -count
			d.varint()
		}
		d.repeat(count, item)
	}
}

// branch returns the type of the next value. If s is a union, it reads which branch that is.
func (d *Decoder) branch(s *Schema) *Schema {
	for s.kind == union {
		i := d.varint()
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
		d.items(func() { item(d.branch(s.children[0])) })
	}
}

// Long reads an int or a long.
func (d *Decoder) Long(s *Schema) int64 {
	d.expect(s, long)
	return d.varint()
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
	return d.bytes()
}

// String reads a string.
func (d *Decoder) String(s *Schema) string {
	d.expect(s, text)
	return string(d.bytes())
}

// Primitive reads any primitive value, as a bool, int64, float32, float64, string or []byte.
func (d *Decoder) Primitive(s *Schema) any {
	switch s.kind {
	case boolean:
		return d.Bool(s)
	case long:
		return d.varint()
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
	start := d.rest
	s = d.branch(s)
	switch s.kind {
	case null:
	case long:
		d.varint()
	case text, blob:
		d.bytes()
	case record:
		for _, child := range s.children {
			d.Skip(child)
		}
	case array:
		d.items(func() { d.Skip(s.children[0]) })
	case stringMap:
		d.items(func() {
			d.bytes()
			d.Skip(s.children[0])
		})
	default:
		d.Primitive(s)
	}
	return start[:len(start)-len(d.rest)]
}
