package column

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
)

// Levels and dictionary indexes are stored in Parquet's RLE/bit-packed hybrid, which is a series of runs of numbers
// of one width in bits. A run begins with a varint header. If the header's lowest bit is set, its other bits count
// groups of 8 numbers, which follow packed together. Otherwise they count the repeats of one number, which follows
// in whole bytes.
//
// The decoders here and in delta.go stop at a known count. Those of parquet-go allocate whatever the bytes claim,
// which for a damaged page can be gigabytes.

// bitPacked is the bit of a run's header that marks packed numbers.
const bitPacked = 1

// unpack fills dst with the values of the given bit width at the start of src,
// which must hold them all.
func unpack[T int32 | int64](dst []T, src []byte, width int) {
	if width == 0 {
		clear(dst)
		return
	}

	// The library reads a little past the last value.
	size := bitpack.ByteCount(uint(len(dst) * width))
	if cap(src) < size+bitpack.PaddingInt64 {
		src = append(make([]byte, 0, size+bitpack.PaddingInt64), src[:size]...)
	}
	bitpack.Unpack(dst, src[:size+bitpack.PaddingInt64], uint(width))
}

// decodeHybrid reads n values of Parquet's RLE/bit-packed hybrid into dst.
func decodeHybrid(dst []int32, src []byte, width, n int) ([]int32, error) {
	if width > 32 {
		return nil, damaged("bit width %d is invalid", width)
	}

	dst = dst[:0]
	for len(dst) < n {
		head, used := binary.Uvarint(src)
		if used <= 0 {
			return nil, damaged("runs hold %d values instead of %d", len(dst), n)
		}
		src = src[used:]

		packed := head&bitPacked != 0
		left := uint64(n - len(dst))
		count := int(min(head>>1, left))
		size := (width + 7) / 8
		if packed {
			count = min(8*count, int(left))
			size = (count*width + 7) / 8
		}
		if size > len(src) {
			return nil, damaged("a run of %d values is cut short", count)
		}

		if packed {
			dst = slices.Grow(dst, count)[:len(dst)+count]
			unpack(dst[len(dst)-count:], src, width)
		} else {
			var value [4]byte
			copy(value[:], src[:size])
			dst = appendRun(dst, int32(le.Uint32(value[:])), count)
		}
		src = src[size:]
	}
	return dst, nil
}

// bitPackedAsRun turns n numbers of the older encoding BIT_PACKED into one packed run. The older one fills each byte
// from its highest bit down, and the hybrid from its lowest bit up.
func bitPackedAsRun(src []byte, width, n int) []byte {
	groups := (n + 7) / 8
	run := binary.AppendUvarint(nil, uint64(groups<<1|bitPacked))
	start := len(run)
	run = appendRun(run, 0, groups*width)
	for from := range n * width {
		bit := src[from/8] >> (7 - from%8) & 1
		to := from - from%width + (width - 1 - from%width)
		run[start+to/8] |= bit << (to % 8)
	}
	return run
}

// appendShortRuns appends runs that we have encoded, and cuts the bit-packed ones into short runs. That is for
// DuckDB: once it has stopped inside a byte, it reads the rest of that run slowly, value by value.
func appendShortRuns(dst, runs []byte, width int) []byte {
	// With this many groups of 8, the header takes one byte, and a run is a multiple of the 32 values that readers
	// unpack at a time.
	const maxGroups = 60
	for len(runs) > 0 {
		head, used := binary.Uvarint(runs)
		if head&bitPacked == 0 {
			size := used + (width+7)/8
			dst = append(dst, runs[:size]...)
			runs = runs[size:]
			continue
		}

		// A group takes width bytes.
		end := used + int(head>>1)*width
		for part := range slices.Chunk(runs[used:end], maxGroups*width) {
			dst = append(dst, byte(len(part)/width<<1|bitPacked))
			dst = append(dst, part...)
		}
		runs = runs[end:]
	}
	return dst
}

// isRun reports whether src begins with n or more levels of the given value.
func isRun(src []byte, level byte, n int) bool {
	head, used := binary.Uvarint(src)
	if used <= 0 || used >= len(src) {
		return false
	}
	return head&bitPacked == 0 && head>>1 >= uint64(n) && src[used] == level
}

// allBelow reports whether every value lies in [0, limit).
func allBelow(values []int32, limit int) bool {
	// The processor can work on four separate maxima at once. As unsigned, a negative value is a large one.
	var a, b, c, d uint32
	rest := values
	for ; len(rest) >= 4; rest = rest[4:] {
		a = max(a, uint32(rest[0]))
		b = max(b, uint32(rest[1]))
		c = max(c, uint32(rest[2]))
		d = max(d, uint32(rest[3]))
	}
	for _, v := range rest {
		a = max(a, uint32(v))
	}
	return len(values) == 0 || int64(max(a, b, c, d)) < int64(limit)
}

// levelWidth returns the bits that each level takes.
func levelWidth(maxLevel byte) int { return bits.Len8(maxLevel) }
