package codec

import (
	"math/bits"
	"slices"
)

// zstd writes the codes of its sequences with finite state entropy (FSE, RFC 8878 section 4.1). A table shares a
// power of two of states among the codes, in proportion to how often each occurs. The decoder's state tells it a
// code, and how many bits to read to reach the next state. A code with many states needs few bits.

const (
	maxCodes  = 64
	maxStates = 512
)

// The modes in which a block can give a table.
const (
	oneCodeMode   = 1 // All sequences have the same code, and it takes no bits.
	describedMode = 2 // The block lists each code's number of states.
)

// A codeTable is the FSE encoder for one of the three codes of a sequence. Its states are the numbers from 1<<log
// up to twice that.
type codeTable struct {
	// counts says how often each code occurs in the block, until build turns that into its number of states.
	counts [maxCodes]int32
	log    uint8
	codes  [maxCodes]transition
	states [maxStates]uint16 // grouped by code
}

// A transition holds two addends with which step finds a state of one code without a branch.
type transition struct {
	// Added to a state, width gives in its top 16 bits how many low bits of that state must be written.
	width int32
	// Added to the state's other bits, index gives the place of the next state in codeTable.states.
	index int32
}

// build makes the table for the n codes that have been counted, and returns its mode.
func (t *codeTable) build(n, maxLog int) byte {
	const minLog = 6 // enough for every code to have a state
	mode := byte(describedMode)
	t.log = uint8(min(max(bits.Len(uint(n))-2, minLog), maxLog))
	if slices.Contains(t.counts[:], int32(n)) {
		mode = oneCodeMode
		t.log = 0
	}
	size := int32(1) << t.log
	t.scale(int32(n), size)

	// Deal the states out to the codes, by the stride that the format prescribes.
	var (
		owners [maxStates]uint8 // the code of each state
		next   [maxCodes]int32  // where each code's next state goes in t.states
		at     int32
		first  int32
	)
	stride := size>>1 + size>>3 + 3
	for code, count := range t.counts {
		for range count {
			owners[at] = uint8(code)
			at = (at + stride) & (size - 1)
		}
		if count > 0 {
			// States below count<<width write one bit fewer than width.
			width := int32(t.log) - int32(bits.Len32(uint32(count-1)|1)-1)
			t.codes[code] = transition{width: width<<16 - count<<width, index: first - count}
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

// scale changes counts whose sum is n so that their sum is size. A code that occurs keeps at least one state.
func (t *codeTable) scale(n, size int32) {
	left := size
	for code, count := range t.counts {
		if count > 0 {
			t.counts[code] = max((count*size+n/2)/n, 1)
			left -= t.counts[code]
		}
	}

	// The commonest codes make up for the rounding, but lose no more than an eighth at a time.
	for left != 0 {
		commonest := slices.Index(t.counts[:], slices.Max(t.counts[:]))
		change := max(left, -max(t.counts[commonest]/8, 1))
		t.counts[commonest] += change
		left -= change
	}
}

// describe writes what a decoder needs to build the same table.
func (t *codeTable) describe(w bitWriter, out []byte) bitWriter {
	if t.log == 0 {
		onlyCode := slices.Index(t.counts[:], 1)
		return w.put(uint64(onlyCode), 8).flush(out)
	}

	const logBias = 5
	w = w.put(uint64(t.log-logBias), 4)
	left := int32(1)<<t.log + 1
	for code := 0; left > 1; code++ {
		// A count is written plus one, in as many bits as the states that are left could need. The values
		// that those bits have to spare make the lowest counts one bit shorter.
		count := t.counts[code]
		value := count + 1
		width := uint8(bits.Len32(uint32(left)))
		spare := int32(1)<<width - 1 - left
		if value >= 1<<(width-1) {
			value += spare
		} else if value < spare {
			width--
		}
		w = w.put(uint64(value), width).flush(out)
		left -= count
		if count > 0 {
			continue
		}

		// A zero is followed by the number of further zeros, in fields of two bits. A 3 says that more follow.
		zeros := slices.IndexFunc(t.counts[code+1:], func(c int32) bool { return c > 0 })
		code += zeros
		for ; zeros >= 0; zeros -= 3 {
			w = w.put(uint64(min(zeros, 3)), 2).flush(out)
		}
	}
	return w.align(out)
}

// start returns one of the states of a code.
func (t *codeTable) start(code uint8) uint32 {
	return uint32(t.states[t.codes[code].index+t.counts[code]])
}

// step returns the state of code from which a decoder gets to state, by reading the lowest width bits of state.
func (t *codeTable) step(state uint32, code uint8) (next uint32, width uint8) {
	c := &t.codes[code%maxCodes]
	width = uint8((int32(state) + c.width) >> 16)
	return uint32(t.states[uint32(int32(state>>(width&31))+c.index)%maxStates]), width
}
