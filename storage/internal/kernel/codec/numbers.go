package codec

import (
	"math/bits"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// Most 8-byte numbers share their high bytes with the one before. A zstd encoder
// finds that out by a search, at every value. This file writes the frame
// that says so directly: each value is one sequence, of its low bytes as literals
// and a match in an earlier value. Sequences that are all alike take no bits, so
// the frame is smaller too.

const (
	// sampleBytes of a page go through the general encoder, to see which does better.
	sampleBytes = 8 << 10
	// blockCost is about what it takes to end a block at a value that differs more.
	blockCost = 20
	// minRun values make a block that is smaller than they are.
	minRun = 8
	// maxLow leaves the three bytes of the shortest match.
	maxLow = 5
	// farLag is how many values back a match lies, where the high bytes seldom change.
	// A decoder that copies from the value just before has to wait for its own last write.
	farLag = 16
)

// EncodeNumbers is c.Encode for a page that ends with n little-endian 8-byte numbers.
func EncodeNumbers(c Compressor, dst, page []byte, n int) ([]byte, error) {
	levels := page[:len(page)-8*n]
	values := page[len(page)-8*n:]
	// A high level searches further than a sample can show.
	if z, ok := c.(*zstdCompressor); !ok || z.level > zstd.SpeedDefault || len(values) < 2*sampleBytes || len(page) > maxFrameBytes {
		return c.Encode(dst, page)
	}
	s := shapeOf(values)
	if s.low == 0 {
		return c.Encode(dst, page)
	}
	dst, err := c.Encode(dst, values[n/2*8:][:sampleBytes])
	if err != nil {
		return nil, err
	}
	general := len(dst) * (len(values) / 8) / (sampleBytes / 8)
	// Runs and repeats are worth a search.
	if general > n*s.low/2 {
		dst = appendNumbers(dst[:0], levels, values, s)
		if len(dst) <= general+general/32+len(levels) {
			return dst, nil
		}
	}
	return c.Encode(dst, page)
}

// A shape is that of every sequence.
type shape struct {
	low int // the bytes of a value that are literals
	lag int // the others come from so many values back
}

// shapeOf returns the shape that suits the values, which has no literals if they have too little in common.
func shapeOf(values []byte) (best shape) {
	// A prime step keeps clear of the period at which a counter carries.
	const step = 7
	var differ [9]int // by the number of bytes in which neighbours do
	pairs := 0
	for at := 0; at+16 <= len(values); at += 8 * step {
		differ[(bits.Len64(le.Uint64(values[at:])^le.Uint64(values[at+8:]))+7)/8]++
		pairs++
	}
	least := pairs * (maxLow + 1)
	breaks := pairs - differ[0]
	for low := 1; low <= maxLow; low++ {
		breaks -= differ[low]
		if cost := pairs*low + breaks*blockCost; cost < least {
			best = shape{low: low, lag: 1}
			least = cost
			if breaks == 0 {
				best.lag = farLag
			}
		}
	}
	return best
}

func appendNumbers(dst, levels, values []byte, s shape) []byte {
	f := startFrame(dst, len(levels)+len(values))
	for part := range slices.Chunk(levels, maxBlockBytes) {
		f.literalBlock(part)
	}
	f.literalBlock(values[:8*s.lag])
	// The first sequences spell their offset out, and later ones repeat it.
	primed := false
	for at := 8 * s.lag; at < len(values); {
		limit := maxBlockBytes/8 - 1
		if !primed {
			limit = minRun
		}
		run := f.gather(values[at:min(at+8*limit, len(values))], values[at-8*s.lag:], s.low)
		// The value that ended the run follows it whole.
		end := min(at+8*run+8, len(values))
		if run < minRun {
			f.literalBlock(values[at:end])
		} else {
			whole := copy(f.literals[run*s.low:], values[at+8*run:end])
			f.sequenceBlock(f.literals[:run*s.low+whole], run, s, primed)
			primed = true
		}
		at = end
	}
	return f.finish()
}

// gather collects the low bytes of values, for as long as their other bytes are
// those of the earlier ones. It returns how many that were.
func (f *framer) gather(values, earlier []byte, low int) (n int) {
	shift := uint(8*low) & 63
	for ; len(values) >= 8; values, earlier = values[8:], earlier[8:] {
		v := le.Uint64(values)
		if (v^le.Uint64(earlier))>>shift != 0 {
			break
		}
		le.PutUint64(f.literals[n*low:], v)
		n++
	}
	return n
}

// sequenceBlock writes n sequences. Unless primed, they are minRun.
func (f *framer) sequenceBlock(literals []byte, n int, s shape, primed bool) {
	const oneSymbolEach = 0x54
	f.startSequences(literals, n)
	// The codes are those of the literals' length, the offset and the match's length.
	f.out = append(f.out, oneSymbolEach, byte(s.low))
	if primed {
		f.out = append(f.out, 0, byte(maxLow-s.low), 1)
	} else {
		// An offset is written plus 3. Its code is the number of bits below its top one,
		// and each sequence has those bits. A one ends the stream.
		offset := uint64(8*s.lag + 3)
		code := bits.Len64(offset) - 1
		stream := uint64(1)
		for range minRun {
			stream = stream<<code | offset&^(1<<code)
		}
		f.out = append(f.out, byte(code), byte(maxLow-s.low))
		f.out = append(f.out, le.AppendUint64(nil, stream)[:code+1]...)
	}
	f.endBlock(compressedType)
}
