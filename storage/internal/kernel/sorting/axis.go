package sorting

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
)

// An axis maps a value to its rank, which is the share of rows that lie below it. So every axis spans the same range
// evenly, whatever its type and however skewed its values.
type axis struct {
	keys [][]byte // the distinct keys of the sample, in order
	// below has the rank of a value just below each key, and then that of a value above them all.
	below []uint16

	// The other fields speed up the search among the keys that are not NULL.
	first  int      // the index of the first such key
	prefix []byte   // what they all begin with
	words  []uint64 // the eight bytes of each that follow the prefix
	// The range of the words is cut into buckets of 1<<shift. buckets has the index of the first word in each.
	buckets []int32
	shift   int
}

// newAxis returns the axis of a sample of keys, which it reorders.
func newAxis(sample [][]byte) axis {
	var a axis
	slices.SortFunc(sample, bytes.Compare)
	for i, key := range sample {
		if i == 0 || !bytes.Equal(key, sample[i-1]) {
			a.keys = append(a.keys, key)
			a.below = append(a.below, uint16(i<<rankBits/len(sample)))
		}
	}
	a.below = append(a.below, math.MaxUint16)

	a.first, _ = slices.BinarySearchFunc(a.keys, []byte{notNull}, bytes.Compare)
	end, _ := slices.BinarySearchFunc(a.keys, []byte{nullLast}, bytes.Compare)
	if end > a.first {
		a.index(a.keys[a.first:end])
	}
	return a
}

// index sets the fields that speed up the search, from the keys that are not NULL.
func (a *axis) index(keys [][]byte) {
	const bucketBits = 15

	// The prefix stops where a whole word is still left, since a short one is quicker to check.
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

	a.shift = max(bits.Len64(a.words[len(keys)-1]-a.words[0])-bucketBits, 0)
	for i, word := range a.words {
		bucket := (word - a.words[0]) >> a.shift
		for uint64(len(a.buckets)) <= bucket {
			a.buckets = append(a.buckets, int32(i))
		}
	}
	a.buckets = append(a.buckets, int32(len(keys)))
}

// rank returns the coordinate of a key. A sampled value lies in the middle of the rows that have it, so that even
// the two values of a boolean differ in the highest bit.
func (a *axis) rank(key []byte) uint16 {
	i, found := a.search(key[:min(len(key), sampleBytes)])
	if found {
		return a.below[i] + (a.below[i+1]-a.below[i])/2
	}
	return a.below[i]
}

// search returns what a binary search of a.keys would. For most keys it only has to compare a word or two.
func (a *axis) search(key []byte) (index int, found bool) {
	if key[0] == nullFirst {
		return 0, a.first > 0
	}
	n := len(a.prefix)
	hasPrefix := n > 0 && key[0] == notNull && (n == 1 || bytes.HasPrefix(key, a.prefix))
	if !hasPrefix {
		return slices.BinarySearchFunc(a.keys, key, bytes.Compare)
	}

	word := wordAt(key, n)
	if word < a.words[0] {
		return a.first, false
	}
	bucket := min((word-a.words[0])>>(a.shift&63), uint64(len(a.buckets)-2))
	from := int(a.buckets[bucket])
	to := int(a.buckets[bucket+1])
	i, found := slices.BinarySearch(a.words[from:to], word)
	from += i

	// Only a key that goes on after its word can share it with others, because no key is a prefix of another.
	if found && len(key) > n+8 {
		i, found = slices.BinarySearchFunc(a.keys[a.first+from:a.first+to], key, bytes.Compare)
		from += i
	}
	return a.first + from, found
}
