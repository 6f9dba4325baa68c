package codec

import (
	"math/bits"
	"slices"
)

const maxCodes, maxStates = 64, 512

// A codeTable is the finite state entropy coder of one of a sequence's codes. Its
// states are the numbers from 1<<log to twice that.
type codeTable struct {
	// counts are of the codes in the block, until build makes them their numbers of states.
	counts [maxCodes]int32
	log    uint8
	codes  [maxCodes]struct{ width, base int32 }
	states [maxStates]uint16 // by code
}

// build makes the table for n codes, and returns its mode.
func (t *codeTable) build(n, maxLog int) (mode byte) {
	const oneCode, described = 1, 2
	// 64 states are enough for every code to have one.
	mode = described
	t.log = uint8(min(max(bits.Len(uint(n))-2, 6), maxLog))
	if slices.Contains(t.counts[:], int32(n)) {
		mode = oneCode
		t.log = 0
	}
	size := int32(1) << t.log
	t.scale(int32(n), size)

	var (
		owners    [maxStates]uint8
		next      [maxCodes]int32
		at, first int32
	)
	for code, count := range t.counts {
		for range count {
			owners[at] = uint8(code)
			at = (at + size>>1 + size>>3 + 3) & (size - 1)
		}
		if count > 0 {
			width := int32(t.log) - int32(bits.Len32(uint32(count-1)|1)-1)
			t.codes[code].width = width<<16 - count<<width
			t.codes[code].base = first - count
			next[code] = first
			first += count
		}
	}
	for state, code := range owners[:size] {
		t.states[next[code]] = uint16(size) + uint16(state)
		next[code]++
	}
	return mode
}

// scale makes counts that sum to n sum to size, and none of them zero that was not.
func (t *codeTable) scale(n, size int32) {
	left := size
	for code, count := range t.counts {
		if count > 0 {
			t.counts[code] = max((count*size+n/2)/n, 1)
			left -= t.counts[code]
		}
	}
	for left != 0 {
		most := &t.counts[slices.Index(t.counts[:], slices.Max(t.counts[:]))]
		change := max(left, -max(*most/8, 1))
		*most = *most + change
		left = left - change
	}
}

// describe writes what a decoder needs to build the table.
func (t *codeTable) describe(w bitWriter, out []byte) bitWriter {
	if t.log == 0 {
		return w.put(uint64(slices.Index(t.counts[:], 1)), 8).flush(out)
	}
	w = w.put(uint64(t.log-5), 4)
	for code, left := 0, int32(1)<<t.log+1; left > 1; code++ {
		count := t.counts[code]
		width := uint8(bits.Len32(uint32(left)))
		// The values that width bits have to spare make the lowest ones a bit shorter.
		value := count + 1
		spare := int32(1)<<width - 1 - left
		if value >= 1<<(width-1) {
			value += spare
		} else if value < spare {
			width--
		}
		w = w.put(uint64(value), width).flush(out)
		left = left - count
		if count > 0 {
			continue
		}
		zeros := slices.IndexFunc(t.counts[code+1:], func(c int32) bool { return c > 0 })
		for code += zeros; zeros >= 0; zeros -= 3 {
			w = w.put(uint64(min(zeros, 3)), 2).flush(out)
		}
	}
	return w.align(out)
}

// start returns a state of a code.
func (t *codeTable) start(code uint8) uint32 {
	return uint32(t.states[t.codes[code].base+t.counts[code]])
}

// step returns the state of a code from which the width lowest bits of another lead to it.
func (t *codeTable) step(state uint32, code uint8) (next uint32, width uint8) {
	c := &t.codes[code%maxCodes]
	width = uint8((int32(state) + c.width) >> 16)
	return uint32(t.states[uint32(int32(state>>(width&31))+c.base)%maxStates]), width
}
