package column

import (
	"bytes"
	"cmp"
	"math"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/shape"
)

// signBit is the sign in the highest byte of a number.
const signBit = 0x80

// Stats describe a page, a chunk or a file's column.
type Stats struct {
	Nulls int64
	NaNs  int64
	// Bounded says that Min and Max are set. It is false if every entry is NULL, NaN or a shape.
	Bounded bool
	// Min and Max are PLAIN values without a length prefix. Among them, -0 is less than +0.
	Min, Max []byte
	// Inexact bounds enclose the values, but may not be among them.
	Inexact bool
	// Shapes sums up the values of a geometry or geography, and is nil if there are none.
	Shapes *shape.Extent
}

// Merge widens s to cover o too, copying what it keeps.
func (s *Stats) Merge(t Type, o Stats) {
	s.Nulls += o.Nulls
	s.NaNs += o.NaNs
	if o.Shapes != nil {
		s.Shapes = cmp.Or(s.Shapes, new(shape.Extent))
		s.Shapes.Merge(o.Shapes)
	}
	if !o.Bounded {
		return
	}

	if !s.Bounded || t.Compare(o.Min, s.Min) < 0 {
		s.Min = append(s.Min[:0], o.Min...)
	}
	if !s.Bounded || t.Compare(o.Max, s.Max) > 0 {
		s.Max = append(s.Max[:0], o.Max...)
	}
	s.Bounded = true
	s.Inexact = s.Inexact || o.Inexact
}

// Compare orders two values, neither of which is NaN.
func (t Type) Compare(a, b []byte) int {
	switch t.Physical {
	case format.Int32:
		return cmp.Compare(int32(le.Uint32(a)), int32(le.Uint32(b)))
	case format.Int64:
		return cmp.Compare(int64(le.Uint64(a)), int64(le.Uint64(b)))
	case format.Float, format.Double:
		return cmp.Compare(floatKey(a), floatKey(b))
	}

	// Decimals compare as their bytes do, unless their signs differ.
	if t.Decimal && (a[0]^b[0])&signBit != 0 {
		return cmp.Compare(int8(a[0]), int8(b[0]))
	}
	return bytes.Compare(a, b)
}

// floatKey maps a float or double to an integer of the same order.
func floatKey(v []byte) int64 {
	var k int64
	if len(v) == 4 {
		k = int64(le.Uint32(v)) << 32
	} else {
		k = int64(le.Uint64(v))
	}
	// A negative float grows in magnitude as its bits do, so all of them but the sign are inverted.
	return k ^ (k >> 63 & math.MaxInt64)
}

// IsNaN reports whether a PLAIN float or double is NaN.
func IsNaN(v []byte) bool {
	// Without its sign, a NaN has greater bits than infinity.
	const (
		infinity32 = 0x7f800000
		infinity64 = 0x7ff0000000000000
	)
	if len(v) == 4 {
		return le.Uint32(v)&math.MaxInt32 > infinity32
	}
	return le.Uint64(v)&math.MaxInt64 > infinity64
}

// signZeros returns s with a float bound of zero widened to both zeros, since
// Parquet does not tell them apart.
func (s Stats) signZeros(t Type) Stats {
	if !t.Float() || !s.Bounded {
		return s
	}
	positive := make([]byte, t.Width)
	negative := make([]byte, t.Width)
	negative[t.Width-1] = signBit

	if bytes.Equal(s.Min, positive) {
		s.Min = negative
	}
	if bytes.Equal(s.Max, negative) {
		s.Max = positive
	}
	return s
}

