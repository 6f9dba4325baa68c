package codec

import (
	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/format"
)

// Quick is a Compressor for temporary files. It writes Snappy, and searches less than the one that New returns.
type Quick struct{}

// CompressionCodec implements Compressor.
func (Quick) CompressionCodec() format.CompressionCodec { return format.Snappy }

// Encode implements Compressor.
func (Quick) Encode(dst, src []byte) ([]byte, error) {
	if s2.MaxEncodedLen(len(src)) < 0 {
		return nil, s2.ErrTooLarge
	}
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}
