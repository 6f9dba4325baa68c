package codec

import (
	"math/bits"
)

// This file and sequences.go are zstd's default level for pages, on which a
// rewrite spends half of its time. They search as that level does, by a long hash
// and a short one. A page is in memory whole, so they need no history buffer, and
// tables of bare positions that stay in the processor's cache.

const (
	longBits, shortBits = 16, 14
	minMatch            = 4
	// margin ends the search before a load could pass the end of a block.
	margin = 24
)

// A matcher holds the last position in the page of each hash.
type matcher struct {
	long  [1 << longBits]uint32
	short [1 << shortBits]uint32
	// longMask leaves a small page a small table to clear.
	longMask  uint32
	sequences sequences
}

func longHash(v uint64) uint32  { return uint32(v * 0x9e3779b97f4a7c15 >> (64 - longBits)) }
func shortHash(v uint64) uint32 { return uint32(v << 24 * 0x9e3779b97f4a7c15 >> (64 - shortBits)) }

func load(b []byte, at int) uint64 { return le.Uint64(b[at : at+8 : at+8]) }

// appendMatched appends the frame of a page, which must not be empty.
func appendMatched(dst, page []byte) []byte {
	f := startFrame(dst, len(page))
	f.longMask = 1<<min(bits.Len(uint(len(page))), longBits) - 1
	clear(f.long[:f.longMask+1])
	clear(f.short[:])
	for from := 0; from < len(page); from += maxBlockBytes {
		end := min(from+maxBlockBytes, len(page))
		f.matchedBlock(page[from:end], f.search(page[:end], from))
	}
	return f.finish()
}

// matchedBlock writes a block by its sequences, if they make it smaller.
func (f *framer) matchedBlock(block, literals []byte) {
	if len(block)-len(literals) > len(block)/64 {
		f.startSequences(literals, f.sequences.n)
		f.out = f.sequences.appendTo(f.out)
		if len(f.out)-f.last < len(block) {
			f.endBlock(compressedType)
			return
		}
		f.out = f.out[:f.last]
	}
	f.literalBlock(block)
}

// search finds the sequences of src[from:], and returns their literals.
func (f *framer) search(src []byte, from int) []byte {
	f.sequences.reset()
	// A block repeats only its own offsets, since the one before may have gone without its sequences.
	literals := 0
	done := from
	last := 0
	for at, limit := max(from, 1), len(src)-margin; at < limit; {
		v := load(src, at)
		l, s := f.remember(v, at)
		var match int
		switch next := v >> 8; {
		case last > 0 && uint32(load(src, at+1-last)) == uint32(next):
			at++
			match = at - last
		case load(src, l) == v:
			match = l
		case uint32(load(src, s)) == uint32(v):
			// A long match at the next byte is better.
			match = s
			next = load(src, at+1)
			if l := int(f.long[uint16(longHash(next)&f.longMask)]); load(src, l) == next {
				at++
				match = l
			}
		default:
			at += 1 + (at-done)>>6
			continue
		}
		found := at
		end := at + minMatch + common(src, match+minMatch, at+minMatch)
		for at > done && match > 0 && src[at-1] == src[match-1] {
			at = at - 1
			match = match - 1
		}
		if at-done <= 16 {
			*(*[16]byte)(f.literals[literals:]) = [16]byte(src[done:])
		} else {
			copy(f.literals[literals:], src[done:at])
		}
		literals += at - done
		offset := at - match + 3
		if at-match == last && at > done {
			offset = 1
		}
		f.sequences.add(uint32(at-done), uint32(offset), uint32(end-at-3))
		last = at - match
		at = end
		done = end
		if end < limit {
			f.remember(load(src, found+2), found+2)
			f.remember(load(src, end-1), end-1)
		}
	}
	return f.literals[:literals+copy(f.literals[literals:], src[done:])]
}

// remember notes that the bytes v are at a position, and returns the earlier
// positions of their hashes.
func (m *matcher) remember(v uint64, at int) (long, short int) {
	l := &m.long[uint16(longHash(v)&m.longMask)]
	s := &m.short[shortHash(v)]
	long = int(*l)
	short = int(*s)
	*l = uint32(at)
	*s = uint32(at)
	return long, short
}

// common counts the bytes at a position that repeat those at an earlier one. It
// may miss the last few of src.
func common(src []byte, earlier, at int) (n int) {
	for ; at+n+8 <= len(src); n += 8 {
		if x := le.Uint64(src[earlier+n:]) ^ le.Uint64(src[at+n:]); x != 0 {
			return n + bits.TrailingZeros64(x)>>3
		}
	}
	return n
}
