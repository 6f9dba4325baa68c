package codec

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/huff0"
)

var le = binary.LittleEndian

const (
	// maxFrameBytes is the largest page that we write as a frame of our own. Such a frame declares all of itself as
	// its window, the history that a decoder must keep, and a decoder may refuse a window above 8 MiB.
	maxFrameBytes = 8 << 20
	// maxBlockBytes is the most that zstd lets one block decode to.
	maxBlockBytes = 128 << 10
	// blockHeaderBytes hold, from the lowest bit: whether the block is the last, its type, and its size.
	blockHeaderBytes = 3
)

// The types of blocks. The literals in a compressed block have the same two types.
const (
	rawType        = 0
	compressedType = 2
)

// A framer writes one zstd frame at a time.
type framer struct {
	out        []byte
	blockStart int // where the newest block begins in out
	literals   [maxBlockBytes + slack]byte
	huffman    huff0.Scratch
	matcher
}

var framers = sync.Pool{
	New: func() any {
		// The Huffman coder gives up unless it saves a 64th.
		return &framer{huffman: huff0.Scratch{WantLogLess: 6}}
	},
}

// startFrame appends to dst the header of a frame that decodes to size bytes, at least one.
func startFrame(dst []byte, size int) *framer {
	const (
		magic = 0xfd2fb528
		// The descriptor says that the window is the whole frame, and that a 32-bit size follows.
		descriptor = 0xa0
	)
	dst = le.AppendUint32(dst, magic)
	dst = append(dst, descriptor)

	f := framers.Get().(*framer)
	f.out = le.AppendUint32(dst, uint32(size))
	return f
}

// finish marks the newest block as the last, and returns the frame. f must not be used again.
func (f *framer) finish() []byte {
	const lastBlock = 1
	out := f.out
	out[f.blockStart] |= lastBlock

	f.out = nil
	framers.Put(f)
	return out
}

// startBlock leaves room for a block's header, which endBlock fills in once the size is known.
func (f *framer) startBlock() {
	f.blockStart = len(f.out)
	f.out = append(f.out, 0, 0, 0)
}

func (f *framer) endBlock(blockType int) {
	size := len(f.out) - f.blockStart - blockHeaderBytes
	header := size<<3 | blockType<<1

	dst := f.out[f.blockStart:]
	dst[0] = byte(header)
	dst[1] = byte(header >> 8)
	dst[2] = byte(header >> 16)
}

// literalBlock writes a block that has no matches.
func (f *framer) literalBlock(literals []byte) {
	f.startBlock()
	if f.appendHuffman(literals) {
		f.out = append(f.out, 0) // the number of sequences
		f.endBlock(compressedType)
		return
	}
	f.out = append(f.out, literals...)
	f.endBlock(rawType)
}

// startSequences begins a compressed block with its literals and n, the number of its sequences.
func (f *framer) startSequences(literals []byte, n int) {
	const (
		// sizeOf20Bits is the form of header for raw literals that fits any block.
		sizeOf20Bits = 3 << 2
		// From these numbers on, n takes two bytes and three.
		twoBytes   = 0x80
		threeBytes = 0x7f00
	)
	f.startBlock()
	if !f.appendHuffman(literals) {
		header := len(literals)<<4 | sizeOf20Bits | rawType
		f.out = append(f.out, byte(header), byte(header>>8), byte(header>>16))
		f.out = append(f.out, literals...)
	}

	switch {
	case n < twoBytes:
		f.out = append(f.out, byte(n))
	case n < threeBytes:
		f.out = append(f.out, byte(0x80|n>>8), byte(n))
	default:
		f.out = append(f.out, 0xff)
		f.out = le.AppendUint16(f.out, uint16(n-threeBytes))
	}
}

// appendHuffman writes a block's literals in a Huffman code. If they would not shrink, it writes nothing and
// returns false.
func (f *framer) appendHuffman(literals []byte) bool {
	const (
		// The coder may save as little as a 64th. That must pay for 6 bytes of headers, or else a frame's only
		// block could be larger than its window, which libzstd refuses.
		minLiterals = 6 * 64
		// This form of header has five bytes, with 18 bits for each of the two sizes.
		fourStreamsOf18Bits = 3 << 2
	)
	if len(literals) < minLiterals {
		return false
	}

	f.huffman.Reuse = huff0.ReusePolicyNone
	coded, _, err := huff0.Compress4X(literals, &f.huffman)
	if err != nil { // The literals are too varied, or all alike.
		return false
	}

	header := uint64(len(coded))<<22 | uint64(len(literals))<<4 | fourStreamsOf18Bits | compressedType
	f.out = le.AppendUint32(f.out, uint32(header))
	f.out = append(f.out, byte(header>>32))
	f.out = append(f.out, coded...)
	return true
}
