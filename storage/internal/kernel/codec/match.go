package codec

import (
	"math/bits"
)

// This file finds the matches for zstd's default level, on which a rewrite spends half of its time. It searches as
// that level does: two hash tables remember where the 8 bytes and the 5 bytes at a position were last seen. A page
// is in memory whole, so there is no history buffer, and the tables hold bare positions, which keeps them in the
// processor's cache.

const (
	// longBits and shortBits are the widths of the two hashes.
	longBits  = 16
	shortBits = 14
	// hashFactor is 2^64 divided by the golden ratio. It mixes all bits of a word into the top ones.
	hashFactor = 0x9e3779b97f4a7c15
	// minMatch is the shortest match that the search takes.
	minMatch = 4
	// margin ends the search before a load could pass the end of a block.
	margin = 24
	// The search steps one byte further for every 1<<skipShift bytes without a match, so that it gets through data
	// that does not compress quickly.
	skipShift = 6
)

// A matcher holds the last position in the page of each hash.
type matcher struct {
	long  [1 << longBits]uint32
	short [1 << shortBits]uint32
	// longMask confines a small page to a small part of long, so that there is less to clear.
	longMask  uint32
	sequences sequences
}

// longHash hashes all 8 bytes of v.
func longHash(v uint64) uint32 { return uint32(v * hashFactor >> (64 - longBits)) }

// shortHash hashes the first 5 bytes of v.
func shortHash(v uint64) uint32 { return uint32(v << 24 * hashFactor >> (64 - shortBits)) }

// load returns the 8 bytes at a position.
func load(b []byte, at int) uint64 { return le.Uint64(b[at : at+8 : at+8]) }

// appendMatched appends the frame of a page, which must not be empty.
func appendMatched(dst, page []byte) []byte {
	f := startFrame(dst, len(page))
	f.longMask = 1<<min(bits.Len(uint(len(page))), longBits) - 1
	clear(f.long[:f.longMask+1])
	clear(f.short[:])

	for from := 0; from < len(page); from += maxBlockBytes {
		end := min(from+maxBlockBytes, len(page))
		literals := f.search(page[:end], from)
		f.matchedBlock(page[from:end], literals)
	}
	return f.finish()
}

// matchedBlock writes a block as the sequences that the search found, or without them if they save too little.
func (f *framer) matchedBlock(block, literals []byte) {
	matched := len(block) - len(literals)
	if matched > len(block)/64 {
		f.startSequences(literals, f.sequences.n)
		f.out = f.sequences.appendTo(f.out)
		if len(f.out)-f.blockStart < len(block) {
			f.endBlock(compressedType)
			return
		}
		f.out = f.out[:f.blockStart]
	}
	f.literalBlock(block)
}

// search sets f.sequences to those of the block src[from:], and returns their literals. A match may lie anywhere
// earlier in src.
func (f *framer) search(src []byte, from int) []byte {
	f.sequences.reset()
	literals := 0 // how many are in f.literals
	done := from  // where the last match ended
	// A block does not repeat an offset of the one before, which may have been written without its sequences.
	lastOffset := 0

	limit := len(src) - margin
	for at := max(from, 1); at < limit; {
		// Find an earlier position, match, whose first minMatch bytes are the same as here.
		v := load(src, at)
		long, short := f.remember(v, at)
		next := v >> 8
		var match int
		switch {
		case lastOffset > 0 && uint32(load(src, at+1-lastOffset)) == uint32(next):
			// The last offset fits the next byte too, and is the cheapest to write.
			at++
			match = at - lastOffset
		case load(src, long) == v:
			match = long
		case uint32(load(src, short)) == uint32(v):
			// Take the short match, unless a long one begins at the next byte.
			match = short
			next = load(src, at+1)
			nextLong := int(f.long[uint16(longHash(next)&f.longMask)])
			if load(src, nextLong) == next {
				at++
				match = nextLong
			}
		default:
			at += 1 + (at-done)>>skipShift
			continue
		}

		// Extend the match in both directions.
		found := at
		end := at + minMatch + commonLength(src, match+minMatch, at+minMatch)
		for at > done && match > 0 && src[at-1] == src[match-1] {
			at--
			match--
		}

		// Keep the bytes before it as literals. Most are short, and a copy of fixed size needs no call.
		if at-done <= 16 {
			*(*[16]byte)(f.literals[literals:]) = [16]byte(src[done:])
		} else {
			copy(f.literals[literals:], src[done:at])
		}
		literals += at - done

		// In a sequence without literals, repeatOffset would mean an older offset than the last.
		offset := at - match + offsetBias
		if at-match == lastOffset && at > done {
			offset = repeatOffset
		}
		f.sequences.add(uint32(at-done), uint32(offset), uint32(end-at-matchBias))
		lastOffset = at - match
		at = end
		done = end

		// Of the positions that the match skipped, one near each end is worth remembering.
		if end < limit {
			f.remember(load(src, found+2), found+2)
			f.remember(load(src, end-1), end-1)
		}
	}
	literals += copy(f.literals[literals:], src[done:])
	return f.literals[:literals]
}

// remember notes that the bytes v are at a position, and returns where their two hashes were last seen.
func (m *matcher) remember(v uint64, at int) (long, short int) {
	l := &m.long[uint16(longHash(v)&m.longMask)]
	s := &m.short[shortHash(v)]
	long = int(*l)
	short = int(*s)
	*l = uint32(at)
	*s = uint32(at)
	return long, short
}

// commonLength counts the bytes at a position that repeat those at an earlier one. It compares 8 at a time, so it
// may miss the last few of src.
func commonLength(src []byte, earlier, at int) (n int) {
	for ; at+n+8 <= len(src); n += 8 {
		if differ := le.Uint64(src[earlier+n:]) ^ le.Uint64(src[at+n:]); differ != 0 {
			return n + bits.TrailingZeros64(differ)>>3
		}
	}
	return n
}
