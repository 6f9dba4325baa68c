package verify

import (
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/stretchr/testify/require"
)

func TestEveryCodecReadsAnEmptyPage(t *testing.T) {
	all := compress.Codecs
	for _, id := range []compress.Compression{all.Snappy, all.Gzip, all.Brotli, all.Zstd, all.Lz4, all.Lz4Raw} {
		c, err := compress.GetCodec(id)
		require.NoError(t, err)
		page, err := compress.Decode(c, nil, nil)
		require.NoError(t, err, id)
		require.Empty(t, page, id)
	}
}