// measure returns the bounds and NaN count of v. The bounds may alias it.
func measure(t Type, v *Values) Stats {
	if v.Len() == 0 {
		return Stats{}
	}
	if t.Shape != shape.None {
		return measureShapes(v)
	}
	switch t.Physical {
	case format.Int32:
		lo := int32(math.MaxInt32)
		hi := int32(math.MinInt32)
		for b := v.data; len(b) >= 4; b = b[4:] {
			n := int32(le.Uint32(b))
			lo = min(lo, n)
			hi = max(hi, n)
		}
		return Stats{Bounded: true, Min: le.AppendUint32(nil, uint32(lo)), Max: le.AppendUint32(nil, uint32(hi))}
	case format.Int64:
		lo := int64(math.MaxInt64)
		hi := int64(math.MinInt64)
		for b := v.data; len(b) >= 8; b = b[8:] {
			n := int64(le.Uint64(b))
			lo = min(lo, n)
			hi = max(hi, n)
		}
		return Stats{Bounded: true, Min: le.AppendUint64(nil, uint64(lo)), Max: le.AppendUint64(nil, uint64(hi))}
	case format.Float, format.Double:
		return measureFloats(v)
	default:
		return measureBytes(t, v)
	}
}

func measureFloats(v *Values) Stats {
	var s Stats
	lo := int64(math.MaxInt64)
	hi := int64(math.MinInt64)
	for i := range v.Len() {
		value := v.At(i)
		if IsNaN(value) {
			s.NaNs++
			continue
		}
		k := floatKey(value)
		if k < lo {
			lo = k
			s.Min = value
		}
		if k > hi {
			hi = k
			s.Max = value
		}
	}
	s.Bounded = s.Min != nil
	return s
}

func measureBytes(t Type, v *Values) Stats {
	lo := v.At(0)
	hi := lo
	for i := range v.Len() {
		value := v.At(i)
		// For most values, the first byte alone shows that they lie between the bounds.
		if !t.Decimal && len(value) > 0 && len(lo) > 0 && value[0] > lo[0] && value[0] < hi[0] {
			continue
		}
		if t.Compare(value, lo) < 0 {
			lo = value
		} else if t.Compare(value, hi) > 0 {
			hi = value
		}
	}
	return Stats{Bounded: true, Min: lo, Max: hi}
}

// shorten returns s with copies of its bounds, in which byte arrays are cut to
// n characters or bytes where that leaves valid bounds.
func (s Stats) shorten(t Type, n int) Stats {
	if t.Physical == format.ByteArray && s.Bounded {
		if lower := t.LowerBound(s.Min, n); len(lower) < len(s.Min) {
			s.Min = lower
			s.Inexact = true
		}
		if upper, ok := t.UpperBound(s.Max, n); ok && !bytes.Equal(upper, s.Max) {
			s.Max = upper
			s.Inexact = true
		}
	}
	s.Min = append([]byte{}, s.Min...)
	s.Max = append([]byte{}, s.Max...)
	return s
}

// LowerBound returns the first n characters of text, or bytes of other values.
func (t Type) LowerBound(v []byte, n int) []byte {
	if !t.Text {
		return v[:min(n, len(v))]
	}
	end := 0
	for ; n > 0 && end < len(v); n-- {
		_, size := utf8.DecodeRune(v[end:])
		end += size
	}
	return v[:end]
}

// UpperBound returns a value of at most n characters or bytes that is not less than v, if there is one. It cuts v
// short, and raises the last character or byte that can be raised.
func (t Type) UpperBound(v []byte, n int) ([]byte, bool) {
	// UTF-8 cannot encode the surrogates, which lie between these.
	const (
		beforeSurrogates = 0xd7ff
		afterSurrogates  = 0xe000
	)
	prefix := t.LowerBound(v, n)
	if len(prefix) == len(v) {
		return v, true
	}

	for len(prefix) > 0 {
		last := rune(prefix[len(prefix)-1])
		size := 1
		if t.Text {
			last, size = utf8.DecodeLastRune(prefix)
		}
		end := len(prefix) - size
		prefix = prefix[:end:end] // so that appending does not change v

		invalid := last == utf8.RuneError && size == 1
		switch {
		case !t.Text && last < math.MaxUint8:
			return append(prefix, byte(last+1)), true
		case !t.Text, last == utf8.MaxRune, invalid:
		// This one cannot be raised, so raise the one before it.
		case last == beforeSurrogates:
			return utf8.AppendRune(prefix, afterSurrogates), true
		default:
			return utf8.AppendRune(prefix, last+1), true
		}
	}
	return nil, false
}
