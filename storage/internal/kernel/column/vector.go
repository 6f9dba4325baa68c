package column

import (
	"math"
	"slices"
)

// A Vector holds whole rows of a column, decoded, so that they can be taken in
// any order.
type Vector struct {
	typ  Type
	rows int

	// def is empty as long as every row is exactly one value.
	rep, def []byte
	// starts is set by Index, unless def is empty. It has where each row begins, and then where the last ends.
	starts []start

	// values holds codes in place of the values if book is set.
	values Values
	book   *Codebook
	// longest is the size of the longest value that a code may stand for.
	longest int
	// bookValues has the values that the codes stand for. It is set by Index.
	bookValues *Values
	codes      []int32 // scratch space
}

// A start locates a row among the entries of a vector, and among its values.
type start struct{ entry, value uint32 }

const startBytes = 8

// An Offset is a place in a Batch. Entry and Value differ by the entries before it that have no value.
type Offset struct{ Entry, Value int }

// Reset empties v, keeping its memory. If book is not nil, v holds codes for as long as the book stays open.
func (v *Vector) Reset(t Type, book *Codebook) {
	v.typ = t
	v.book = book
	v.rows = 0
	v.rep = v.rep[:0]
	v.def = v.def[:0]
	v.starts = v.starts[:0]
	if book != nil {
		t.Width = codeWidth
	}
	v.values.Reset(t.Width)
}

// Size returns the bytes that the rows take in memory. It counts codes at the size that they may grow to if their
// book closes.
func (v *Vector) Size() int {
	n := len(v.rep) + len(v.def) + len(v.values.data) + 4*len(v.values.offsets)
	if len(v.def) > 0 {
		n += startBytes * v.rows
	}
	if v.book != nil {
		n += v.values.Len() * v.longest
	}
	return n
}

// Memory returns the bytes that v holds.
func (v *Vector) Memory() int {
	const structBytes = 256
	return structBytes + cap(v.rep) + cap(v.def) + v.values.memory() + startBytes*cap(v.starts)
}

// Append takes entries of b from an offset, which it advances. It takes the rest of an unfinished row, and then at
// most the given number of rows. It returns how many rows it began.
func (v *Vector) Append(b *Batch, at *Offset, rows int) int {
	end, begun := b.advance(at.Entry, rows, math.MaxInt)
	defined := b.Defined(at.Entry, end)

	if v.typ.MaxRep > 0 {
		v.rep = append(v.rep, b.Rep[at.Entry:end]...)
	}
	if v.typ.MaxRep > 0 || len(v.def) > 0 || defined < end-at.Entry {
		v.appendDefs(b, at.Entry, end)
	}
	if defined > 0 {
		v.appendValues(b, at.Value, at.Value+defined)
	}

	v.rows += begun
	*at = Offset{Entry: end, Value: at.Value + defined}
	return begun
}

// appendDefs appends the definition levels [from, to) of b. The first call also fills in those of earlier rows.
func (v *Vector) appendDefs(b *Batch, from, to int) {
	if len(v.def) == 0 {
		v.def = appendRun(v.def, v.typ.MaxDef, v.rows)
	}
	if b.Def != nil {
		v.def = append(v.def, b.Def[from:to]...)
	} else {
		v.def = appendRun(v.def, v.typ.MaxDef, to-from)
	}
}

func (v *Vector) appendValues(b *Batch, from, to int) {
	if v.book != nil && v.appendCodes(b, from, to) {
		return
	}
	if b.Dictionary != nil {
		v.values.gather(&b.Dictionary.values, b.Indexes[from:to])
	} else {
		v.values.appendRange(&b.Values, from, to)
	}
}

// appendCodes appends the codes of the values [from, to) of b. If the book has closed, it appends nothing, turns
// the earlier codes back into values, and returns false.
func (v *Vector) appendCodes(b *Batch, from, to int) bool {
	v.codes = resize(v.codes, to-from)
	longest, ok := v.book.encode(v.codes, b, from)
	v.longest = longest
	if !ok {
		v.dropBook()
		return false
	}

	data := extend(&v.values.data, codeWidth*len(v.codes))
	for i, code := range v.codes {
		le.PutUint16(data[codeWidth*i:], uint16(code))
	}
	return true
}

// dropBook replaces the codes in v by their values.
func (v *Vector) dropBook() {
	codes := widen(nil, v.values.data)
	known := v.book.values()
	v.values.Reset(v.typ.Width)
	v.values.gather(&known, codes)
	v.book = nil
	v.codes = nil
}

// widen sets dst to two-byte codes, as dictionary indexes.
func widen(dst []int32, codes []byte) []int32 {
	dst = resize(dst, len(codes)/codeWidth)
	for i := range dst {
		dst[i] = int32(le.Uint16(codes[codeWidth*i:]))
	}
	return dst
}

