package sorting

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
)

// An axis maps a value to the share of rows that lie below it. Every axis thus
// spans the same range evenly, whatever its type and however skewed its values.
type axis struct {
	keys [][]byte // distinct, in order
	// below is the rank of a value just below each key, and then of any above.
	below []uint16

	// The keys that are not NULL begin at first, and with prefix. words has their
	// next eight bytes, and guide where each of some even ranges begins among those.
	first  int
	prefix []byte
	words  []uint64
	guide  []int32
	shift  int
}

func newAxis(sample [][]byte) (a axis) {
	slices.SortFunc(sample, bytes.Compare)
	for i, key := range sample {
		if i == 0 || !bytes.Equal(key, sample[i-1]) {
			a.keys = append(a.keys, key)
			a.below = append(a.below, uint16(i<<rankBits/len(sample)))
		}
	}
	a.below = append(a.below, math.MaxUint16)
	a.first, _ = slices.BinarySearchFunc(a.keys, []byte{notNull}, bytes.Compare)
	if end, _ := slices.BinarySearchFunc(a.keys, []byte{nullLast}, bytes.Compare); end > a.first {
		a.index(a.keys[a.first:end])
	}
	return a
}

func (a *axis) index(keys [][]byte) {
	const guideBits = 15
	// A short prefix that leaves whole words is quicker to check and to get past.
	least := keys[0]
	most := keys[len(keys)-1]
	n := 1
	for n < min(len(least), len(most))-8 && least[n] == most[n] {
		n++
	}
	a.prefix = least[:n]
	for _, key := range keys {
		a.words = append(a.words, wordAt(key, n))
	}
	a.shift = max(bits.Len64(a.words[len(keys)-1]-a.words[0])-guideBits, 0)
	for i, word := range a.words {
		for uint64(len(a.guide)) <= (word-a.words[0])>>a.shift {
			a.guide = append(a.guide, int32(i))
		}
	}
	a.guide = append(a.guide, int32(len(keys)))
}

// rank puts a sampled value in the middle of the rows that have it, so that the
// highest bit parts even a column of two values.
func (a *axis) rank(key []byte) uint16 {
	i, found := a.search(key[:min(len(key), sampleBytes)])
	if found {
		return a.below[i] + (a.below[i+1]-a.below[i])/2
	}
	return a.below[i]
}

// search is a binary search of the keys that mostly gets by with a word or two.
func (a *axis) search(key []byte) (_ int, found bool) {
	n := len(a.prefix)
	switch {
	case key[0] == nullFirst:
		return 0, a.first > 0
	case n == 0 || key[0] != notNull || n > 1 && !bytes.HasPrefix(key, a.prefix):
		return slices.BinarySearchFunc(a.keys, key, bytes.Compare)
	}
	word := wordAt(key, n)
	if word < a.words[0] {
		return a.first, false
	}
	bucket := min((word-a.words[0])>>(a.shift&63), uint64(len(a.guide)-2))
	from, to := int(a.guide[bucket]), int(a.guide[bucket+1])
	i, found := slices.BinarySearch(a.words[from:to], word)
	// No key is a prefix of another, so one that ends within its word is alone there.
	from += i
	if found && len(key) > n+8 {
		i, found = slices.BinarySearchFunc(a.keys[a.first+from:a.first+to], key, bytes.Compare)
		from += i
	}
	return a.first + from, found
}
