// Package codec compresses and decompresses the pages of Parquet files.
//
// Libraries do all decompression, which never allocates much more than the bytes really yield, whatever size a
// page's header claims. They also do most compression. But zstd takes more than half of the time of re-encoding, so
// this package writes two kinds of ordinary zstd frame itself: one for any page at the default level (match.go), and
// one for pages of 8-byte numbers (numbers.go).
//
// # The zstd format
//
// RFC 8878 has the details. A compressed page is one frame, which is a header and some blocks (frame.go). A block
// describes its bytes as sequences. A sequence says: take so many literals, which are bytes that the block stores,
// and then copy a match of some length from some offset back in the output. The literals of a block are stored
// together, in a Huffman code. The three numbers of each sequence follow (sequences.go), in another code (fse.go).
//
// In the inner loops, a mask such as n&63 on a shift or code%maxCodes on an index never changes the value. It tells
// the compiler that the value is in range, which saves a check.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	pqbrotli "github.com/parquet-go/parquet-go/compress/brotli"
	pqgzip "github.com/parquet-go/parquet-go/compress/gzip"
	pqlz4 "github.com/parquet-go/parquet-go/compress/lz4"
	pqsnappy "github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/compress/uncompressed"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
)

// A Compressor is a codec at one level. It is safe for concurrent use.
type Compressor interface {
	// Encode overwrites dst with the compressed src.
	Encode(dst, src []byte) ([]byte, error)
	CompressionCodec() format.CompressionCodec
}

// compressors keeps one Compressor for each codec and level, so that their
// pools of large encoder states outlive a job.
var compressors sync.Map

// New returns the compressor of a codec. Codecs without levels ignore level.
func New(codec format.CompressionCodec, level int) Compressor {
	key := [2]int{int(codec), level}
	c, _ := compressors.LoadOrStore(key, newCompressor(codec, level))
	return c.(Compressor)
}

func newCompressor(codec format.CompressionCodec, level int) Compressor {
	switch codec {
	case format.Uncompressed:
		return &uncompressed.Codec{}
	case format.Snappy:
		return &pqsnappy.Codec{}
	case format.Gzip:
		return &pqgzip.Codec{Level: level}
	case format.Brotli:
		return &pqbrotli.Codec{Quality: level}
	case format.Lz4Raw:
		return &pqlz4.Codec{Level: pqlz4.Fastest}
	case format.Zstd:
		return &zstdCompressor{level: zstd.EncoderLevelFromZstd(level)}
	default:
		return nil
	}
}

// A zstdCompressor uses this package's own encoder where that is quicker, and otherwise the library's.
type zstdCompressor struct {
	level    zstd.EncoderLevel
	encoders sync.Pool
}

// CompressionCodec implements Compressor.
func (*zstdCompressor) CompressionCodec() format.CompressionCodec { return format.Zstd }

// Encode implements Compressor.
func (c *zstdCompressor) Encode(dst, src []byte) ([]byte, error) {
	// The library does better on tiny pages, for which it has ready-made tables, and can slide a window over
	// huge ones.
	const tiny = 1 << 10
	if c.level == zstd.SpeedDefault && len(src) > tiny && len(src) <= maxFrameBytes {
		return appendMatched(dst[:0], src), nil
	}

	enc, err := c.encoder()
	if err != nil {
		return nil, err
	}
	defer c.encoders.Put(enc)
	return enc.EncodeAll(src, dst[:0]), nil
}

// encoder returns one of the library's encoders, which the caller may put into c.encoders afterwards.
func (c *zstdCompressor) encoder() (*zstd.Encoder, error) {
	if enc, ok := c.encoders.Get().(*zstd.Encoder); ok {
		return enc, nil
	}
	return zstd.NewWriter(nil,
		zstd.WithEncoderLevel(c.level),
		zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<20),
		zstd.WithEncoderCRC(false), // The page has its own checksum.
		zstd.WithZeroFrames(true),
		// Packed numbers often have no matches, but some bytes are far commoner than others.
		zstd.WithAllLitEntropyCompression(true))
}

// EncodeHuge compresses head and tail as one page, which it returns in pieces. With zstd, it needs
// no memory but theirs.
func EncodeHuge(c Compressor, head, tail []byte) ([][]byte, error) {
	z, isZstd := c.(*zstdCompressor)
	if !isZstd {
		page, err := c.Encode(nil, slices.Concat(head, tail))
		return [][]byte{page}, err
	}

	enc, err := z.encoder()
	if err != nil {
		return nil, err
	}
	var page pieces
	enc.ResetContentSize(&page, int64(len(head)+len(tail)))
	for _, src := range [][]byte{head, tail} {
		if _, err := enc.Write(src); err != nil {
			return nil, err
		}
	}
	err = enc.Close()
	return page, err
}

