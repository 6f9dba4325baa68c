package column

import "sync"

const (
	// codeWidth is the size of a code, and maxCodes how many there are.
	codeWidth = 2
	maxCodes  = 1 << (8 * codeWidth)
	// maxCoded is the longest value that gets a code.
	maxCoded = 256
	// codeCost is what finding a value's code may take in memory.
	codeCost = 100
)

// A Codebook gives short codes to the values of a column, across all its chunks.
// It closes once they prove too many or too long. It is safe for concurrent use.
type Codebook struct {
	mu      sync.Mutex
	known   interner
	limit   int
	longest int
	closed  bool
}

// NewCodebook returns a codebook that takes about limit bytes at most.
func NewCodebook(t Type, limit int) *Codebook {
	c := &Codebook{limit: limit, closed: t.Width > 0 && t.Width <= codeWidth}
	c.known.reset(t.Width)
	return c
}

// values returns those that have a code. Later ones do not disturb them.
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
	if b.Dictionary == nil {
		for i := 0; i < len(codes) && c.longest <= maxCoded; i++ {
			value := b.Values.At(from + i)
			c.longest = max(c.longest, len(value))
			if c.longest <= maxCoded {
				codes[i] = c.known.index(value)
			}
		}
	} else if c.longest = max(c.longest, b.Dictionary.longest); c.longest <= maxCoded {
		c.known.translate(codes, b.Dictionary, b.Indexes[from:from+len(codes)])
	}
	if n := known.Len(); c.longest > maxCoded || n > maxCodes || known.Size()+n*codeCost > c.limit {
		known.Truncate(before)
		c.known = interner{values: *known}
		c.closed = true
	}
	return c.longest, !c.closed
}
