package column

// A Ref names a row of one of several vectors. Within a Gatherer, Row may also be the index of a value.
type Ref struct {
	Vector uint32
	Row    uint32
}

// A Gatherer takes rows from indexed vectors of one column. It can be reused.
type Gatherer struct {
	from []*Vector
	// values has the values of each vector, and then those of book.
	values []Values
	// book is set if any vector holds codes.
	book *Codebook
	// anyPlain says that some vector holds values rather than codes.
	anyPlain bool
	// hasLevels says that some row is not exactly one value.
	hasLevels bool

	// These are scratch space for Gather.
	refs    []Ref
	decoded []Ref

	// These hold the result of Batch.
	rows      Vector
	dict      Dictionary
	dictReady bool
	indexes   []int32
}

// Reset starts on n vectors, which the function returns. With n = 0, it only lets go of the earlier ones.
func (g *Gatherer) Reset(n int, vector func(int) *Vector) {
	clear(g.from)
	clear(g.values)
	g.from = g.from[:0]
	g.values = g.values[:0]
	g.book = nil
	g.anyPlain = false
	g.hasLevels = false
	g.dictReady = false

	for i := range n {
		v := vector(i)
		g.from = append(g.from, v)
		g.values = append(g.values, v.values)
		g.hasLevels = g.hasLevels || len(v.starts) > 0
		if v.book != nil {
			g.book = v.book
		} else {
			g.anyPlain = true
		}
	}
	if g.book != nil {
		g.values = append(g.values, g.book.values())
	}
}

// Gather sets v to the rows that refs name, and does not index it. v holds codes only if all the vectors do.
func (g *Gatherer) Gather(v *Vector, refs []Ref) {
	book := g.book
	if g.anyPlain {
		book = nil
	}
	v.Reset(g.from[0].typ, book)
	v.rows = len(refs)

	// From here on, refs name values.
	if g.hasLevels && v.typ.MaxRep == 0 {
		refs = g.gatherFlatLevels(v, refs)
	} else if g.hasLevels {
		refs = g.gatherRepeatedLevels(v, refs)
	}
	if g.anyPlain && g.book != nil {
		refs = g.decode(refs)
	}

	if v.values.width == 0 {
		gatherArrays(&v.values, g.values, refs)
	} else {
		gatherFixed(&v.values, g.values, refs)
	}
}

// Batch returns the rows that refs name, which are valid until the next call. All batches between two Resets share
// a Dictionary, so they must go to one chunk.
func (g *Gatherer) Batch(refs []Ref) Batch {
	v := &g.rows
	g.Gather(v, refs)
	b := v.Batch()
	if v.book == nil {
		return b
	}

	// The codes serve as indexes into a dictionary of the book's values.
	if !g.dictReady {
		g.dict.reset(g.values[len(g.from)])
		g.dictReady = true
	}
	g.indexes = widen(g.indexes, v.values.data)
	b.Dictionary = &g.dict
	b.Indexes = g.indexes
	return b
}

// gatherFlatLevels gives v the levels of some rows of a column outside lists and maps. It returns references to
// their values.
func (g *Gatherer) gatherFlatLevels(v *Vector, rows []Ref) []Ref {
	defs := extend(&v.def, len(rows))
	values := resize(g.refs, len(rows))
	n := uint32(0)
	for i, r := range rows {
		def := v.typ.MaxDef
		count := uint32(1)
		if src := g.from[r.Vector]; len(src.starts) > 0 {
			first := src.starts[r.Row].value
			def = src.def[r.Row]
			count = src.starts[r.Row+1].value - first
			r.Row = first
		}
		defs[i] = def
		// A NULL has a count of 0, so the next row overwrites its reference. That saves a branch.
		values[n] = r
		n += count
	}
	g.refs = values[:n]
	return g.refs
}

// gatherRepeatedLevels is gatherFlatLevels for a column in which a row may have many entries.
func (g *Gatherer) gatherRepeatedLevels(v *Vector, rows []Ref) []Ref {
	values := g.refs[:0]
	for _, r := range rows {
		src := g.from[r.Vector]
		first := src.starts[r.Row]
		end := src.starts[r.Row+1]
		for i := first.entry; i < end.entry; i++ {
			v.rep = append(v.rep, src.rep[i])
			v.def = append(v.def, src.def[i])
		}
		for r.Row = first.value; r.Row < end.value; r.Row++ {
			values = append(values, r)
		}
	}
	g.refs = values
	return values
}

// decode turns references to codes into references to the book.
func (g *Gatherer) decode(refs []Ref) []Ref {
	g.decoded = resize(g.decoded, len(refs))
	for i, r := range refs {
		if src := g.from[r.Vector]; src.book != nil {
			code := le.Uint16(src.values.data[codeWidth*int(r.Row):])
			r = Ref{Vector: uint32(len(g.from)), Row: uint32(code)}
		}
		g.decoded[i] = r
	}
	return g.decoded
}

// gatherFixed appends values of a fixed width to v. The common widths have loops of their own, in which a copy is
// a single move.
func gatherFixed(v *Values, from []Values, refs []Ref) {
	width := v.width
	dst := extend(&v.data, width*len(refs))
	switch width {
	case 1:
		for i, r := range refs {
			dst[i] = from[r.Vector].data[r.Row]
		}
	case 2:
		for i, r := range refs {
			at := 2 * int(r.Row)
			*(*[2]byte)(dst[2*i : 2*i+2]) = [2]byte(from[r.Vector].data[at : at+2])
		}
	case 4:
		for i, r := range refs {
			at := 4 * int(r.Row)
			*(*[4]byte)(dst[4*i : 4*i+4]) = [4]byte(from[r.Vector].data[at : at+4])
		}
	case 8:
		for i, r := range refs {
			at := 8 * int(r.Row)
			*(*[8]byte)(dst[8*i : 8*i+8]) = [8]byte(from[r.Vector].data[at : at+8])
		}
	default:
		for i, r := range refs {
			copy(dst[width*i:], from[r.Vector].data[width*int(r.Row):][:width])
		}
	}
}

// gatherArrays fills the empty v with byte arrays. It finds their lengths first, so that it allocates no more than
// it needs.
func gatherArrays(v *Values, from []Values, refs []Ref) {
	ends := extend(&v.offsets, len(refs))
	size := uint32(0)
	for i, r := range refs {
		offsets := from[r.Vector].offsets
		size += offsets[r.Row+1] - offsets[r.Row]
		ends[i] = size
	}

	dst := extend(&v.data, int(size))
	at := uint32(0)
	for i, r := range refs {
		src := &from[r.Vector]
		copy(dst[at:ends[i]], src.data[src.offsets[r.Row]:])
		at = ends[i]
	}
}