// pieces is a writer that keeps each write apart, so that it never moves what it has.
type pieces [][]byte

func (p *pieces) Write(b []byte) (int, error) {
	*p = append(*p, slices.Clone(b))
	return len(b), nil
}

const (
	// trustedSize is the most that is allocated just because a page's header says so.
	trustedSize = 8 << 20
	// maxBlockRatio is a higher ratio of compression than snappy and LZ4 can reach.
	maxBlockRatio = 256
	// slack is room after the end of a buffer, which lets a codec use wide loads and stores.
	slack = 64
)

// check fails unless Decompress knows the codec.
func check(codec format.CompressionCodec) error {
	switch codec {
	case format.Uncompressed, format.Snappy, format.Gzip, format.Brotli, format.Lz4, format.Lz4Raw, format.Zstd:
		return nil
	default:
		return fault.Errorf(fault.ErrUnsupported, "compression %s is not supported", codec)
	}
}

// Decompress returns the size bytes that src holds. The result aliases *buf,
// which it may grow, or src.
func Decompress(codec format.CompressionCodec, buf *[]byte, src []byte, size int) ([]byte, error) {
	if err := check(codec); err != nil {
		return nil, err
	}
	out := src
	if codec != format.Uncompressed && len(src) > 0 {
		var err error
		out, err = decompress(codec, (*buf)[:0], src, size)
		if err != nil {
			return nil, fault.Errorf(fault.ErrDamaged, "page is not valid %s: %w", codec, err)
		}
		*buf = out
	}
	if len(out) != size {
		return nil, fault.Errorf(fault.ErrDamaged, "page holds %d bytes, but its header says %d", len(out), size)
	}
	return out, nil
}

func decompress(codec format.CompressionCodec, dst, src []byte, size int) ([]byte, error) {
	switch codec {
	case format.Zstd:
		return unzstd(dst, src, size)
	case format.Gzip:
		return gunzip(dst, src, size)
	case format.Brotli:
		return readLimited(dst, brotli.NewReader(bytes.NewReader(src)), size)
	}

	// Snappy and LZ4 need their whole output allocated beforehand.
	if size/maxBlockRatio > len(src) {
		return nil, fmt.Errorf("%d bytes cannot hold %d", len(src), size)
	}
	dst = slices.Grow(dst, size+slack)[:size]
	switch codec {
	case format.Lz4:
		return unlz4(dst, src)
	case format.Lz4Raw:
		return unlz4Block(dst, src)
	}
	if n, err := snappy.DecodedLen(src); err != nil || n != size {
		return nil, fmt.Errorf("its length is not %d", size)
	}
	return snappy.Decode(dst, src)
}

var zstdDecoders, gzipReaders sync.Pool

func unzstd(dst, src []byte, size int) ([]byte, error) {
	dec, ok := zstdDecoders.Get().(*zstd.Decoder)
	if !ok {
		var err error
		dec, err = zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderLowmem(false),
			zstd.WithDecoderMaxWindow(128<<20),
			zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return nil, err
		}
	}
	if size <= trustedSize {
		defer zstdDecoders.Put(dec)
		return dec.DecodeAll(src, slices.Grow(dst, size+slack))
	}

	// A stream grows the output only as bytes arrive.
	defer dec.Close()
	if err := dec.Reset(bytes.NewReader(src)); err != nil {
		return nil, err
	}
	return readLimited(dst, dec, size)
}

func gunzip(dst, src []byte, size int) ([]byte, error) {
	r, ok := gzipReaders.Get().(*gzip.Reader)
	if !ok {
		r = new(gzip.Reader)
	}
	defer gzipReaders.Put(r)
	if err := r.Reset(bytes.NewReader(src)); err != nil {
		return nil, err
	}
	return readLimited(dst, r, size)
}

// readLimited appends to dst what r yields. It stops one byte after size, so that the caller can tell if there is
// too much.
func readLimited(dst []byte, r io.Reader, size int) ([]byte, error) {
	// The buffer grows in few steps, since each leaves a copy behind. But it grows only as it fills.
	const growth = 16
	for want := min(size+1, trustedSize); ; want = min(size+1, growth*want) {
		dst = slices.Grow(dst, want-len(dst))
		// Unlike io.ReadFull, this tells the end of the stream from a stream that is cut short.
		for len(dst) < want {
			n, err := r.Read(dst[len(dst):want])
			dst = dst[:len(dst)+n]
			if errors.Is(err, io.EOF) {
				return dst, nil
			}
			if err != nil {
				return dst, err
			}
		}
		if want > size {
			return dst, nil
		}
	}
}
