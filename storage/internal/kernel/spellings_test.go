package kernel

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"
)

func TestOtherEnginesSpellings(t *testing.T) {
	schema := iceberg.NewSchema(0, eventFields...)
	for _, c := range [][3]string{
		{"write.parquet.compression-codec", "NONE", "uncompressed"},
		{"write.parquet.compression-codec", " lz4raw", "lz4_raw"},
		{"write.parquet.compression-codec", "", ""},
		{"write.delete.parquet.compression-codec", "Zstandard", "zstd"},
		{"write.parquet.compression-level", "-1", "6"},
		{"write.parquet.compression-level", "19", "9"},
		{"write.parquet.compression-level", "BEST_SPEED", "1"},
		{"write.parquet.page-version", "PARQUET_2_0", "v2"},
		{"write.parquet.row-group-size-bytes", "8589934592", "2147483647"},
		{"write.parquet.page-size-bytes", "1 MiB", "1048576"},
		{"write.parquet.bloom-filter-enabled.column.id", "yes", "false"},
		{"write.metadata.metrics.default", "truncate", "truncate(16)"},
		{"write.metadata.metrics.column.id", "all", ""},
		{"write.metadata.metrics.max-inferred-column-defaults", "-1", ""},
	} {
		props := iceberg.Properties{c[0]: c[1]}
		require.Equal(t, c[2], Respelled(props)[c[0]], c)
		_, err := DataOptions(Respelled(props), schema, nil)
		require.NoError(t, err, c)
		require.ErrorContains(t, CheckProperty(props, c[0], schema), c[0], "Sinter would store %q", c[1])
	}

	props := parquetProps("compression-codec", "zstd", "compression-level", "19")
	props["write.delete.parquet.compression-codec"] = "gzip"
	_, err := DeleteOptions(Respelled(props))
	require.NoError(t, err)

	opts, err := DataOptions(parquetProps("compression-codec", "LZ4"), schema, nil)
	require.NoError(t, err)
	require.Equal(t, format.Lz4Raw, opts.compressor.CompressionCodec())
}
