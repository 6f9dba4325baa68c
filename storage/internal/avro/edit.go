package avro

// These methods make a copy of a file in which only some fields differ. All else stays
// as it is, whether or not Sinter knows what it means.

// StartLike is Start with the header of an existing file, whose damage is for a Reader to report.
// It takes over the file's marker too, so that the same records always give the same bytes.
func (w *Writer) StartLike(file []byte) {
	d := NewDecoder(file)
	d.take(len(magic))
	entries := map[string]string{}
	d.Items(func() {
		key := string(d.Blob())
		entries[key] = string(d.Blob())
	})
	copy(w.marker[:], d.take(markerSize))
	w.writeHeader(entries)
}

// Again returns a decoder of the current record, which has been consumed.
func (r *Reader) Again() *Decoder { return NewDecoder(r.data[r.start:r.pos]) }

// EditRecord copies a record from d. It calls replace with the id and the type of each field that is
// not null. That either consumes the value, encodes another of the same type and returns true, or
// returns false to have the value copied.
func (e *Encoder) EditRecord(d *Decoder, s *Schema, replace func(id int, s *Schema) bool) {
	s = e.copyBranch(d, s)
	if !d.expect(s, record) {
		return
	}
	for _, child := range s.children {
		value := e.copyBranch(d, child)
		if value.kind != null && !replace(child.id, value) {
			e.Fixed(d.Skip(value))
		}
	}
}

// copyBranch is Decoder.branch, and copies what that reads.
func (e *Encoder) copyBranch(d *Decoder, s *Schema) *Schema {
	start := d.pos
	s = d.branch(s)
	e.Fixed(d.data[start:d.pos])
	return s
}
