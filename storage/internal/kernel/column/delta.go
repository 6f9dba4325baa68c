package column

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
)

// This file reads Parquet's three DELTA encodings, which Sinter does not write.
//
// DELTA_BINARY_PACKED holds integers: the first, and then blocks of the differences from each to the next. A block
// gives its least difference, and is divided into miniblocks. Each of those bit-packs what its differences have above
// the least, at a width of its own. The two encodings of byte arrays store their lengths in that way.

// decodeDelta reads exactly n DELTA_BINARY_PACKED values into dst, and returns the bytes that follow them.
func decodeDelta(dst []int64, src []byte, n int) ([]int64, []byte, error) {
	const maxPerBlock = 1 << 20
	var head [3]uint64
	for i := range head {
		v, used := binary.Uvarint(src)
		if used <= 0 {
			return nil, nil, damaged("delta header is cut short")
		}
		head[i] = v
		src = src[used:]
	}
	perBlock := head[0]
	miniblocks := head[1]
	total := head[2]
	first, used := binary.Varint(src)

	// A miniblock holds a multiple of 8 values, so that it ends with a byte.
	validBlocks := miniblocks > 0 && miniblocks <= perBlock && perBlock <= maxPerBlock && perBlock%(8*miniblocks) == 0
	if used <= 0 || total != uint64(n) || !validBlocks {
		return nil, nil, damaged("delta header is invalid for %d values", n)
	}
	src = src[used:]

	dst = dst[:0]
	if n > 0 {
		dst = append(dst, first)
	}
	for len(dst) < n {
		var err error
		dst, src, err = decodeDeltaBlock(dst, src, int(miniblocks), int(perBlock/miniblocks), n)
		if err != nil {
			return nil, nil, err
		}
	}
	return dst, src, nil
}

// decodeDeltaBlock appends the values of one block to dst, until that has n. It returns the bytes that follow.
func decodeDeltaBlock(dst []int64, src []byte, miniblocks, perMiniblock, n int) ([]int64, []byte, error) {
	least, used := binary.Varint(src)
	if used <= 0 || len(src)-used < miniblocks {
		return nil, nil, damaged("delta block is cut short")
	}
	widths := src[used : used+miniblocks]
	src = src[used+miniblocks:]

	for _, width := range widths {
		start := len(dst)
		count := min(perMiniblock, n-len(dst))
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
		src = src[min(perMiniblock*int(width)/8, len(src)):]
	}
	return dst, src, nil
}

// deltaInts reads n DELTA_BINARY_PACKED integers.
func (buf *valueBuffers) deltaInts(data []byte, n int) error {
	numbers, _, err := decodeDelta(buf.lengths, data, n)
	if err != nil {
		return err
	}
	buf.lengths = numbers // to reuse their memory

	out := &buf.decoded
	for _, v := range numbers {
		if out.width == 4 {
			out.data = le.AppendUint32(out.data, uint32(v))
		} else {
			out.data = le.AppendUint64(out.data, uint64(v))
		}
	}
	return nil
}

// deltaBytes reads n byte arrays. DELTA_BYTE_ARRAY has the length of the prefix that each shares with the one before,
// then the lengths of what remains, and then those bytes. DELTA_LENGTH_BYTE_ARRAY is the same without prefixes.
func (buf *valueBuffers) deltaBytes(enc format.Encoding, data []byte, n int) error {
	var err error
	if enc == format.DeltaByteArray {
		buf.prefixes, data, err = decodeDelta(buf.prefixes, data, n)
		if err != nil {
			return err
		}
	} else {
		buf.prefixes = appendRun(buf.prefixes[:0], 0, n)
	}
	buf.lengths, data, err = decodeDelta(buf.lengths, data, n)
	if err != nil {
		return err
	}
	if err := buf.checkLengths(len(data)); err != nil {
		return err
	}

	// The lengths are 32-bit numbers, whose differences may have wrapped around.
	for i, length := range buf.lengths {
		buf.value = append(buf.value[:int32(buf.prefixes[i])], data[:int32(length)]...)
		buf.decoded.Append(buf.value)
		data = data[int32(length):]
	}
	return nil
}

// checkLengths checks buf.prefixes and buf.lengths against each other, and against the bytes that are available.
func (buf *valueBuffers) checkLengths(available int) error {
	const maxDecodedBytes = math.MaxInt32 / 2
	width := buf.decoded.width
	previous := 0
	total := 0
	for i, length := range buf.lengths {
		prefix := int(int32(buf.prefixes[i]))
		suffix := int(int32(length))
		inRange := prefix >= 0 && prefix <= previous && suffix >= 0 && suffix <= available
		if !inRange || (width > 0 && prefix+suffix != width) {
			return damaged("a value has an invalid length")
		}

		previous = prefix + suffix
		available -= suffix
		total += prefixBytes + previous
		if total > maxDecodedBytes {
			return fault.Errorf(fault.ErrUnsupported, "a page expands to more than 1 GiB")
		}
	}
	return nil
}
