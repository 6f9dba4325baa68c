package sorting

import (
	"math"
	"slices"
	"sync"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

const (
	// rankBits is the resolution of a curve along each axis.
	rankBits = 16
	// A sample has between minSample and maxSample rows, as memory allows, and
	// keeps sampleBytes of each value.
	minSample, maxSample = 256, 16 << 10
	sampleBytes          = 1 << 10
)

// A Sample learns how the values along each axis of a curve are distributed.
// Which rows it takes depends only on their origins. It is safe for concurrent use.
type Sample struct {
	terms Terms
	// A row is taken if its scattered origin is at most threshold.
	threshold uint64

	mu   sync.Mutex
	keys [][][]byte // by axis
}

// NewSample returns a sample of some rows that takes about memory bytes at most.
func NewSample(terms Terms, rows, memory int64) *Sample {
	size := min(max(memory/int64(len(terms)*sampleBytes), minSample), maxSample)
	return &Sample{terms: terms, threshold: math.MaxUint64 / uint64(rows/size+1), keys: make([][][]byte, len(terms))}
}

// Add shows rows to the sample.
func (s *Sample) Add(columns []column.Vector, origins []uint64) (err error) {
	var key []byte
	for row, origin := range origins {
		if scatter(origin) > s.threshold {
			continue
		}
		for i := range s.terms {
			if key, err = s.terms[i].appendKey(key[:0], columns, row); err != nil {
				return err
			}
			s.mu.Lock()
			s.keys[i] = append(s.keys[i], slices.Clone(key[:min(len(key), sampleBytes)]))
			s.mu.Unlock()
		}
	}
	return nil
}

// scatter keeps the sample from falling in step with a period of the data.
func scatter(n uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	n *= golden
	return (n ^ n>>32) * golden
}

// Curve returns the Keyer of a Hilbert curve, or else of a z-order, through the
// sample's fields as terms binds them.
func (s *Sample) Curve(terms Terms, hilbert bool) Keyer {
	c := &curve{terms: terms, hilbert: hilbert, spread: newSpread(len(terms))}
	for _, keys := range s.keys {
		c.axes = append(c.axes, newAxis(keys))
	}
	return c
}

type curve struct {
	terms   Terms
	axes    []axis
	hilbert bool
	spread  *spread
}

func (c *curve) AppendKey(dst []byte, columns []column.Vector, row int) (_ []byte, err error) {
	point := make([]uint16, 0, 8)
	end := len(dst)
	for i := range c.terms {
		if dst, err = c.terms[i].appendKey(dst, columns, row); err != nil {
			return nil, err
		}
		point = append(point, c.axes[i].rank(dst[end:]))
		dst = dst[:end]
	}
	if c.hilbert {
		twist(point)
	}
	if c.spread == nil {
		return interleave(dst, point), nil
	}
	return c.spread.interleave(dst, point), nil
}

// A spread has the bits of each byte moved as far apart as a curve has axes.
type spread [256]uint64

// newSpread returns nil if a byte of each axis does not fit in a word.
func newSpread(axes int) *spread {
	if axes > 8 {
		return nil
	}
	s := new(spread)
	for b := range s {
		for bit := range 8 {
			s[b] |= uint64(b>>(7-bit)&1) << (63 - bit*axes)
		}
	}
	return s
}

// interleave does as the function does, a byte at a time.
func (s *spread) interleave(dst []byte, point []uint16) []byte {
	var hi, lo uint64
	for i, x := range point {
		hi = hi | s[x>>8]>>(i&7)
		lo = lo | s[x&0xff]>>(i&7)
	}
	dst = be.AppendUint64(dst, hi)[:len(dst)+len(point)]
	return be.AppendUint64(dst, lo)[:len(dst)+len(point)]
}

// interleave appends the highest bit of each coordinate, then the next, and so on.
func interleave(dst []byte, point []uint16) []byte {
	var bits, n uint8
	for bit := rankBits - 1; bit >= 0; bit-- {
		for _, x := range point {
			bits = bits<<1 | uint8(x>>bit&1)
			n++
			if n%8 == 0 {
				dst = append(dst, bits)
			}
		}
	}
	return dst
}

// twist moves a point so that its place in z-order is its former place on the
// Hilbert curve. The method is John Skilling's.
func twist(point []uint16) {
	const top = uint16(1) << (rankBits - 1)
	for bit := top; bit > 1; bit >>= 1 {
		for i, x := range point {
			// If x has the bit, invert the first's lower bits. Else swap them with its own.
			lower := bit - 1
			has := uint16(-int32(x&bit) >> 31)
			differ := (point[0] ^ x) & lower &^ has
			point[0] ^= differ | lower&has
			point[i] ^= differ
		}
	}
	for i := 1; i < len(point); i++ {
		point[i] ^= point[i-1]
	}
	var flip uint16
	for bit := top; bit > 1; bit >>= 1 {
		flip ^= (bit - 1) & uint16(-int32(point[len(point)-1]&bit)>>31)
	}
	for i := range point {
		point[i] ^= flip
	}
}
