package kernel

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A Vector holds one top-level field of consecutive rows, as entries. Row i has
// entry Codes[i], or entry i if Codes is nil.
type Vector struct {
	Codes []int32
	// Dictionary is 0 if Codes is nil. Otherwise vectors with the same number have the same entries.
	Dictionary uint64
	// Entries counts the entries, and Nulls marks those that are NULL. It may be nil if no row is.
	Entries int
	Nulls   []bool

	// The field's type says which of these holds the entries; a nested field uses none.
	Ints   []int64   // booleans, integers, dates, times, timestamps, and unscaled decimals of up to 18 digits
	Floats []float64 // floats and doubles
	Bytes  [][]byte  // strings, binaries, UUIDs, and wider decimals in big-endian two's complement

	leaf   *layout.Leaf
	nested []any
}

// Entry returns the entry of a row.
func (v *Vector) Entry(row int32) int32 {
	if v.Codes != nil {
		return v.Codes[row]
	}
	return row
}

// Value returns an entry as a row would hold it. The caller may keep it.
func (v *Vector) Value(entry int32) any {
	var stored [8]byte
	switch {
	case v.leaf == nil:
		return v.nested[entry]
	case v.Nulls != nil && v.Nulls[entry]:
		return nil
	case v.Bytes != nil:
		return v.leaf.Value(v.Bytes[entry])
	case v.Ints != nil:
		le.PutUint64(stored[:], uint64(v.Ints[entry]))
	case v.leaf.Type.Physical == format.Float:
		return float32(v.Floats[entry])
	default:
		le.PutUint64(stored[:], math.Float64bits(v.Floats[entry]))
	}
	return v.leaf.Value(stored[:])
}

// Size estimates the bytes that the values of some rows take in memory.
func (v *Vector) Size(rows []int32) int {
	size := valueBytes * len(rows)
	for i := 0; i < len(rows) && (v.Bytes != nil || v.nested != nil); i++ {
		if v.Bytes != nil {
			size += len(v.Bytes[v.Entry(rows[i])])
		} else {
			size += nestedSize(v.nested[rows[i]])
		}
	}
	return size
}

const valueBytes = 32 // an interface and what it points to

func nestedSize(v any) (size int) {
	switch v := v.(type) {
	case string:
		size = len(v)
	case []byte:
		size = len(v)
	case []any:
		for _, element := range v {
			size += nestedSize(element)
		}
	case [][2]any:
		for _, pair := range v {
			size += nestedSize(pair[0]) + nestedSize(pair[1])
		}
	}
	return valueBytes + size
}

var lastDictionary atomic.Uint64

// A vectorReader turns the entries of a top-level primitive field into vectors.
type vectorReader struct {
	cursor *leafCursor
	// A chunk has at most one dictionary, to which coded adds an entry for NULL.
	coded, plain     Vector
	codes            []int32
	nulls, nullEntry []bool
}

// read takes n rows, which the cursor's batch must hold.
func (r *vectorReader) read(n int) *Vector {
	c := r.cursor
	b := &r.cursor.batch
	from := c.value
	defined := b.Defined(c.entry, c.entry+n)
	var nulls []bool
	if defined < n {
		r.nulls = resize(r.nulls, n)
		for i, def := range b.Def[c.entry : c.entry+n] {
			r.nulls[i] = def < b.MaxDef
		}
		nulls = r.nulls
	}
	c.entry += n
	c.value = from + defined

	if b.Dictionary == nil {
		r.plain.load(&b.Values, from, defined, n, nulls)
		return &r.plain
	}
	v := &r.coded
	if v.Dictionary == 0 {
		size := b.Dictionary.Values().Len()
		r.nullEntry = append(make([]bool, size, size+1), true)
		v.load(b.Dictionary.Values(), 0, size, size+1, r.nullEntry)
		v.Dictionary = lastDictionary.Add(1)
	}
	v.Codes = b.Indexes[from : from+defined]
	v.Nulls = nil
	if nulls != nil {
		r.codes = resize(r.codes, n)
		copy(r.codes, v.Codes)
		spread(r.codes, defined, nulls, int32(v.Entries-1))
		v.Codes = r.codes
		v.Nulls = r.nullEntry
	}
	return v
}

// load makes n entries of the defined values that begin at from, and of NULLs.
func (v *Vector) load(values *column.Values, from, defined, n int, nulls []bool) {
	v.Entries = n
	v.Nulls = nulls
	switch v.leaf.Type.Physical {
	case format.Boolean, format.Int32, format.Int64:
		v.Ints = resize(v.Ints, n)
		if defined > 0 {
			values.Ints(v.Ints[:defined], from)
		}
		spread(v.Ints, defined, nulls, 0)
	case format.Float, format.Double:
		v.Floats = resize(v.Floats, n)
		values.Floats(v.Floats[:defined], from)
		spread(v.Floats, defined, nulls, 0)
	default:
		v.Bytes = resize(v.Bytes, n)
		values.Slices(v.Bytes[:defined], from)
		spread(v.Bytes, defined, nulls, nil)
	}
}

// spread moves the first defined values of s apart, to leave room for the NULLs.
func spread[T any](s []T, defined int, nulls []bool, null T) {
	for i := len(s) - 1; i >= defined; i-- {
		if nulls[i] {
			s[i] = null
		} else {
			defined--
			s[i] = s[defined]
		}
	}
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
