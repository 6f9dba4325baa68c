package column

// The methods of this file count the capacity of buffers, which outlasts the page that needed it.

// Memory returns about the bytes that have been read for the pages.
func (ps *Pages) Memory() int { return len(ps.buf) }

// Allocated returns the bytes that ps holds beyond those that Reset gave it.
func (ps *Pages) Allocated() int { return ps.allocated }

// Memory returns about the bytes that d holds.
func (d *Decoder) Memory() int {
	dictionary := len(d.dictPage.raw) + 4*cap(d.dict.remap) + d.dictBuf.memory()
	page := d.pageBuf.memory() + cap(d.rep) + cap(d.def) + 4*cap(d.ints)
	return dictionary + page
}

// Memory returns about the bytes that f holds.
func (f *Filter) Memory() int {
	return cap(f.rep) + cap(f.def) + 4*cap(f.indexes) + f.values.memory()
}

// Memory returns about the bytes that e holds.
func (e *Encoder) Memory() int64 {
	const slotBytes = 16
	page := cap(e.rep) + cap(e.def) + 4*cap(e.indexes) + e.values.memory()
	dictionary := e.dict.values.memory() + slotBytes*(cap(e.dict.slots)+cap(e.dict.spare))
	scratch := 8*cap(e.hashes) + cap(e.used) + e.gathered.memory()
	return e.chunk.Size + int64(page+dictionary+scratch)
}

func (buf *valueBuffers) memory() int {
	return cap(buf.raw) + cap(buf.value) + buf.decoded.memory() + buf.converted.memory() +
		4*(cap(buf.offsets)+cap(buf.ints)) + 8*(cap(buf.lengths)+cap(buf.prefixes))
}

func (v *Values) memory() int { return cap(v.data) + 4*cap(v.offsets) }
