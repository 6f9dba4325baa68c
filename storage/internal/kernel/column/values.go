package column

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/shape"
)

var le = binary.LittleEndian

// prefixBytes is the size of the length that precedes a PLAIN byte array, or the levels of a V1 page.
const prefixBytes = 4

func damaged(format string, args ...any) error {
	return fault.Errorf(fault.ErrDamaged, format, args...)
}

// A Type says how a column is stored and ordered.
type Type struct {
	Physical format.Type
	// Width is the size of a value: 1 for a boolean, 0 for a byte array.
	Width int
	// Decimal says that the values are ordered as signed big-endian numbers.
	Decimal bool
	// Text says that the values are UTF-8, so a bound may be cut only between characters.
	Text bool
	// Shape says whether the values are geometries or geographies, which have no order.
	Shape shape.Kind
	// MaxRep and MaxDef are the highest repetition and definition levels.
	MaxRep, MaxDef byte
}

// Float reports whether values can be NaN.
func (t Type) Float() bool { return t.Physical == format.Float || t.Physical == format.Double }

// Values is a sequence of PLAIN values, except that a boolean takes a byte.
type Values struct {
	width int // as in Type
	data  []byte
	// offsets is used for byte arrays. It has where each one's length prefix begins in data, and then their end.
	offsets []uint32
}

// Reset empties v, keeping its memory, for values of a Type's Width.
func (v *Values) Reset(width int) {
	v.width = width
	v.data = v.data[:0]
	v.offsets = append(v.offsets[:0], 0)
}

// Len returns the number of values.
func (v *Values) Len() int {
	if v.width > 0 {
		return len(v.data) / v.width
	}
	return max(len(v.offsets)-1, 0)
}

// At returns a value, without any length prefix.
func (v *Values) At(i int) []byte {
	if v.width > 0 {
		return v.data[i*v.width : (i+1)*v.width]
	}
	return v.data[v.offsets[i]+prefixBytes : v.offsets[i+1]]
}

// Append adds a copy of a value.
func (v *Values) Append(value []byte) {
	if v.width > 0 {
		v.data = append(v.data, value...)
		return
	}
	v.data = le.AppendUint32(v.data, uint32(len(value)))
	v.data = append(v.data, value...)
	v.offsets = append(v.offsets, uint32(len(v.data)))
}

// AppendSeries adds the n 8-byte integers first, first+step, and so on.
func (v *Values) AppendSeries(first, step int64, n int) {
	data := v.data
	for i := range int64(n) {
		data = le.AppendUint64(data, uint64(first+i*step))
	}
	v.data = data
}

// Truncate keeps the first n values.
func (v *Values) Truncate(n int) {
	if v.width > 0 {
		v.data = v.data[:n*v.width]
		return
	}
	v.data = v.data[:v.offsets[n]]
	v.offsets = v.offsets[:n+1]
}

// Size returns the length of the values' encoding.
func (v *Values) Size() int { return len(v.data) }

// appendRange appends the values [from, to) of src.
func (v *Values) appendRange(src *Values, from, to int) {
	if v.width > 0 {
		v.data = append(v.data, src.data[from*v.width:to*v.width]...)
		return
	}

	shift := uint32(len(v.data)) - src.offsets[from]
	v.data = append(v.data, src.data[src.offsets[from]:src.offsets[to]]...)
	offsets := v.offsets
	for _, o := range src.offsets[from+1 : to+1] {
		offsets = append(offsets, o+shift)
	}
	v.offsets = offsets
}

// gather appends the values of src at the indexes.
func (v *Values) gather(src *Values, indexes []int32) {
	data := v.data
	switch v.width {
	case 4:
		for _, i := range indexes {
			data = le.AppendUint32(data, le.Uint32(src.data[4*int(i):]))
		}
	case 8:
		for _, i := range indexes {
			data = le.AppendUint64(data, le.Uint64(src.data[8*int(i):]))
		}
	case 0:
		for _, i := range indexes {
			data = append(data, src.data[src.offsets[i]:src.offsets[i+1]]...)
			v.offsets = append(v.offsets, uint32(len(data)))
		}
	default:
		for _, i := range indexes {
			data = append(data, src.At(int(i))...)
		}
	}
	v.data = data
}

// longest returns the size of the longest value's encoding.
func (v *Values) longest() int {
	n := v.width
	if n == 0 {
		for i := range v.Len() {
			n = max(n, int(v.offsets[i+1]-v.offsets[i]))
		}
	}
	return n
}

// resize returns s with length n and unspecified contents.
func resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return make([]T, n, n+n/4)
}

// extend lengthens *s by n elements of unspecified value, and returns those.
func extend[T any](s *[]T, n int) []T {
	have := len(*s)
	*s = slices.Grow(*s, n)[:have+n]
	return (*s)[have:]
}

// appendRun appends n copies of v, doubling their number with each copy.
func appendRun[T any](s []T, v T, n int) []T {
	if n == 0 {
		return s
	}
	start := len(s)
	s = append(s, v)
	for have := 1; have < n; have = len(s) - start {
		s = append(s, s[start:start+min(have, n-have)]...)
	}
	return s
}
