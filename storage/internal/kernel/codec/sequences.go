package codec

import (
	"math/bits"
	"slices"
)

// A sequence is some literals and a match. Their lengths and its offset each have
// a code, and the bits that the codes leave open are in extra.
type sequence struct {
	extra                  uint64
	width                  uint8 // of extra
	literal, offset, match uint8
}

// sequences are those of one block.
type sequences struct {
	list                   [maxBlockBytes / minMatch]sequence
	n                      int
	literal, offset, match codeTable
}

// A lengthCode stands for the lengths that differ only in their width lowest bits.
type lengthCode struct{ code, width uint8 }

// A lengthCodes has the codes of short lengths, and then those of longer ones by their logarithm.
type lengthCodes [256]lengthCode

const shortLengths = 128

var (
	literalCodes = newLengthCodes(16, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
	matchCodes   = newLengthCodes(32, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
)

// newLengthCodes takes how many codes stand for one length each, and the widths of the rest.
func newLengthCodes(exact int, widths ...uint8) (codes lengthCodes) {
	length := uint32(0)
	for code, width := range append(make([]uint8, exact), widths...) {
		for range 1 << width {
			*codes.of(length) = lengthCode{uint8(code), width}
			length++
			if length > shortLengths {
				length += 1<<width - 1
				break
			}
		}
	}
	return codes
}

func (c *lengthCodes) of(length uint32) *lengthCode {
	if length >= shortLengths {
		length = shortLengths + uint32(bits.Len32(length))
	}
	return &c[uint8(length)]
}

func (s *sequences) reset() {
	s.n, s.literal.counts, s.offset.counts, s.match.counts = 0, [maxCodes]int32{}, [maxCodes]int32{}, [maxCodes]int32{}
}

// add takes the values as the format has them: an offset is 1 to repeat the last,
// or else 3 more than it is, and a match's length is 3 less.
func (s *sequences) add(literals, offset, match uint32) {
	l := *literalCodes.of(literals)
	m := *matchCodes.of(match)
	o := uint8(bits.Len32(offset|1) - 1)
	extra := lowBits(offset, o)<<(m.width&63) | lowBits(match, m.width)
	q := &s.list[s.n]
	q.extra = extra<<(l.width&63) | lowBits(literals, l.width)
	q.width = l.width + m.width + o
	q.literal = l.code
	q.offset = o
	q.match = m.code
	s.n++
	s.literal.counts[l.code%maxCodes]++
	s.offset.counts[o%maxCodes]++
	s.match.counts[m.code%maxCodes]++
}

func lowBits(v uint32, width uint8) uint64 { return uint64(v) & (1<<(width&63) - 1) }

// appendTo appends the tables and the bits of the sequences, of which there must be one.
func (s *sequences) appendTo(dst []byte) []byte {
	const tableBytes, sequenceBytes = 512, 11
	modes := s.literal.build(s.n, 9)<<6 | s.offset.build(s.n, 8)<<4 | s.match.build(s.n, 9)<<2
	dst = slices.Grow(append(dst, modes), tableBytes+s.n*sequenceBytes)
	out := dst[:cap(dst)]
	w := bitWriter{at: len(dst)}
	w = s.match.describe(s.offset.describe(s.literal.describe(w, out), out), out)

	// The decoder reads backwards.
	q := &s.list[s.n-1]
	literal := s.literal.start(q.literal)
	offset := s.offset.start(q.offset)
	match := s.match.start(q.match)
	w = w.put(q.extra, q.width).flush(out)
	for i := s.n - 2; i >= 0; i-- {
		q = &s.list[i]
		var o, m, l uint8
		offset0 := offset
		match0 := match
		literal0 := literal
		offset, o = s.offset.step(offset, q.offset)
		match, m = s.match.step(match, q.match)
		literal, l = s.literal.step(literal, q.literal)
		w = w.put(lowBits(offset0, o), o).put(lowBits(match0, m), m).put(lowBits(literal0, l), l)
		if w.n+q.width > 63 {
			w = w.flush(out)
		}
		w = w.put(q.extra, q.width).flush(out)
	}
	w = w.put(lowBits(match, s.match.log), s.match.log).put(lowBits(offset, s.offset.log), s.offset.log)
	w = w.put(lowBits(literal, s.literal.log), s.literal.log).put(1, 1)
	return out[:w.align(out).at]
}

// A bitWriter holds up to 63 bits that are yet to go to a position. It is passed
// by value, which keeps it in registers.
type bitWriter struct {
	bits uint64
	n    uint8
	at   int
}

func (w bitWriter) put(v uint64, width uint8) bitWriter {
	return bitWriter{w.bits | v<<(w.n&63), w.n + width, w.at}
}

func (w bitWriter) flush(out []byte) bitWriter {
	le.PutUint64(out[w.at:], w.bits)
	return bitWriter{w.bits >> (w.n & 56), w.n & 7, w.at + int(w.n>>3)}
}

func (w bitWriter) align(out []byte) bitWriter { return w.flush(out).put(0, -w.n&7).flush(out) }
