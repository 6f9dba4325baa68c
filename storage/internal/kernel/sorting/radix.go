package sorting

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// A radix sorts keys without moving them. It can be reused.
//
// It sorts 64-bit words instead. A word has a row's number in its low bits, and above that as many bits of the row's
// key as fit. Bits in which all keys agree are left out, so one word often settles the order. Rows whose words are
// equal are then sorted again, by the bits that follow.
type radix struct {
	keys    *keys
	rowBits int // the width of a row's number
	words   []uint64
	spare   []uint64 // where a pass of sortWords moves them
	order   []column.Ref
}

// sort returns the rows in the order of their keys. They are valid until the next call.
func (r *radix) sort(k *keys) []column.Ref {
	r.keys = k
	r.rowBits = bits.Len(uint(k.n))
	r.words = resize(r.words, k.n)
	r.spare = resize(r.spare, k.n)
	r.order = resize(r.order, k.n)

	for row := range r.words {
		r.words[row] = uint64(row)
	}
	r.sortFrom(0, r.words)
	for i, word := range r.words {
		r.order[i] = column.Ref{Row: r.row(word)}
	}
	return r.order
}

// resize returns s with length n and unspecified contents.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (r *radix) row(word uint64) uint32 { return uint32(word & (1<<(r.rowBits&63) - 1)) }

func (r *radix) key(word uint64) []byte { return r.keys.at(r.row(word)) }

// sortFrom sorts rows whose keys agree in their first depth bytes.
func (r *radix) sortFrom(depth int, words []uint64) {
	// Comparing whole keys is quicker for a few rows, and bounds the recursion for long keys.
	const (
		fewRows  = 12
		maxDepth = 512
	)
	if len(words) <= fewRows || depth >= maxDepth {
		slices.SortFunc(words, func(a, b uint64) int { return bytes.Compare(r.key(a), r.key(b)) })
		return
	}

	// Put the next bits in which the keys differ into the words, and sort by those.
	digits, width, nextDepth := r.digits(depth, words)
	for i, word := range words {
		key := r.key(word)
		packed := uint64(0)
		for _, d := range digits {
			packed <<= d.bits & 63
			if d.at < len(key) {
				packed |= uint64(key[d.at] & d.mask)
			}
		}
		words[i] = packed<<(r.rowBits&63) | uint64(r.row(word))
	}
	r.sortWords(words, width)

	// Sort each run of rows that are still tied.
	for len(words) > 0 {
		n := 1
		for n < len(words) && (words[n]^words[0])>>(r.rowBits&63) == 0 {
			n++
		}
		if n > 1 {
			r.sortFrom(nextDepth, words[:n])
		}
		words = words[n:]
	}
}

// A digit is the low bits of one byte of the keys. All keys agree in the other bits of that byte.
type digit struct {
	at   int // the index of the byte
	bits uint8
	mask uint8
}

// digits finds the bits, from byte depth on, in which the rows' keys differ. It returns as many digits as fit in a
// word, their total width, and the depth that follows them.
func (r *radix) digits(depth int, words []uint64) (digits []digit, width, next int) {
	const window = 3 * 8 // the bytes that are looked at

	// Compare three words of every key with those of the first.
	first := r.key(words[0])
	first0 := wordAt(first, depth)
	first1 := wordAt(first, depth+8)
	first2 := wordAt(first, depth+16)
	var differ0, differ1, differ2 uint64
	longest := 0
	for _, word := range words {
		key := r.key(word)
		differ0 |= wordAt(key, depth) ^ first0
		differ1 |= wordAt(key, depth+8) ^ first1
		differ2 |= wordAt(key, depth+16) ^ first2
		longest = max(longest, len(key))
	}
	differ := make([]byte, 0, window)
	differ = be.AppendUint64(differ, differ0)
	differ = be.AppendUint64(differ, differ1)
	differ = be.AppendUint64(differ, differ2)

	// Trailers always differ, but only break ties. So leave them out while there are bytes before them.
	if beforeTrailer := longest - trailerBytes - depth; beforeTrailer > 0 {
		differ = differ[:min(beforeTrailer, window)]
	}

	for i, d := range differ {
		n := bits.Len8(d)
		if width+n > 64-r.rowBits {
			return digits, width, depth + i
		}
		width += n
		if n > 0 {
			digits = append(digits, digit{at: depth + i, bits: uint8(n), mask: 1<<n - 1})
		}
	}
	return digits, width, depth + len(differ)
}

// sortWords sorts words by the width bits above the row's number. Each pass is a stable counting sort by passBits of
// them, beginning with the lowest.
func (r *radix) sortWords(words []uint64, width int) {
	const (
		fewWords = 256
		passBits = 11
		buckets  = 1 << passBits
	)
	if len(words) <= fewWords {
		slices.Sort(words)
		return
	}

	passes := (width + passBits - 1) / passBits
	from := words
	to := r.spare[:len(words)]
	for pass := range passes {
		shift := (r.rowBits + pass*passBits) & 63

		// Count the words of each bucket, and turn the counts into the places where the buckets begin.
		var places [buckets]uint32
		for _, word := range from {
			places[word>>shift%buckets]++
		}
		next := uint32(0)
		for bucket := range places {
			count := places[bucket]
			places[bucket] = next
			next += count
		}

		for _, word := range from {
			place := &places[word>>shift%buckets]
			to[*place] = word
			*place++
		}
		from, to = to, from
	}
	copy(words, from)
}
