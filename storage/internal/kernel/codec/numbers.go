package codec

import (
	"math/bits"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// Most 8-byte numbers in a column share their high bytes with the one before. A general zstd encoder has to find
// that out by a search, at every value. This file writes a frame that says so directly: each value is one sequence,
// with its low bytes as literals and its high bytes as a match in an earlier value. Sequences that are all alike
// take no bits, so the frame is smaller too.

const (
	// sampleBytes of a page go through the general encoder, to see which of the two does better.
	sampleBytes = 8 << 10
	// blockCost is about the bytes that it takes to start a new block, as each value with other high bytes does.
	blockCost = 20
	// minRun is the fewest values whose block of sequences is smaller than they are.
	minRun = 8
	// maxLow is the most literals that a value can have and still leave enough for a match.
	maxLow = 8 - matchBias
	// farLag is how many values back a match lies if the high bytes seldom change. A decoder that copies from the
	// value just before is slower, because it has to wait for its own last write.
	farLag = 16
)

// EncodeNumbers is c.Encode for a page that ends with n little-endian 8-byte numbers.
func EncodeNumbers(c Compressor, dst, page []byte, n int) ([]byte, error) {
	levels := page[:len(page)-8*n]
	values := page[len(page)-8*n:]

	// A high level of compression searches further than a sample can show.
	z, isZstd := c.(*zstdCompressor)
	if !isZstd || z.level > zstd.SpeedDefault {
		return c.Encode(dst, page)
	}
	if len(values) < 2*sampleBytes || len(page) > maxFrameBytes {
		return c.Encode(dst, page)
	}
	s := shapeOf(values)
	if s.low == 0 {
		return c.Encode(dst, page)
	}

	// Estimate the general encoder's result from the middle of the page.
	sample := values[n/2*8:][:sampleBytes]
	dst, err := c.Encode(dst, sample)
	if err != nil {
		return nil, err
	}
	general := len(dst) * n / (sampleBytes / 8)
	if general <= n*s.low/2 {
		// Whole values repeat, which only a search can make use of.
		return c.Encode(dst, page)
	}

	dst = appendNumbers(dst[:0], levels, values, s)
	if len(dst) > general+general/32+len(levels) {
		return c.Encode(dst, page)
	}
	return dst, nil
}

// A shape describes the sequence that every value of a page becomes.
type shape struct {
	low int // how many bytes of a value are literals
	lag int // how many values back its other bytes are copied from
}

// shapeOf returns the shape that suits the values best, or the zero shape if they have too little in common.
func shapeOf(values []byte) shape {
	// The step is prime, so that the sample does not fall in with the period at which a counter carries.
	const step = 7

	// differ[n] counts the pairs of neighbours that need n low bytes to tell them apart.
	var differ [9]int
	pairs := 0
	for at := 0; at+16 <= len(values); at += 8 * step {
		changed := le.Uint64(values[at:]) ^ le.Uint64(values[at+8:])
		differ[(bits.Len64(changed)+7)/8]++
		pairs++
	}

	var best shape
	leastCost := pairs * (maxLow + 1)
	breaks := pairs - differ[0] // the pairs that differ above their low bytes
	for low := 1; low <= maxLow; low++ {
		breaks -= differ[low]
		cost := pairs*low + breaks*blockCost
		if cost >= leastCost {
			continue
		}
		leastCost = cost
		best = shape{low: low, lag: 1}
		if breaks == 0 {
			best.lag = farLag
		}
	}
	return best
}

// appendNumbers appends the frame of a page that consists of levels and then values.
func appendNumbers(dst, levels, values []byte, s shape) []byte {
	f := startFrame(dst, len(levels)+len(values))
	for part := range slices.Chunk(levels, maxBlockBytes) {
		f.literalBlock(part)
	}
	f.literalBlock(values[:8*s.lag]) // These have no earlier value to match.

	// The first block of sequences spells the offset out, at a cost for each value, so it is kept short.
	offsetKnown := false
	for at := 8 * s.lag; at < len(values); {
		limit := maxBlockBytes/8 - 1
		if !offsetKnown {
			limit = minRun
		}
		candidates := values[at:min(at+8*limit, len(values))]
		run := f.gatherLowBytes(candidates, values[at-8*s.lag:], s.low)

		// The value that ended the run closes the block, as 8 literals.
		end := min(at+8*run+8, len(values))
		if run < minRun {
			f.literalBlock(values[at:end])
		} else {
			closing := copy(f.literals[run*s.low:], values[at+8*run:end])
			f.sequenceBlock(f.literals[:run*s.low+closing], run, s, offsetKnown)
			offsetKnown = true
		}
		at = end
	}
	return f.finish()
}

// gatherLowBytes collects the low bytes of values in f.literals, for as long as their high bytes equal those of
// the earlier values. It returns how many values that were.
func (f *framer) gatherLowBytes(values, earlier []byte, low int) int {
	shift := uint(8*low) & 63
	n := 0
	for ; len(values) >= 8; values, earlier = values[8:], earlier[8:] {
		v := le.Uint64(values)
		if (v^le.Uint64(earlier))>>shift != 0 {
			break
		}
		le.PutUint64(f.literals[n*low:], v) // The next value overwrites the high bytes.
		n++
	}
	return n
}

// sequenceBlock writes a block of n sequences of one shape. offsetKnown says that an earlier block has given the
// decoder their offset. Otherwise n must be minRun.
func (f *framer) sequenceBlock(literals []byte, n int, s shape, offsetKnown bool) {
	const (
		// Each of the three tables has one code, which follows: literal length, offset, match length.
		oneCodeEach = oneCodeMode<<6 | oneCodeMode<<4 | oneCodeMode<<2
		// repeatCode is the code of repeatOffset.
		repeatCode = 0
	)
	// Lengths this short are their own codes.
	literalCode := byte(s.low)
	matchCode := byte(8 - s.low - matchBias)

	f.startSequences(literals, n)
	if offsetKnown {
		f.out = append(f.out, oneCodeEach, literalCode, repeatCode, matchCode, endMark)
		f.endBlock(compressedType)
		return
	}

	// An offset's code is the number of bits below its top one, and every sequence has to give those bits.
	offset := uint64(8*s.lag + offsetBias)
	offsetCode := bits.Len64(offset) - 1
	stream := uint64(endMark)
	for range minRun {
		stream = stream<<offsetCode | offset&^(1<<offsetCode)
	}
	f.out = append(f.out, oneCodeEach, literalCode, byte(offsetCode), matchCode)
	// Eight sequences take offsetCode bytes, and the end mark one more.
	f.out = append(f.out, le.AppendUint64(nil, stream)[:offsetCode+1]...)
	f.endBlock(compressedType)
}
