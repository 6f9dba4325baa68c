package kernel

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A Vector holds one top-level field of consecutive rows, as a list of entries. Row i has entry Codes[i], or entry i
// if Codes is nil. Codes are the indexes of a chunk's dictionary, so a query can work on each distinct value once.
type Vector struct {
	Codes []int32
	// Dictionary identifies the entries: vectors with the same number have the same ones. It is 0 if Codes is nil.
	Dictionary uint64
	// Entries is the number of entries.
	Entries int
	// Nulls marks the entries that are NULL. It may be nil if no row is.
	Nulls []bool

	// The field's type says which of these holds the entries; a nested field uses none.
	Ints   []int64   // booleans, integers, dates, times, timestamps, and unscaled decimals of up to 18 digits
	Floats []float64 // floats and doubles
	Bytes  [][]byte  // strings, binaries, UUIDs, and wider decimals in big-endian two's complement

	leaf   *layout.Leaf // nil for a nested field
	nested []any        // the entries of a nested field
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
	// A number goes back to its stored form, from which the leaf makes the Go type of its field.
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
	switch {
	case v.Bytes != nil:
		for _, row := range rows {
			size += len(v.Bytes[v.Entry(row)])
		}
	case v.nested != nil:
		for _, row := range rows {
			size += nestedSize(v.nested[row])
		}
	}
	return size
}

// memory returns about the bytes that the entries of a flat field take, without those that they point to.
func (v *Vector) memory() int {
	const sliceBytes = 24
	return 8*(cap(v.Ints)+cap(v.Floats)) + sliceBytes*cap(v.Bytes)
}

// valueBytes is about the memory of an interface and of what it points to.
const valueBytes = 32

// nestedSize estimates the memory of a value, with all that is in it.
func nestedSize(v any) int {
	size := 0
	switch v := v.(type) {
	case string:
		size = len(v)
	case []byte:
		size = len(v)
	case variant.Value:
		size = len(v.Metadata) + len(v.Data)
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

// lastDictionary is the number that was last given out as a Vector.Dictionary.
var lastDictionary atomic.Uint64

// A vectorReader turns the entries of a top-level primitive field into vectors.
type vectorReader struct {
	cursor *leafCursor
	// plain is the vector of a page of values.
	plain Vector
	// coded is the vector of every page of indexes. Its entries are the chunk's one dictionary, and a last for NULL.
	coded      Vector
	codedNulls []bool // marks that last entry

	// These are scratch space for rows of which some are NULL.
	codes []int32
	nulls []bool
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
		r.codedNulls = make([]bool, size+1)
		r.codedNulls[size] = true
		v.load(b.Dictionary.Values(), 0, size, size+1, r.codedNulls)
		v.Dictionary = lastDictionary.Add(1)
	}

	v.Codes = b.Indexes[from : from+defined]
	v.Nulls = nil
	if nulls != nil {
		r.codes = resize(r.codes, n)
		copy(r.codes, v.Codes)
		spread(r.codes, defined, nulls, int32(v.Entries-1))
		v.Codes = r.codes
		v.Nulls = r.codedNulls
	}
	return v
}

// load gives v n entries. Those that nulls marks are NULL, and the others are the defined values that begin at from.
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

// spread moves the first defined values of s to their rows, and puts null in the rows that nulls marks. It works
// backwards, so that it overwrites no value before it has moved it.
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

// resize returns s with length n and unspecified contents.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
