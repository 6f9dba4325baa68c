package column

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/bloom/xxhash"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// Bloom says how a column's bloom filters are sized. Such a filter lets a reader skip a chunk that cannot hold the
// value that it looks for.
type Bloom struct {
	// FPP is the wanted rate of false positives.
	FPP float64
	// Distinct is the number of values to size for; 0 means those in the chunk.
	Distinct int64
	MaxBytes int
}

// blocks returns the number of blocks in a filter for so many distinct values. It is a power of two, as some
// readers require.
func (b *Bloom) blocks(distinct int64) int {
	// This is the usual formula for a filter that sets 8 bits for each value, in bytes.
	size := -float64(distinct) / math.Log(1-math.Pow(b.FPP, 1.0/8))
	n := 1
	for float64(n*bloom.BlockSize) < size && 2*n*bloom.BlockSize <= b.MaxBytes {
		n *= 2
	}
	return n
}

// build returns a filter with its header. It reorders hashes.
func (b *Bloom) build(hashes []uint64) ([]byte, error) {
	distinct := b.Distinct
	if distinct == 0 {
		slices.Sort(hashes)
		hashes = slices.Compact(hashes)
		distinct = int64(len(hashes))
	}

	filter := make(bloom.SplitBlockFilter, b.blocks(distinct))
	filter.InsertBulk(hashes)
	header, err := meta.Encode(&format.BloomFilterHeader{
		NumBytes:    int32(len(filter.Bytes())),
		Algorithm:   format.BloomFilterAlgorithm{Value: &format.SplitBlockAlgorithm{}},
		Hash:        format.BloomFilterHash{Value: &format.XxHash{}},
		Compression: format.BloomFilterCompression{Value: &format.BloomFilterUncompressed{}},
	})
	return append(header, filter.Bytes()...), err
}

// Accepts reports whether a stored filter, with its header, is whole, of the
// kind that build makes, and within the size limit.
func (b *Bloom) Accepts(stored []byte) bool {
	var h format.BloomFilterHeader
	headerSize, err := meta.Decode(stored, &h)
	if err != nil {
		return false
	}
	_, uncompressed := h.Compression.Value.(*format.BloomFilterUncompressed)
	if !uncompressed || h.Algorithm.Value == nil || h.Hash.Value == nil {
		return false
	}

	size := int(h.NumBytes)
	whole := size == len(stored)-headerSize && size > 0 && size%bloom.BlockSize == 0
	return whole && size <= b.MaxBytes
}

func appendHashes(hashes []uint64, v *Values) []uint64 {
	for i := range v.Len() {
		hashes = append(hashes, xxhash.Sum64(v.At(i)))
	}
	return hashes
}
