package column

import "math"

// A Vector holds whole rows of a column, decoded, so that they can be taken in
// any order.
type Vector struct {
	typ      Type
	rows     int
	rep, def []byte
	values   Values
	// starts has where each row begins, then their end. It is empty if every row
	// is one value.
	starts []start
}

type start struct{ entry, value uint32 }

// A Ref is a row of one of several vectors.
type Ref struct{ Vector, Row uint32 }

// An Offset is a place in a Batch.
type Offset struct{ Entry, Value int }

// Reset empties v, keeping its memory.
func (v *Vector) Reset(t Type) {
	v.typ, v.rows, v.rep, v.def, v.starts = t, 0, v.rep[:0], v.def[:0], v.starts[:0]
	v.values.Reset(t.Width)
}

// Rows returns the number of rows.
func (v *Vector) Rows() int { return v.rows }

// Size returns the bytes that the rows take in memory.
func (v *Vector) Size() int {
	return len(v.rep) + len(v.def) + len(v.values.data) + 4*len(v.values.offsets) + 8*len(v.starts)
}

// Append adds, from an offset that it advances, the rest of an unfinished row and
// then at most the given number of rows. It returns how many rows it began.
func (v *Vector) Append(b *Batch, at *Offset, rows int) int {
	end, begun := b.advance(at.Entry, rows, math.MaxInt)
	if v.typ.MaxRep > 0 {
		v.rep = append(v.rep, b.Rep[at.Entry:end]...)
	}
	if b.Def != nil {
		v.def = append(v.def, b.Def[at.Entry:end]...)
	} else if v.typ.MaxDef > 0 {
		v.def = appendRun(v.def, v.typ.MaxDef, end-at.Entry)
	}
	last := at.Value + b.Defined(at.Entry, end)
	switch {
	case last == at.Value:
	case b.Dictionary != nil:
		v.values.gather(&b.Dictionary.values, b.Indexes[at.Value:last])
	default:
		v.values.appendRange(&b.Values, at.Value, last)
	}
	v.rows += begun
	*at = Offset{Entry: end, Value: last}
	return begun
}

// AppendValue adds a row to a column without levels.
func (v *Vector) AppendValue(value []byte) {
	v.values.Append(value)
	v.rows++
}

// Index finds where the rows begin, which Value, AddSizes and Gather need.
func (v *Vector) Index() {
	if v.starts = v.starts[:0]; v.typ.MaxRep == 0 && v.values.Len() == v.rows {
		return
	}
	if cap(v.starts) <= v.rows {
		v.starts = make([]start, 0, v.rows+1)
	}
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
	return v.values.At(row), true
}

// AddSizes adds about the bytes of each row to its element of sizes.
func (v *Vector) AddSizes(sizes []uint32) {
	for row := range sizes {
		from, to := start{uint32(row), uint32(row)}, start{uint32(row + 1), uint32(row + 1)}
		if len(v.starts) > 0 {
			from, to = v.starts[row], v.starts[row+1]
		}
		sizes[row] += to.entry - from.entry + (to.value-from.value)*uint32(v.typ.Width)
		if v.typ.Width == 0 {
			sizes[row] += v.values.offsets[to.value] - v.values.offsets[from.value]
		}
	}
}

// Gather sets v to some rows of other vectors.
func (v *Vector) Gather(from []*Vector, refs []Ref) {
	v.Reset(from[0].typ)
	v.rows = len(refs)
	for _, src := range from {
		if len(src.starts) > 0 {
			v.gatherEntries(from, refs)
			return
		}
	}
	if v.typ.MaxDef > 0 {
		v.def = appendRun(v.def, v.typ.MaxDef, len(refs))
	}
	data := v.values.data
	switch v.typ.Width {
	case 4:
		for _, r := range refs {
			data = le.AppendUint32(data, le.Uint32(from[r.Vector].values.data[4*int(r.Row):]))
		}
	case 8:
		for _, r := range refs {
			data = le.AppendUint64(data, le.Uint64(from[r.Vector].values.data[8*int(r.Row):]))
		}
	case 0:
		for _, r := range refs {
			src := &from[r.Vector].values
			data = append(data, src.data[src.offsets[r.Row]:src.offsets[r.Row+1]]...)
			v.values.offsets = append(v.values.offsets, uint32(len(data)))
		}
	default:
		for _, r := range refs {
			data = append(data, from[r.Vector].values.At(int(r.Row))...)
		}
	}
	v.values.data = data
}

// gatherEntries is Gather for columns with NULLs, lists or maps.
func (v *Vector) gatherEntries(from []*Vector, refs []Ref) {
	for _, r := range refs {
		src := from[r.Vector]
		first, end := start{r.Row, r.Row}, start{r.Row + 1, r.Row + 1}
		if len(src.starts) > 0 {
			first, end = src.starts[r.Row], src.starts[r.Row+1]
		}
		if v.typ.MaxRep > 0 {
			v.rep = append(v.rep, src.rep[first.entry:end.entry]...)
		}
		v.def = append(v.def, src.def[first.entry:end.entry]...)
		v.values.appendRange(&src.values, int(first.value), int(end.value))
	}
}

// Batch returns the rows as a batch that shares their memory.
func (v *Vector) Batch() Batch {
	b := Batch{Len: v.rows, MaxDef: v.typ.MaxDef, Values: v.values}
	if v.typ.MaxRep > 0 {
		b.Len, b.Rep = len(v.rep), v.rep
	}
	if v.typ.MaxDef > 0 {
		b.Def = v.def
	}
	return b
}

// PackedSize returns how many bytes Pack appends.
func (v *Vector) PackedSize() int { return 5*4 + len(v.rep) + len(v.def) + len(v.values.data) }

// Pack appends the rows in a form that only Unpack reads.
func (v *Vector) Pack(dst []byte) []byte {
	dst = le.AppendUint32(le.AppendUint32(dst, uint32(v.rows)), uint32(v.values.Len()))
	for _, part := range [][]byte{v.rep, v.def, v.values.data} {
		dst = append(le.AppendUint32(dst, uint32(len(part))), part...)
	}
	return dst
}

// Unpack returns an indexed vector that shares memory with src, and what follows it.
func Unpack(t Type, src []byte) (v Vector, rest []byte) {
	v = Vector{typ: t, rows: int(le.Uint32(src)), values: Values{width: t.Width}}
	count, rest := le.Uint32(src[4:]), src[8:]
	for _, part := range []*[]byte{&v.rep, &v.def, &v.values.data} {
		end := 4 + int(le.Uint32(rest))
		*part, rest = rest[4:end:end], rest[end:]
	}
	if t.Width == 0 {
		offsets := make([]uint32, count+1)
		for i := range count {
			offsets[i+1] = offsets[i] + 4 + le.Uint32(v.values.data[offsets[i]:])
		}
		v.values.offsets = offsets
	}
	v.Index()
	return v, rest
}
