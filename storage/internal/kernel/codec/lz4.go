package codec

import (
	"bytes"
	"encoding/binary"

	"github.com/pierrec/lz4/v4"
)

// lz4FrameMagic begins LZ4's own framing.
var lz4FrameMagic = []byte{0x04, 0x22, 0x4d, 0x18}

// unlz4 fills dst from a page of the codec LZ4, for which Parquet never laid down a framing. parquet-java uses
// Hadoop's, but early releases of other writers stored a bare block or an LZ4 frame.
func unlz4(dst, src []byte) ([]byte, error) {
	if fillFromHadoop(dst, src) {
		return dst, nil
	}
	if bytes.HasPrefix(src, lz4FrameMagic) {
		return readLimited(dst[:0], lz4.NewReader(bytes.NewReader(src)), len(dst))
	}
	return unlz4Block(dst, src)
}

func unlz4Block(dst, src []byte) ([]byte, error) {
	n, err := lz4.UncompressBlock(src, dst)
	return dst[:max(n, 0)], err
}

// fillFromHadoop reports whether src has Hadoop's framing and holds just enough to fill dst, which it does. The
// framing is a series of sections. Each has its length before compression, and then blocks, each after its own length.
func fillFromHadoop(dst, src []byte) bool {
	for len(src) > 0 {
		var section []byte
		size, ok := cutLength(&src)
		if !ok || size > int64(len(dst)) {
			return false
		}
		section, dst = dst[:size], dst[size:]

		for len(section) > 0 {
			stored, ok := cutLength(&src)
			if !ok || stored > int64(len(src)) {
				return false
			}
			n, err := lz4.UncompressBlock(src[:stored], section)
			if err != nil {
				return false
			}
			src = src[stored:]
			section = section[n:]
		}
	}
	return len(dst) == 0
}

// cutLength takes a big-endian length off the start of *src, and reports whether there was one.
func cutLength(src *[]byte) (int64, bool) {
	const lengthBytes = 4
	if len(*src) < lengthBytes {
		return 0, false
	}
	n := binary.BigEndian.Uint32(*src)
	*src = (*src)[lengthBytes:]
	return int64(n), true
}
