package column

import "sync"

const (
	// codeWidth is the size of a code in bytes.
	codeWidth = 2
	maxCodes  = 1 << (8 * codeWidth)
	// maxCodedLength is the size of the longest value that gets a code.
	maxCodedLength = 256
	// codeCost is about the memory that each value takes in the tables that find its code.
	codeCost = 100
)

// A Codebook gives two-byte codes to the values of a column, across all its chunks, so that a sort has less to hold
// and move. It closes once the values prove too many or too long, and then gives no more codes. It is safe for
// concurrent use.
type Codebook struct {
	mu      sync.Mutex
	known   interner
	limit   int // on its memory
	longest int // the size of the longest value
	closed  bool
}

// NewCodebook returns a codebook that takes about limit bytes at most.
func NewCodebook(t Type, limit int) *Codebook {
	alreadyShort := t.Width > 0 && t.Width <= codeWidth
	c := &Codebook{limit: limit, closed: alreadyShort}
	c.known.reset(t.Width)
	return c
}

// values returns the values that have a code. The result stays valid while more are added.
func (c *Codebook) values() Values {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known.values
}

// encode sets codes to those of the values of b that begin at from, and returns
// the size of the longest value in the book. It fails if the book is closed.
func (c *Codebook) encode(codes []int32, b *Batch, from int) (longest int, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, false
	}

	known := &c.known.values
	before := known.Len()
	c.assign(codes, b, from)

	tooLarge := known.Size()+known.Len()*codeCost > c.limit
	if c.longest > maxCodedLength || known.Len() > maxCodes || tooLarge {
		// Vectors still need the values of the earlier codes, but nothing needs the hash table.
		known.Truncate(before)
		c.known = interner{values: *known}
		c.closed = true
	}
	return c.longest, !c.closed
}

// assign looks the codes up, adding new values to the book. It stops at a value that is too long.
func (c *Codebook) assign(codes []int32, b *Batch, from int) {
	if b.Dictionary != nil {
		c.longest = max(c.longest, b.Dictionary.longest)
		if c.longest <= maxCodedLength {
			c.known.translate(codes, b.Dictionary, b.Indexes[from:from+len(codes)])
		}
		return
	}

	for i := range codes {
		value := b.Values.At(from + i)
		c.longest = max(c.longest, len(value))
		if c.longest > maxCodedLength {
			return
		}
		codes[i] = c.known.index(value)
	}
}