// Index finds where the rows begin. It must be called after the last Append, and before Value, AddSizes or a
// Gatherer uses v.
func (v *Vector) Index() {
	if v.book != nil {
		v.bookValues = new(v.book.values())
	}
	v.starts = v.starts[:0]
	if len(v.def) == 0 {
		return
	}

	v.starts = slices.Grow(v.starts, v.rows+1)
	var value uint32
	for entry, def := range v.def {
		if v.typ.MaxRep == 0 || v.rep[entry] == 0 {
			v.starts = append(v.starts, start{entry: uint32(entry), value: value})
		}
		if def == v.typ.MaxDef {
			value++
		}
	}
	v.starts = append(v.starts, start{entry: uint32(len(v.def)), value: value})
}

// Value returns a row's value, or false if it is NULL. The column must not lie in a list or map.
func (v *Vector) Value(row int) ([]byte, bool) {
	if len(v.starts) > 0 {
		if v.def[row] != v.typ.MaxDef {
			return nil, false
		}
		row = int(v.starts[row].value)
	}
	if v.book != nil {
		return v.bookValues.At(int(le.Uint16(v.values.data[codeWidth*row:]))), true
	}
	return v.values.At(row), true
}

// Batch returns the entries of v, and their values unless those are codes.
func (v *Vector) Batch() Batch {
	b := Batch{Len: max(v.rows, len(v.def)), MaxDef: v.typ.MaxDef}
	if v.typ.MaxRep > 0 {
		b.Rep = v.rep
	}
	if len(v.def) > 0 {
		b.Def = v.def
	}
	if v.book == nil {
		b.Values = v.values
	}
	return b
}

// AddSizes estimates the PLAIN size of each row, with a byte for each entry. It returns the part that all rows have
// in common, and adds the rest to each row's element of sizes.
func (v *Vector) AddSizes(sizes []uint32) (common uint32) {
	width := uint32(v.typ.Width)
	switch {
	case len(v.starts) > 0:
		for row := range sizes {
			from, to := v.starts[row], v.starts[row+1]
			sizes[row] += to.entry - from.entry - 1 + (to.value-from.value)*width
			for i := from.value; width == 0 && i < to.value; i++ {
				sizes[row] += v.arraySize(int(i))
			}
		}
		return 1
	case width == 0:
		for row := range sizes {
			sizes[row] += v.arraySize(row)
		}
	}
	return 1 + width
}

// arraySize returns the size of the i-th byte array, with its length prefix.
func (v *Vector) arraySize(i int) uint32 {
	offsets := v.values.offsets
	if v.book != nil {
		offsets = v.bookValues.offsets
		i = int(le.Uint16(v.values.data[codeWidth*i:]))
	}
	return offsets[i+1] - offsets[i]
}

// Pack appends the rows in a form that only Unpack reads: a byte that is 1 if the values are codes, the numbers of
// rows and of values, and then rep, def and the values, each after its length. All numbers take 4 bytes.
func (v *Vector) Pack(dst []byte) []byte {
	var coded byte
	if v.book != nil {
		coded = 1
	}
	dst = append(dst, coded)
	dst = le.AppendUint32(dst, uint32(v.rows))
	dst = le.AppendUint32(dst, uint32(v.values.Len()))

	for _, part := range [][]byte{v.rep, v.def, v.values.data} {
		dst = le.AppendUint32(dst, uint32(len(part)))
		dst = append(dst, part...)
	}
	return dst
}

// Unpack sets v to the vector that is packed at the start of src, and returns the bytes that follow it. t and book
// must be those of the packed vector's column. v is indexed, and shares memory with src.
func (v *Vector) Unpack(t Type, book *Codebook, src []byte) []byte {
	coded := src[0] == 1
	rows := le.Uint32(src[1:])
	count := le.Uint32(src[5:])
	rest := src[9:]

	*v = Vector{typ: t, rows: int(rows), values: Values{width: t.Width}}
	if coded {
		v.book = book
		v.values.width = codeWidth
	}
	for _, part := range []*[]byte{&v.rep, &v.def, &v.values.data} {
		end := prefixBytes + int(le.Uint32(rest))
		*part = rest[prefixBytes:end:end]
		rest = rest[end:]
	}

	// The offsets of byte arrays are not packed, since their length prefixes give them.
	if v.values.width == 0 {
		offsets := make([]uint32, count+1)
		at := uint32(0)
		for i := range count {
			at += prefixBytes + le.Uint32(v.values.data[at:])
			offsets[i+1] = at
		}
		v.values.offsets = offsets
	}
	v.Index()
	return rest
}
