package avro

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/sinter/sinter/internal/fault"
)

var errTooBig = errors.New("a block is too large")

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlock))
})

// A decompressor decompresses one block after another into the same memory.
type decompressor struct {
	block    []byte
	packed   bytes.Reader
	inflater io.Reader // nil until first used
}

// decompress returns the bytes of a block, which are valid until the next call.
func (z *decompressor) decompress(codec string, packed []byte) (block []byte, err error) {
	switch codec {
	case "", "null":
		return packed, nil
	case "deflate":
		z.block, err = z.inflate(packed)
	case "snappy":
		z.block, err = decodeSnappy(z.block, packed)
	case "zstandard":
		z.block, err = decodeZstd(z.block, packed)
	case "bzip2":
		z.block, err = z.readAll(bzip2.NewReader(bytes.NewReader(packed)))
	case "xz":
		z.block, err = z.decodeXZ(packed)
	default:
		err = fault.Errorf(fault.ErrUnsupported,
			"its codec, %q, is not one of null, deflate, snappy, zstandard, bzip2 and xz", codec)
	}
	return z.block, err
}

func (z *decompressor) inflate(packed []byte) ([]byte, error) {
	z.packed.Reset(packed)
	if z.inflater == nil {
		z.inflater = flate.NewReader(&z.packed)
	} else if err := z.inflater.(flate.Resetter).Reset(&z.packed, nil); err != nil {
		return nil, err
	}
	return z.readAll(z.inflater)
}

func (z *decompressor) decodeXZ(packed []byte) ([]byte, error) {
	in, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return z.readAll(in)
}

func (z *decompressor) readAll(in io.Reader) ([]byte, error) {
	block := bytes.NewBuffer(z.block[:0])
	size, err := block.ReadFrom(io.LimitReader(in, maxBlock))
	if size == maxBlock {
		return nil, errTooBig
	}
	return block.Bytes(), err
}

// decodeSnappy decodes a Snappy block, which Avro follows with a checksum of the decoded bytes.
func decodeSnappy(buf, packed []byte) ([]byte, error) {
	end := max(0, len(packed)-crc32.Size)
	size, err := snappy.DecodedLen(packed[:end])
	if err != nil {
		return nil, err
	}
	if size > maxBlock {
		return nil, errTooBig
	}

	block, err := snappy.Decode(buf[:cap(buf)], packed[:end])
	if err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(block) != binary.BigEndian.Uint32(packed[end:]) {
		return nil, errors.New("a block fails its checksum")
	}
	return block, nil
}

func decodeZstd(buf, packed []byte) ([]byte, error) {
	z, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return z.DecodeAll(packed, buf[:0])
}
