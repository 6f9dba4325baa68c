package sorting

import (
	"math"
	"slices"
	"sync"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// An ordinary sort helps only the queries that filter by its first field. A space-filling curve treats each field as
// an axis and each row as a point, and visits the points so that near ones mostly stay together. Then every file has
// a narrow range in all the fields. A row's place in z-order is the bits of its coordinates, interleaved. A Hilbert
// curve costs more to compute, but has none of z-order's long jumps.

const (
	// rankBits is the resolution of a curve along each axis.
	rankBits = 16
	// A sample has between minSample and maxSample rows, as memory allows.
	minSample = 256
	maxSample = 16 << 10
	// sampleBytes is how much of each value's key a sample keeps.
	sampleBytes = 1 << 10
	// wordAxes is the most axes for which a byte of each coordinate fits in a 64-bit word.
	wordAxes = 8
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

// NewSample returns an empty sample, which will be shown so many rows and may take about memory bytes.
func NewSample(terms Terms, rows, memory int64) *Sample {
	size := min(max(memory/int64(len(terms)*sampleBytes), minSample), maxSample)
	return &Sample{
		terms:     terms,
		threshold: math.MaxUint64 / uint64(rows/size+1),
		keys:      make([][][]byte, len(terms)),
	}
}

// Add shows rows to the sample, which takes some of them.
func (s *Sample) Add(columns []column.Vector, origins []uint64) error {
	var key []byte
	for row, origin := range origins {
		if scatter(origin) > s.threshold {
			continue
		}
		for i := range s.terms {
			var err error
			key, err = s.terms[i].appendKey(key[:0], columns, row)
			if err != nil {
				return err
			}
			s.mu.Lock()
			s.keys[i] = append(s.keys[i], slices.Clone(key[:min(len(key), sampleBytes)]))
			s.mu.Unlock()
		}
	}
	return nil
}

// scatter hashes an origin, so that the sample does not fall in step with a period of the data.
func scatter(n uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15 // 2^64 divided by the golden ratio
	n *= golden
	return (n ^ n>>32) * golden
}

// Curve returns the Keyer of a Hilbert curve, or else of a z-order. terms must have the sample's fields, but may be
// bound to another layout.
func (s *Sample) Curve(terms Terms, hilbert bool) Keyer {
	c := &curve{terms: terms, hilbert: hilbert, spread: newSpread(len(terms))}
	for _, keys := range s.keys {
		c.axes = append(c.axes, newAxis(keys))
	}
	return c
}

// A curve is the Keyer whose keys are places on a space-filling curve.
type curve struct {
	terms   Terms
	axes    []axis
	hilbert bool
	spread  *spread // nil if there are more than wordAxes
}

// AppendKey implements Keyer.
func (c *curve) AppendKey(dst []byte, columns []column.Vector, row int) ([]byte, error) {
	// Each term's key goes after the end of dst, only for as long as it takes to rank it.
	point := make([]uint16, 0, wordAxes)
	end := len(dst)
	for i := range c.terms {
		var err error
		dst, err = c.terms[i].appendKey(dst, columns, row)
		if err != nil {
			return nil, err
		}
		point = append(point, c.axes[i].rank(dst[end:]))
		dst = dst[:end]
	}

	if c.hilbert {
		hilbertTransform(point)
	}
	if c.spread == nil {
		return interleave(dst, point), nil
	}
	return c.spread.interleave(dst, point), nil
}

// A spread is a table for interleaving. It has the bits of each byte moved as far apart as a curve has axes, from
// the top of a word down.
type spread [256]uint64

// newSpread returns nil for more than wordAxes.
func newSpread(axes int) *spread {
	if axes > wordAxes {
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

// interleave gives the same result as the function of that name, but takes a byte of each coordinate at a time.
func (s *spread) interleave(dst []byte, point []uint16) []byte {
	var hi, lo uint64
	for i, x := range point {
		hi |= s[x>>8] >> (i & 7)
		lo |= s[x&0xff] >> (i & 7)
	}
	// Each word has one byte for each axis, at its top.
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

// hilbertTransform moves a point so that its place in z-order is its former place on the Hilbert curve. The method
// is John Skilling's.
func hilbertTransform(point []uint16) {
	const top = uint16(1) << (rankBits - 1)

	// Undo the curve's rotations and reflections, from the coarsest to the finest.
	for bit := top; bit > 1; bit >>= 1 {
		for i, x := range point {
			// If x has the bit, invert the lower bits of the first coordinate. Otherwise swap them with those of x.
			// A mask chooses between the two, because a branch could not be predicted.
			lower := bit - 1
			has := uint16(-int32(x&bit) >> 31) // all ones if x has the bit
			differ := (point[0] ^ x) & lower &^ has
			point[0] ^= differ | lower&has
			point[i] ^= differ
		}
	}

	// The interleaved bits are now a Gray code. Turn that into the number that it stands for.
	for i := 1; i < len(point); i++ {
		point[i] ^= point[i-1]
	}
	var flip uint16
	for bit := top; bit > 1; bit >>= 1 {
		has := uint16(-int32(point[len(point)-1]&bit) >> 31)
		flip ^= (bit - 1) & has
	}
	for i := range point {
		point[i] ^= flip
	}
}
