package avro

import (
	"encoding/binary"
	"math"
)

// An Encoder appends values to a buffer. The caller must see to it that they fit the schema.
type Encoder struct{ buf []byte }

// Encoded returns what has been appended.
func (e *Encoder) Encoded() []byte { return e.buf }

// Reset empties the buffer, and keeps its memory for what is appended next.
func (e *Encoder) Reset() { e.buf = e.buf[:0] }

// Long appends an int or a long.
func (e *Encoder) Long(n int64) { e.buf = binary.AppendVarint(e.buf, n) }

// Bool appends a boolean.
func (e *Encoder) Bool(b bool) {
	if b {
		e.buf = append(e.buf, 1)
	} else {
		e.buf = append(e.buf, 0)
	}
}

// Float appends a float.
func (e *Encoder) Float(f float32) {
	e.buf = binary.LittleEndian.AppendUint32(e.buf, math.Float32bits(f))
}

// Double appends a double.
func (e *Encoder) Double(f float64) {
	e.buf = binary.LittleEndian.AppendUint64(e.buf, math.Float64bits(f))
}

// Fixed appends bytes whose length the schema gives.
func (e *Encoder) Fixed(b []byte) { e.buf = append(e.buf, b...) }

// Bytes appends bytes with their length.
func (e *Encoder) Bytes(b []byte) {
	e.Long(int64(len(b)))
	e.Fixed(b)
}

// String appends a string.
func (e *Encoder) String(s string) {
	e.Long(int64(len(s)))
	e.buf = append(e.buf, s...)
}

// Present starts a value of the union ["null", T], and reports whether a T must follow.
func (e *Encoder) Present(present bool) bool {
	if present {
		e.Long(1)
	} else {
		e.Long(0)
	}
	return present
}

// Optional appends a value of the union ["null", T], which is null if v is nil.
func Optional[T any](e *Encoder, v *T, encode func(T)) {
	if e.Present(v != nil) {
		encode(*v)
	}
}

// Array appends an array, and calls encode to append each item.
func Array[T any](e *Encoder, items []T, encode func(T)) {
	if len(items) > 0 {
		e.Long(int64(len(items)))
	}
	for _, item := range items {
		encode(item)
	}
	e.Long(0)
}
