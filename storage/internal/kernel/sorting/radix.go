package sorting

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// A radix sorts keys as words. A word has a row's number in its low bits, and
// above it the next bits in which the keys differ. It can be reused.
type radix struct {
	keys         *keys
	rowBits      int
	words, spare []uint64
	order        []column.Ref
}

// sort returns the rows in the order of their keys. They are valid until the next call.
func (r *radix) sort(k *keys) []column.Ref {
	r.keys = k
	r.rowBits = bits.Len(uint(k.n))
	r.words = sized(r.words, k.n)
	r.spare = sized(r.spare, k.n)
	r.order = sized(r.order, k.n)
	for row := range r.words {
		r.words[row] = uint64(row)
	}
	r.sortFrom(0, r.words)
	for i, word := range r.words {
		r.order[i] = column.Ref{Row: r.row(word)}
	}
	return r.order
}

func sized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (r *radix) row(word uint64) uint32 { return uint32(word & (1<<(r.rowBits&63) - 1)) }

func (r *radix) key(word uint64) []byte { return r.keys.at(r.row(word)) }

// sortFrom sorts rows whose keys agree in their first depth bytes.
func (r *radix) sortFrom(depth int, words []uint64) {
	const few, deep = 12, 512
	if len(words) <= few || depth >= deep {
		slices.SortFunc(words, func(a, b uint64) int { return bytes.Compare(r.key(a), r.key(b)) })
		return
	}
	digits, width, depth := r.digits(depth, words)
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
	for len(words) > 0 {
		n := 1
		for n < len(words) && (words[n]^words[0])>>(r.rowBits&63) == 0 {
			n++
		}
		if n > 1 {
			r.sortFrom(depth, words[:n])
		}
		words = words[n:]
	}
}

// A digit is the low bits of a byte of the keys. They agree in its others.
type digit struct {
	at         int
	bits, mask uint8
}

// digits returns as many as fit in a word, their width, and the depth after them.
func (r *radix) digits(depth int, words []uint64) (digits []digit, width, next int) {
	const window = 24
	// While any of a key proper is left, its trailer is not worth sorting by.
	var a, b, c uint64
	first := r.key(words[0])
	longest := 0
	a0 := wordAt(first, depth)
	b0 := wordAt(first, depth+8)
	c0 := wordAt(first, depth+16)
	for _, word := range words {
		key := r.key(word)
		a = a | (wordAt(key, depth) ^ a0)
		b = b | (wordAt(key, depth+8) ^ b0)
		c = c | (wordAt(key, depth+16) ^ c0)
		longest = max(longest, len(key))
	}
	differ := be.AppendUint64(be.AppendUint64(be.AppendUint64(make([]byte, 0, window), a), b), c)
	if proper := longest - trailerBytes - depth; proper > 0 {
		differ = differ[:min(proper, window)]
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

// sortWords sorts by the width bits above the row.
func (r *radix) sortWords(words []uint64, width int) {
	const few, maxBits = 256, 11
	if len(words) <= few {
		slices.Sort(words)
		return
	}
	passes := (width + maxBits - 1) / maxBits
	from, to := words, r.spare[:len(words)]
	for pass := range passes {
		shift := (r.rowBits + pass*maxBits) & 63
		var places [1 << maxBits]uint32
		for _, word := range from {
			places[word>>shift%(1<<maxBits)]++
		}
		next := uint32(0)
		for digit := range places {
			places[digit], next = next, next+places[digit]
		}
		for _, word := range from {
			place := &places[word>>shift%(1<<maxBits)]
			to[*place] = word
			*place++
		}
		from, to = to, from
	}
	copy(words, from)
}
