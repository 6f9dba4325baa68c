package verify

import (
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/codec"
)

// This file teaches Arrow's reader two things that other writers do, and Sinter does not.

func init() {
	compress.RegisterCodec(compress.Codecs.Lz4, oldLZ4{})

	all := compress.Codecs
	for _, id := range []compress.Compression{all.Snappy, all.Gzip, all.Brotli, all.Lz4Raw} {
		if c, err := compress.GetCodec(id); err == nil {
			compress.RegisterCodec(id, takesNothing{c})
		}
	}
}

// oldLZ4 is the codec LZ4. Borrowing the kernel's code for it cannot hide a fault in an output, which never has it.
type oldLZ4 struct {
	compress.Codec // nil, because nothing is compressed with it
}

// DecodeWithError implements compress.ErrorCodec.
func (oldLZ4) DecodeWithError(dst, src []byte) ([]byte, error) {
	var buf []byte
	page, err := codec.Decompress(format.Lz4, &buf, src, len(dst))
	return dst[:copy(dst, page)], err
}

// takesNothing is a codec that reads no bytes as no bytes, which is how parquet-java stores a V2 page of NULLs.
type takesNothing struct{ compress.Codec }

// DecodeWithError implements compress.ErrorCodec.
func (c takesNothing) DecodeWithError(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return compress.Decode(c.Codec, dst, src)
}
