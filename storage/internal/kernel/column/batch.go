package column

import "bytes"

// A Batch is a run of entries. It need not begin or end with a row.
type Batch struct {
	Len int
	// Rep is nil when every entry is a row, and Def when every one has a value.
	Rep, Def []byte
	MaxDef   byte
	// The values are Indexes into Dictionary if that is set, else Values.
	Values     Values
	Dictionary *Dictionary
	Indexes    []int32
}

// A Dictionary holds the values that a Batch's indexes stand for. It remembers
// their places in an Encoder's dictionary, so it may serve only one chunk.
type Dictionary struct {
	values  Values
	longest int
	// remap holds the encoder's index plus one, or 0 if there is none yet.
	remap    []int32
	unmapped int
}

// NewDictionary returns a dictionary of one value.
func NewDictionary(width int, value []byte) *Dictionary {
	var v Values
	v.Reset(width)
	v.Append(value)
	d := new(Dictionary)
	d.reset(v)
	return d
}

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
