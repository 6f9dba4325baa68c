package column

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
)

// The decoders of this file stop at a known count. parquet-go's allocate
// whatever the bytes claim, which a damaged page can make gigabytes.

// unpack fills dst with the values of the given bit width at the start of src,
// which must hold them all.
func unpack[T int32 | int64](dst []T, src []byte, width int) {
	if width == 0 {
		clear(dst)
		return
	}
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
		left := uint64(n - len(dst))
		count := int(min(head>>1, left))
		size := (width + 7) / 8
		if head&1 == 1 {
			count = min(8*count, int(left))
			size = (count*width + 7) / 8
		}
		if size > len(src) {
			return nil, damaged("a run of %d values is cut short", count)
		}
		if head&1 == 1 {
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

// appendShortRuns appends runs that we have encoded, with the bit-packed ones cut
// short. Once DuckDB has stopped inside a byte, it reads the rest of that run
// value by value.
func appendShortRuns(dst, runs []byte, width int) []byte {
	const most = 60 // groups of 8 values: the header takes one byte, and readers unpack 32 at a time
	for len(runs) > 0 {
		head, used := binary.Uvarint(runs)
		if head&1 == 0 {
			size := used + (width+7)/8
			dst = append(dst, runs[:size]...)
			runs = runs[size:]
			continue
		}
		end := used + int(head>>1)*width
		for part := range slices.Chunk(runs[used:end], most*width) {
			dst = append(append(dst, byte(len(part)/width<<1|1)), part...)
		}
		runs = runs[end:]
	}
	return dst
}

// isRun reports whether src begins with n or more levels of the given value.
func isRun(src []byte, level byte, n int) bool {
	head, used := binary.Uvarint(src)
	return used > 0 && used < len(src) && head&1 == 0 && head>>1 >= uint64(n) && src[used] == level
}

// below reports whether every value lies in [0, limit).
func below(values []int32, limit int) bool {
	var a, b, c, d uint32
	rest := values
	for ; len(rest) >= 4; rest = rest[4:] {
		a, b = max(a, uint32(rest[0])), max(b, uint32(rest[1]))
		c = max(c, uint32(rest[2]))
		d = max(d, uint32(rest[3]))
	}
	for _, v := range rest {
		a = max(a, uint32(v))
	}
	return len(values) == 0 || int64(max(a, b, c, d)) < int64(limit)
}

func levelWidth(maxLevel byte) int { return bits.Len8(maxLevel) }

// decodeDelta reads exactly n DELTA_BINARY_PACKED values into dst, and returns
// the bytes that follow them.
func decodeDelta(dst []int64, src []byte, n int) ([]int64, []byte, error) {
	var head [3]uint64
	for i := range head {
		v, used := binary.Uvarint(src)
		if used <= 0 {
			return nil, nil, damaged("delta header is cut short")
		}
		head[i] = v
		src = src[used:]
	}
	block := head[0]
	minis := head[1]
	total := head[2]
	first, used := binary.Varint(src)
	if used <= 0 || total != uint64(n) || minis == 0 || block > 1<<20 || minis > block || block%(8*minis) != 0 {
		return nil, nil, damaged("delta header is invalid for %d values", n)
	}
	dst = append(dst[:0], first)[:min(n, 1)]
	src = src[used:]
	for len(dst) < n {
		var err error
		if dst, src, err = decodeDeltaBlock(dst, src, int(minis), int(block/minis), n); err != nil {
			return nil, nil, err
		}
	}
	return dst, src, nil
}

func decodeDeltaBlock(dst []int64, src []byte, minis, perMini, n int) ([]int64, []byte, error) {
	least, used := binary.Varint(src)
	if used <= 0 || len(src)-used < minis {
		return nil, nil, damaged("delta block is cut short")
	}
	widths := src[used : used+minis]
	src = src[used+minis:]
	for _, width := range widths {
		start := len(dst)
		count := min(perMini, n-len(dst))
		if count == 0 {
			break
		}
		if width > 64 || (count*int(width)+7)/8 > len(src) {
			return nil, nil, damaged("delta block is cut short")
		}
		dst = slices.Grow(dst, count)[:start+count]
		unpack(dst[start:], src, int(width))
		for i := start; i < len(dst); i++ {
			dst[i] += dst[i-1] + least
		}
		src = src[min(perMini*int(width)/8, len(src)):]
	}
	return dst, src, nil
}
