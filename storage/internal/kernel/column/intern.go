package column

import (
	"bytes"
	"math/bits"

	"github.com/parquet-go/parquet-go/bloom/xxhash"
)

// An interner builds a dictionary: it numbers distinct values in the order of their arrival. It is a hash table
// with linear probing, which is several times as fast here as a map.
type interner struct {
	values Values
	slots  []slot // a power of two of them
	spare  []slot // the memory of an earlier table, for grow to reuse
	shift  int    // turns a 64-bit hash into the index of a slot
}

// A slot is a place in an interner's table.
type slot struct {
	key    uint64 // the value itself if it has 4 or 8 bytes, or else its hash
	number int32  // the value's index plus one, or 0 in an empty slot
}

const (
	initialSlots = 16
	// hashFactor is 2^64 divided by the golden ratio. It mixes all bits of a key into the top ones.
	hashFactor = 0x9e3779b97f4a7c15
)

func (in *interner) reset(width int) {
	in.values.Reset(width)
	in.allocate(in.slots, initialSlots)
}

func (in *interner) allocate(reuse []slot, n int) {
	in.slots = resize(reuse, n)
	in.shift = 64 - bits.TrailingZeros(uint(n))
	clear(in.slots)
}

// home returns the slot at which the search for a key begins.
func (in *interner) home(key uint64) int { return int(key * hashFactor >> (in.shift & 63)) }

// index returns the number of a value, adding it if it is new.
func (in *interner) index(value []byte) int32 {
	var key uint64
	exact := true
	switch in.values.width {
	case 4:
		key = uint64(le.Uint32(value))
	case 8:
		key = le.Uint64(value)
	default:
		key = xxhash.Sum64(value)
		exact = false
	}

	for i := in.home(key); ; i = (i + 1) & (len(in.slots) - 1) {
		s := &in.slots[i]
		if s.number == 0 {
			return in.add(s, key, value)
		}
		if s.key == key && (exact || bytes.Equal(in.values.At(int(s.number-1)), value)) {
			return s.number - 1
		}
	}
}

// appendIndexes appends the numbers of the values [from, to) of v.
func (in *interner) appendIndexes(dst []int32, v *Values, from, to int) []int32 {
	for i := from; i < to; i++ {
		value := v.At(i)
		number := in.index(value)
		dst = append(dst, number)

		// Sorted keys come in runs, which need only one lookup.
		for ; v.width == 8 && i+1 < to && le.Uint64(v.data[8*(i+1):]) == le.Uint64(value); i++ {
			dst = append(dst, number)
		}
	}
	return dst
}

// add puts a new value in an empty slot, and returns its number. It keeps the table at most two fifths full.
func (in *interner) add(s *slot, key uint64, value []byte) int32 {
	in.values.Append(value)
	n := in.values.Len()
	*s = slot{key: key, number: int32(n)}
	if 5*n > 2*len(in.slots) {
		in.grow()
	}
	return int32(n - 1)
}

func (in *interner) grow() {
	old := in.slots
	in.allocate(in.spare, 2*len(old))
	in.spare = old

	for _, s := range old {
		if s.number == 0 {
			continue
		}
		i := in.home(s.key)
		for in.slots[i].number != 0 {
			i = (i + 1) & (len(in.slots) - 1)
		}
		in.slots[i] = s
	}
}

// translate sets dst to the interner's numbers for the indexes into d. It looks up each value of d only once, when
// it is first used, so the values that only deleted rows had are left behind.
func (in *interner) translate(dst []int32, d *Dictionary, indexes []int32) {
	for rest := indexes; d.unmapped > 0 && len(rest) > 0; {
		n := min(len(rest), learnBlock)
		in.learn(d, rest[:n])
		rest = rest[n:]
	}

	remap := d.remap
	dst = dst[:len(indexes)]
	for i, index := range indexes {
		dst[i] = remap[index] - 1
	}
}

// learnBlock is how many indexes learn takes at a time.
const learnBlock = 256

// learn fills in d.remap for those of the indexes that it lacks. The processor cannot predict which those are, so
// the first loop collects them without a branch: it stores every index, but moves on only after a new one.
func (in *interner) learn(d *Dictionary, indexes []int32) {
	var fresh [learnBlock]int32
	n := uint32(0)
	remap := d.remap
	for _, index := range indexes {
		number := remap[index]
		isFresh := uint32(number-1) >> 31 // 1 if number is 0, and otherwise 0
		fresh[n%learnBlock] = index
		remap[index] = number | int32(isFresh) // so that a repeat is not collected again
		n += isFresh
	}

	for _, index := range fresh[:n] {
		remap[index] = in.index(d.values.At(int(index))) + 1
	}
	d.unmapped -= int(n)
}
