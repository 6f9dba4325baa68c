package sorting

import (
	"bytes"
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
	terms  Terms
	stride uint64

	mu   sync.Mutex
	keys [][][]byte // by axis
}

// NewSample returns a sample of some rows that takes about memory bytes at most.
func NewSample(terms Terms, rows, memory int64) *Sample {
	size := min(max(memory/int64(len(terms)*sampleBytes), minSample), maxSample)
	return &Sample{terms: terms, stride: uint64(rows/size + 1), keys: make([][][]byte, len(terms))}
}

// Add shows rows to the sample.
func (s *Sample) Add(columns []column.Vector, origins []uint64) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var key []byte
	for row, origin := range origins {
		if scatter(origin)%s.stride != 0 {
			continue
		}
		for i := range s.terms {
			if key, err = s.terms[i].appendKey(key[:0], columns, row); err != nil {
				return err
			}
			s.keys[i] = append(s.keys[i], slices.Clone(key[:min(len(key), sampleBytes)]))
		}
	}
	return nil
}

// scatter keeps the sample from falling in step with a period of the data.
func scatter(n uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	n *= golden
	return (n ^ n>>32) * golden >> 16
}

// Curve returns the Keyer of a Hilbert curve, or else of a z-order, through the
// sample's fields as terms binds them.
func (s *Sample) Curve(terms Terms, hilbert bool) Keyer {
	c := &curve{terms: terms, hilbert: hilbert}
	for _, keys := range s.keys {
		c.axes = append(c.axes, newAxis(keys))
	}
	return c
}

// An axis maps a value to the share of rows that lie below it. Every axis thus
// spans the same range evenly, whatever its type and however skewed its values.
type axis struct {
	keys [][]byte // distinct, in order
	// below is the rank of a value just below each key, and then of any above.
	below []uint16
}

func newAxis(sample [][]byte) (a axis) {
	slices.SortFunc(sample, bytes.Compare)
	for i, key := range sample {
		if i == 0 || !bytes.Equal(key, sample[i-1]) {
			a.keys, a.below = append(a.keys, key), append(a.below, uint16(i<<rankBits/len(sample)))
		}
	}
	a.below = append(a.below, math.MaxUint16)
	return a
}

// rank puts a sampled value in the middle of the rows that have it, so that the
// highest bit parts even a column of two values.
func (a *axis) rank(key []byte) uint16 {
	i, found := slices.BinarySearchFunc(a.keys, key[:min(len(key), sampleBytes)], bytes.Compare)
	if found {
		return a.below[i] + (a.below[i+1]-a.below[i])/2
	}
	return a.below[i]
}

type curve struct {
	terms   Terms
	axes    []axis
	hilbert bool
}

func (c *curve) AppendKey(dst []byte, columns []column.Vector, row int) (_ []byte, err error) {
	point, end := make([]uint16, 0, 8), len(dst)
	for i := range c.terms {
		if dst, err = c.terms[i].appendKey(dst, columns, row); err != nil {
			return nil, err
		}
		point, dst = append(point, c.axes[i].rank(dst[end:])), dst[:end]
	}
	if c.hilbert {
		twist(point)
	}
	return interleave(dst, point), nil
}

// interleave appends the highest bit of each coordinate, then the next, and so on.
func interleave(dst []byte, point []uint16) []byte {
	var bits, n uint8
	for bit := rankBits - 1; bit >= 0; bit-- {
		for _, x := range point {
			if bits, n = bits<<1|uint8(x>>bit&1), n+1; n%8 == 0 {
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
			if lower := bit - 1; x&bit != 0 {
				point[0] ^= lower
			} else {
				differ := (point[0] ^ x) & lower
				point[0] ^= differ
				point[i] ^= differ
			}
		}
	}
	for i := 1; i < len(point); i++ {
		point[i] ^= point[i-1]
	}
	var flip uint16
	for bit := top; bit > 1; bit >>= 1 {
		if point[len(point)-1]&bit != 0 {
			flip ^= bit - 1
		}
	}
	for i := range point {
		point[i] ^= flip
	}
}
