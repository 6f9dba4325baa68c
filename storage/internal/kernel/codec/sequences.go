package codec

import (
	"math/bits"
	"slices"
)

const (
	// matchBias is the shortest match that zstd has, and is subtracted from a match's length.
	matchBias = 3
	// offsetBias is added to an offset, because the values up to it stand for recent offsets.
	offsetBias = 3
	// repeatOffset stands for the offset of the sequence before.
	repeatOffset = 1
	// endMark is the bit that ends a block's sequences. A decoder reads backwards from there.
	endMark = 1
)

// A sequence is some literals followed by a match. zstd writes each of its three numbers as a code, which stands
// for a range, and extra bits that give the place in that range.
type sequence struct {
	extra      uint64 // the extra bits of all three numbers
	extraWidth uint8
	literal    uint8 // the code of the number of literals
	offset     uint8 // the code of the match's offset
	match      uint8 // the code of the match's length
}

// sequences collects the sequences of one block, and counts their codes.
type sequences struct {
	list [maxBlockBytes / minMatch]sequence
	n    int

	literal, offset, match codeTable
}

// A lengthCode stands for the lengths that differ only in their lowest width bits.
type lengthCode struct {
	code  uint8
	width uint8
}

// lengthCodes has an entry for each length below shortLengths, and then one for each longer power of two.
type lengthCodes [256]lengthCode

const shortLengths = 128

// These are the tables of RFC 8878, section 3.1.1.3.2.1.1.
var (
	literalCodes = newLengthCodes(16, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
	matchCodes   = newLengthCodes(32, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
)

// newLengthCodes takes the number of codes that stand for one length each, and the widths of the later codes.
func newLengthCodes(exact int, widths ...uint8) lengthCodes {
	var codes lengthCodes
	length := uint32(0)
	for code, width := range append(make([]uint8, exact), widths...) {
		for range 1 << width {
			*codes.of(length) = lengthCode{code: uint8(code), width: width}
			length++
			if length > shortLengths {
				// One entry serves all the lengths of this code.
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
	s.n = 0
	clear(s.literal.counts[:])
	clear(s.offset.counts[:])
	clear(s.match.counts[:])
}

// add appends a sequence. The caller has applied offsetBias and matchBias.
func (s *sequences) add(literals, offset, match uint32) {
	l := *literalCodes.of(literals)
	m := *matchCodes.of(match)
	o := uint8(bits.Len32(offset|1) - 1) // An offset's code is also the number of its extra bits.
	extra := lowBits(offset, o)<<(m.width&63) | lowBits(match, m.width)

	q := &s.list[s.n]
	q.extra = extra<<(l.width&63) | lowBits(literals, l.width)
	q.extraWidth = l.width + m.width + o
	q.literal = l.code
	q.offset = o
	q.match = m.code
	s.n++

	s.literal.counts[l.code%maxCodes]++
	s.offset.counts[o%maxCodes]++
	s.match.counts[m.code%maxCodes]++
}

func lowBits(v uint32, width uint8) uint64 { return uint64(v) & (1<<(width&63) - 1) }

// appendTo appends the three code tables, and then the bits of the sequences. There must be at least one sequence.
func (s *sequences) appendTo(dst []byte) []byte {
	const (
		// The format allows tables of up to these powers of two.
		maxLengthLog = 9
		maxOffsetLog = 8
		// The tables, and each sequence, take no more than this.
		tableBytes    = 512
		sequenceBytes = 11
	)
	modes := s.literal.build(s.n, maxLengthLog) << 6
	modes |= s.offset.build(s.n, maxOffsetLog) << 4
	modes |= s.match.build(s.n, maxLengthLog) << 2
	dst = append(dst, modes)
	dst = slices.Grow(dst, tableBytes+s.n*sequenceBytes)

	out := dst[:cap(dst)]
	w := bitWriter{at: len(dst)}
	w = s.literal.describe(w, out)
	w = s.offset.describe(w, out)
	w = s.match.describe(w, out)

	// The decoder reads backwards, so the last sequence is written first.
	q := &s.list[s.n-1]
	literal := s.literal.start(q.literal)
	offset := s.offset.start(q.offset)
	match := s.match.start(q.match)
	w = w.put(q.extra, q.extraWidth).flush(out)
	for i := s.n - 2; i >= 0; i-- {
		q = &s.list[i]
		nextOffset, offsetWidth := s.offset.step(offset, q.offset)
		nextMatch, matchWidth := s.match.step(match, q.match)
		nextLiteral, literalWidth := s.literal.step(literal, q.literal)

		w = w.put(lowBits(offset, offsetWidth), offsetWidth)
		w = w.put(lowBits(match, matchWidth), matchWidth)
		w = w.put(lowBits(literal, literalWidth), literalWidth)
		if w.n+q.extraWidth > maxPendingBits {
			w = w.flush(out)
		}
		w = w.put(q.extra, q.extraWidth).flush(out)

		offset = nextOffset
		match = nextMatch
		literal = nextLiteral
	}

	// The states in which the encoder ends are those in which the decoder starts.
	w = w.put(lowBits(match, s.match.log), s.match.log)
	w = w.put(lowBits(offset, s.offset.log), s.offset.log)
	w = w.put(lowBits(literal, s.literal.log), s.literal.log)
	w = w.put(endMark, 1)
	return out[:w.align(out).at]
}

const maxPendingBits = 63

// A bitWriter collects up to maxPendingBits on their way to a buffer. It is passed by value, which keeps it in
// registers.
type bitWriter struct {
	bits uint64
	n    uint8 // how many bits are pending
	at   int   // where in the buffer they will go
}

// put adds a value, which must fit in width bits.
func (w bitWriter) put(v uint64, width uint8) bitWriter {
	return bitWriter{bits: w.bits | v<<(w.n&63), n: w.n + width, at: w.at}
}

// flush writes the whole bytes that are pending. It always stores 8, so out needs that much room.
func (w bitWriter) flush(out []byte) bitWriter {
	le.PutUint64(out[w.at:], w.bits)
	return bitWriter{bits: w.bits >> (w.n & 56), n: w.n & 7, at: w.at + int(w.n>>3)}
}

// align writes all pending bits, with zeros up to the end of a byte.
func (w bitWriter) align(out []byte) bitWriter {
	return w.flush(out).put(0, -w.n&7).flush(out)
}
