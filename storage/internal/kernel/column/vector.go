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
	// def is empty if every row is one value, and so is starts, which otherwise
	// has where each row begins, then their end.
	rep, def []byte
	starts   []start
	// values are codes if book is set. None stands for more than longest bytes.
	values  Values
	book    *Codebook
	longest int
	// coded has the values of the codes, once v is indexed.
	coded *Values
	codes []int32
}

type start struct{ entry, value uint32 }

// An Offset is a place in a Batch.
type Offset struct{ Entry, Value int }

// Reset empties v, keeping its memory. It holds codes for as long as a book,
// which may be nil, has them.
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

// Size returns the bytes that the rows take in memory, or may if their book closes.
func (v *Vector) Size() int {
	n := len(v.rep) + len(v.def) + len(v.values.data) + 4*len(v.values.offsets)
	if len(v.def) > 0 {
		n += 8 * v.rows
	}
	if v.book != nil {
		n += v.values.Len() * v.longest
	}
	return n
}

// Memory returns the bytes that v holds.
func (v *Vector) Memory() int {
	const header = 256
	return header + cap(v.rep) + cap(v.def) + v.values.memory() + 8*cap(v.starts)
}

// Fit returns how many rows, from one up to a limit, can be taken at an offset
// without passing the end of b or about a number of bytes.
func (b *Batch) Fit(at Offset, rows, bytes int) int {
	rows = min(rows, b.Len-at.Entry)
	if b.Rep == nil && b.Dictionary != nil && rows*b.Dictionary.longest <= bytes {
		return max(rows, 1)
	}
	if b.Rep == nil && b.Dictionary == nil && b.Values.Size() <= bytes {
		return max(rows, 1)
	}
	begun := 0
	for ; at.Entry < b.Len && bytes > 0; at.Entry++ {
		if b.Rep == nil || b.Rep[at.Entry] == 0 {
			if begun == rows {
				break
			}
			begun++
		}
		bytes--
		if b.Def == nil || b.Def[at.Entry] == b.MaxDef {
			bytes -= len(b.Value(at.Value))
			at.Value++
		}
	}
	return max(begun, 1)
}

// Append adds, from an offset that it advances, the rest of an unfinished row and
// then at most the given number of rows. It returns how many rows it began.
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
	switch {
	case v.book != nil && v.appendCodes(b, from, to):
	case b.Dictionary != nil:
		v.values.gather(&b.Dictionary.values, b.Indexes[from:to])
	default:
		v.values.appendRange(&b.Values, from, to)
	}
}

// appendCodes gives up on codes if the book has closed, and says whether it has not.
func (v *Vector) appendCodes(b *Batch, from, to int) (ok bool) {
	v.codes = resize(v.codes, to-from)
	if v.longest, ok = v.book.encode(v.codes, b, from); !ok {
		codes := widen(nil, v.values.data)
		known := v.book.values()
		v.values.Reset(v.typ.Width)
		v.values.gather(&known, codes)
		v.book = nil
		v.codes = nil
		return false
	}
	data := extend(&v.values.data, codeWidth*len(v.codes))
	for i, code := range v.codes {
		le.PutUint16(data[codeWidth*i:], uint16(code))
	}
	return true
}

func widen(dst []int32, codes []byte) []int32 {
	dst = resize(dst, len(codes)/codeWidth)
	for i := range dst {
		dst[i] = int32(le.Uint16(codes[codeWidth*i:]))
	}
	return dst
}

// extend lengthens *s by n elements of unspecified value, and returns those.
func extend[T any](s *[]T, n int) []T {
	have := len(*s)
	*s = slices.Grow(*s, n)[:have+n]
	return (*s)[have:]
}

// Index finds where the rows begin, which Value, AddSizes and a Gatherer need.
func (v *Vector) Index() {
	if v.book != nil {
		v.coded = new(v.book.values())
	}
	v.starts = v.starts[:0]
	if len(v.def) == 0 {
		return
	}
	v.starts = slices.Grow(v.starts, v.rows+1)
	var value uint32
	for entry, def := range v.def {
		if v.typ.MaxRep == 0 || v.rep[entry] == 0 {
			v.starts = append(v.starts, start{uint32(entry), value})
		}
		if def == v.typ.MaxDef {
			value++
		}
	}
	v.starts = append(v.starts, start{uint32(len(v.def)), value})
}

// Value returns a row's value, unless it is NULL. The column must not repeat.
func (v *Vector) Value(row int) (_ []byte, defined bool) {
	if len(v.starts) > 0 {
		if v.def[row] != v.typ.MaxDef {
			return nil, false
		}
		row = int(v.starts[row].value)
	}
	if v.book != nil {
		return v.coded.At(int(le.Uint16(v.values.data[codeWidth*row:]))), true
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

// AddSizes adds about the PLAIN size of each row to its element of sizes, less a
// part that it returns, which all rows have.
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

func (v *Vector) arraySize(i int) uint32 {
	offsets := v.values.offsets
	if v.book != nil {
		offsets = v.coded.offsets
		i = int(le.Uint16(v.values.data[codeWidth*i:]))
	}
	return offsets[i+1] - offsets[i]
}

// Pack appends the rows in a form that only Unpack reads.
func (v *Vector) Pack(dst []byte) []byte {
	var coded byte
	if v.book != nil {
		coded = 1
	}
	dst = le.AppendUint32(le.AppendUint32(append(dst, coded), uint32(v.rows)), uint32(v.values.Len()))
	for _, part := range [][]byte{v.rep, v.def, v.values.data} {
		dst = append(le.AppendUint32(dst, uint32(len(part))), part...)
	}
	return dst
}

// Unpack sets v to an indexed vector that shares memory with src, and returns
// what follows it. The type and the book are those of the packed vector's column.
func (v *Vector) Unpack(t Type, book *Codebook, src []byte) (rest []byte) {
	*v = Vector{typ: t, rows: int(le.Uint32(src[1:])), values: Values{width: t.Width}}
	if src[0] == 1 {
		v.book = book
		v.values.width = codeWidth
	}
	count := le.Uint32(src[5:])
	rest = src[9:]
	for _, part := range []*[]byte{&v.rep, &v.def, &v.values.data} {
		end := 4 + int(le.Uint32(rest))
		*part = rest[4:end:end]
		rest = rest[end:]
	}
	if v.values.width == 0 {
		offsets := make([]uint32, count+1)
		at := uint32(0)
		for i := range count {
			at += 4 + le.Uint32(v.values.data[at:])
			offsets[i+1] = at
		}
		v.values.offsets = offsets
	}
	v.Index()
	return rest
}
