package column

import "bytes"

// A Batch is consecutive entries of a column. It may begin or end in the middle of a row.
type Batch struct {
	Len int // the number of entries
	// Rep has the repetition levels. It is nil if every entry is a row.
	Rep []byte
	// Def has the definition levels. It is nil if every entry has a value.
	Def    []byte
	MaxDef byte
	// The values are Indexes into Dictionary if that is set, else Values.
	Values     Values
	Dictionary *Dictionary
	Indexes    []int32
}

// A Dictionary holds the values that a Batch's indexes stand for. It remembers
// their places in an Encoder's dictionary, so it may serve only one chunk.
type Dictionary struct {
	values  Values
	longest int // the size of the longest value's encoding
	// remap has each value's index in the encoder's dictionary plus one, or 0 if it has none yet.
	remap    []int32
	unmapped int // the number of zeros in remap
}

// NewDictionary returns a dictionary that shares the memory of v.
func NewDictionary(v Values) *Dictionary {
	d := new(Dictionary)
	d.reset(v)
	return d
}

// Values returns the values that the indexes stand for.
func (d *Dictionary) Values() *Values { return &d.values }

func (d *Dictionary) reset(v Values) {
	d.values = v
	d.longest = v.longest()
	d.remap = resize(d.remap, v.Len())
	clear(d.remap)
	d.unmapped = len(d.remap)
}

// Value returns the i-th value, counting only entries that have one.
func (b *Batch) Value(i int) []byte {
	if b.Dictionary != nil {
		return b.Dictionary.values.At(int(b.Indexes[i]))
	}
	return b.Values.At(i)
}

// Rows returns how many rows begin in the batch.
func (b *Batch) Rows() int {
	if b.Rep == nil {
		return b.Len
	}
	return bytes.Count(b.Rep, []byte{0})
}

// StartsRow reports whether the first entry begins a row.
func (b *Batch) StartsRow() bool { return len(b.Rep) == 0 || b.Rep[0] == 0 }

// Defined returns how many of the entries [from, to) have a value.
func (b *Batch) Defined(from, to int) int {
	if b.Def == nil {
		return to - from
	}
	return bytes.Count(b.Def[from:to], []byte{b.MaxDef})
}

// Fit returns how many rows can be taken at an offset without passing the end of b, maxRows, or about maxBytes.
// It returns at least 1.
func (b *Batch) Fit(at Offset, maxRows, maxBytes int) int {
	rows := min(maxRows, b.Len-at.Entry)
	if b.Rep == nil {
		largest := b.Values.Size()
		if b.Dictionary != nil {
			largest = rows * b.Dictionary.longest
		}
		if largest <= maxBytes {
			return max(rows, 1)
		}
	}

	begun := 0
	for room := maxBytes; at.Entry < b.Len && room > 0; at.Entry++ {
		if b.Rep == nil || b.Rep[at.Entry] == 0 {
			if begun == rows {
				break
			}
			begun++
		}
		room-- // for the entry's levels
		if b.Def == nil || b.Def[at.Entry] == b.MaxDef {
			room -= len(b.Value(at.Value))
			at.Value++
		}
	}
	return max(begun, 1)
}

// advance steps from an entry over the rest of its row, if it does not begin
// one, and then over whole rows until it has passed the given number of rows
// or entries. It returns where it stopped, and how many rows it began.
func (b *Batch) advance(from, rows, entries int) (to, begun int) {
	if b.Rep == nil {
		n := min(rows, entries, b.Len-from)
		return from + n, n
	}
	for to = from; to < b.Len; to++ {
		if b.Rep[to] == 0 {
			if begun == rows || to-from >= entries {
				break
			}
			begun++
		}
	}
	return to, begun
}

// valueSize estimates the bytes that an entry takes when written as PLAIN.
func (b *Batch) valueSize() int {
	if b.Dictionary != nil {
		return max(b.Dictionary.longest, 1)
	}
	return max(b.Values.Size()/max(b.Values.Len(), 1), 1)
}
