package codec

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/huff0"
)

var le = binary.LittleEndian

const (
	// A frame's window is all of it, and decoders need not take one above 8 MiB.
	maxFrameBytes = 8 << 20
	maxBlockBytes = 128 << 10
)

// A framer writes one zstd frame (RFC 8878) at a time.
type framer struct {
	out      []byte
	last     int // where the last block begins
	literals [maxBlockBytes + slack]byte
	huffman  huff0.Scratch
	matcher
}

var framers = sync.Pool{New: func() any { return &framer{huffman: huff0.Scratch{WantLogLess: 6}} }}

// startFrame begins a frame of size bytes, at least one, after dst.
func startFrame(dst []byte, size int) *framer {
	const magic, singleSegmentOf32Bits = 0xfd2fb528, 0xa0
	f := framers.Get().(*framer)
	f.out = le.AppendUint32(append(le.AppendUint32(dst, magic), singleSegmentOf32Bits), uint32(size))
	return f
}

// finish marks the last block, and gives up the framer.
func (f *framer) finish() []byte {
	out := f.out
	out[f.last] |= 1
	f.out = nil
	framers.Put(f)
	return out
}

// The types of blocks, and of their literals.
const (
	rawType        = 0
	compressedType = 2
)

func (f *framer) startBlock() {
	f.last = len(f.out)
	f.out = append(f.out, 0, 0, 0)
}

func (f *framer) endBlock(typ int) {
	header := (len(f.out)-f.last-3)<<3 | typ<<1
	f.out[f.last], f.out[f.last+1], f.out[f.last+2] = byte(header), byte(header>>8), byte(header>>16)
}

func (f *framer) literalBlock(literals []byte) {
	f.startBlock()
	if f.appendHuffman(literals) {
		f.out = append(f.out, 0) // sequences
		f.endBlock(compressedType)
		return
	}
	f.out = append(f.out, literals...)
	f.endBlock(rawType)
}

// startSequences begins a block with its literals and the number of its sequences.
func (f *framer) startSequences(literals []byte, n int) {
	const twentyBits = 3 << 2
	f.startBlock()
	if !f.appendHuffman(literals) {
		header := len(literals)<<4 | twentyBits | rawType
		f.out = append(append(f.out, byte(header), byte(header>>8), byte(header>>16)), literals...)
	}
	switch {
	case n < 0x80:
		f.out = append(f.out, byte(n))
	case n < 0x7f00:
		f.out = append(f.out, byte(0x80|n>>8), byte(n))
	default:
		f.out = le.AppendUint16(append(f.out, 0xff), uint16(n-0x7f00))
	}
}

// appendHuffman writes a section of compressed literals, if they shrink.
func (f *framer) appendHuffman(literals []byte) bool {
	// The coder saves a 64th or gives up. That must pay for 6 bytes of headers,
	// or a frame's only block could be larger than its window.
	const minLiterals, fourStreamsOf18Bits = 6 * 64, 3 << 2
	if len(literals) < minLiterals {
		return false
	}
	f.huffman.Reuse = huff0.ReusePolicyNone
	coded, _, err := huff0.Compress4X(literals, &f.huffman)
	if err != nil { // They are too varied, or all alike.
		return false
	}
	header := uint64(len(coded))<<22 | uint64(len(literals))<<4 | fourStreamsOf18Bits | compressedType
	f.out = append(append(le.AppendUint32(f.out, uint32(header)), byte(header>>32)), coded...)
	return true
}
