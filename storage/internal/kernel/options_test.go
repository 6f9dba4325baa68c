package kernel

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
)

func TestBadPropertiesAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"write.parquet.compression-codec", "lzo", "brotli, gzip, lz4_raw, snappy, uncompressed, zstd"},
		{"write.parquet.compression-level", "10", "from 0 to 9"},
		{"write.parquet.row-group-size-bytes", "0", "whole number"},
		{"write.parquet.page-size-bytes", "1MB", "whole number"},
		{"write.parquet.page-row-limit", "-1", "whole number"},
		{"write.parquet.dict-size-bytes", "", "whole number"},
		{"write.parquet.page-version", "3", "v1, v2"},
		{"write.parquet.bloom-filter-enabled.column.kind", "yes", "true, false"},
		{"write.parquet.bloom-filter-fpp.column.id", "1", "between 0 and 1"},
		{"write.parquet.bloom-filter-ndv.column.id", "0", "whole number"},
		{"write.parquet.bloom-filter-max-bytes", "x", "whole number"},
		{"write.parquet.stats-enabled.column.id", "0", "true, false"},
		{"write.metadata.metrics.default", "truncate(0)", "none, counts, truncate(N), full"},
		{"write.metadata.metrics.column.id", "16", "none, counts, truncate(N), full"},
		{"write.metadata.metrics.max-inferred-column-defaults", "many", "whole number"},
	} {
		props := iceberg.Properties{"write.parquet.bloom-filter-enabled.column.id": "true", c[0]: c[1]}
		_, err := DataOptions(props, iceberg.NewSchema(0, eventFields...), nil)
		require.ErrorIs(t, err, fault.ErrInvalid, c[0])
		require.ErrorContains(t, err, c[0])
		require.ErrorContains(t, err, c[2])
	}
}

func TestDeleteOptionsFallBack(t *testing.T) {
	opts, err := DeleteOptions(iceberg.Properties{
		"write.parquet.compression-codec": "snappy", "write.delete.parquet.compression-codec": "ZSTD",
		"write.parquet.page-row-limit": "7",
	})
	require.NoError(t, err)
	require.Equal(t, format.Zstd, opts.compressor.CompressionCodec())
	require.Equal(t, 7, opts.pageRows.n)

	_, err = DeleteOptions(iceberg.Properties{"write.delete.parquet.page-version": "v3"})
	require.ErrorContains(t, err, "write.delete.parquet.page-version")
}

func TestEncodingProperties(t *testing.T) {
	rows := events(1, 3000)
	chunks := func(props iceberg.Properties) []format.ColumnChunk {
		file, _ := write(t, eventFields, props, rows)
		return openParquet(t, file).Metadata().RowGroups[0].Columns
	}
	pages := func(kind format.PageType, e format.Encoding, n int32) format.PageEncodingStats {
		return format.PageEncodingStats{PageType: kind, Encoding: e, Count: n}
	}
	require.Equal(t, format.Gzip, chunks(nil)[0].MetaData.Codec)
	require.Contains(t, chunks(parquetProps("page-row-limit", "1000", "page-version", "v2"))[1].MetaData.EncodingStats,
		pages(format.DataPageV2, format.RLEDictionary, 3))
	require.Contains(t, chunks(parquetProps("page-size-bytes", "6500"))[0].MetaData.EncodingStats, pages(format.DataPage, format.Plain, 4))
	require.Zero(t, chunks(parquetProps("dict-encoding-enabled.column.kind", "false"))[1].MetaData.DictionaryPageOffset)
	require.Less(t, chunks(parquetProps("row-group-size-bytes", "10000"))[0].MetaData.NumValues, int64(1500))

	quiet := chunks(parquetProps("stats-enabled.column.id", "false"))
	require.Zero(t, quiet[0].MetaData.Statistics)
	require.Zero(t, quiet[0].ColumnIndexOffset)
	require.NotZero(t, quiet[1].ColumnIndexOffset)

	bloom := func(pairs ...string) int32 {
		return chunks(parquetProps(append(pairs, "bloom-filter-enabled.column.id", "true")...))[0].MetaData.BloomFilterLength &^ 31
	}
	require.EqualValues(t, 4096, bloom())
	require.EqualValues(t, 8192, bloom("bloom-filter-fpp.column.id", "0.001"))
	require.EqualValues(t, 131072, bloom("bloom-filter-ndv.column.id", "100000"))
	require.EqualValues(t, 512, bloom("bloom-filter-max-bytes", "1000"))
}

func TestMetricsModes(t *testing.T) {
	long := strings.Repeat("x", 100)
	fields := []iceberg.NestedField{
		field(1, "s", structOf(field(4, "inner", types.String))), field(2, "a", types.String), field(3, "b", types.String),
	}
	// Each column gives the length of its bounds, 0 for counts, or -1 for nothing.
	for name, c := range map[string]struct {
		props       map[string]string
		sorted      []int
		a, b, inner int
	}{
		"default":           {a: 16, b: 16, inner: 16},
		"by column":         {props: map[string]string{"column.a": "full", "column.b": "none", "column.s.inner": "Truncate(3)"}, a: 100, b: -1, inner: 3},
		"sorted":            {props: map[string]string{"default": "counts"}, sorted: []int{3}, b: 16},
		"sorted overridden": {props: map[string]string{"default": "none", "column.b": "counts"}, sorted: []int{3}, a: -1, inner: -1},
		"wide":              {props: map[string]string{"max-inferred-column-defaults": "2"}, a: 16, b: 16, inner: -1},
		"wide with default": {props: map[string]string{"max-inferred-column-defaults": "1", "default": "full"}, a: 100, b: 100, inner: 100},
	} {
		t.Run(name, func(t *testing.T) {
			props := parquetProps("row-group-size-bytes", "400", "page-row-limit", "1")
			file, _ := write(t, fields, parquetProps("page-row-limit", "1"), slices.Repeat([][]any{{[]any{long}, long, long}}, 2))
			for key, value := range c.props {
				props["write.metadata.metrics."+key] = value
			}
			var d disk
			job := d.job(t, fields, nil, d.source(file, 2))
			var err error
			job.Options, err = DataOptions(props, job.Schema, c.sorted)
			require.NoError(t, err)
			outputs, paths, err := Rewrite(t.Context(), job)
			require.NoError(t, err)
			require.Equal(t, []string{"spliced"}, paths.taken())
			m := outputs[0].Metrics
			for id, want := range map[int]int{2: c.a, 3: c.b, 4: c.inner} {
				require.Equal(t, want >= 0, m.ValueCounts[id] == 2, "field %d", id)
				require.Equal(t, want >= 0, m.ColumnSizes[id] > 0, "field %d", id)
				require.Len(t, m.Lower[id], max(want, 0), "field %d", id)
				require.Len(t, m.Upper[id], max(want, 0), "field %d", id)
			}
		})
	}
}
