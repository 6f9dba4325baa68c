package kernel

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	arrowpq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/budget"
)

var seeds = flag.Uint64("seeds", 100, "how many random tables TestRandomTables rewrites")

var arrowCodecs = map[string]compress.Compression{
	"zstd": compress.Codecs.Zstd, "snappy": compress.Codecs.Snappy, "gzip": compress.Codecs.Gzip,
	"uncompressed": compress.Codecs.Uncompressed, "lz4_raw": compress.Codecs.Lz4Raw, "brotli": compress.Codecs.Brotli,
}

// A randomTable is files of several writers and schemas, and their live rows.
type randomTable struct {
	*generator
	disk
	versions [][]iceberg.NestedField
	codec    string
	pageRows int
	lineage  bool

	inputs []Source
	want   [][]any
}

func TestRandomTables(t *testing.T) {
	for seed := range *seeds {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			table := newRandomTable(seed)
			for range 1 + table.IntN(5) {
				table.addFile(t)
			}
			job := table.job(t, table.fields(), table.properties(), table.inputs...)
			job.Budget = budget.New(pick[int64](table.generator, 1<<17, 1<<20, 1<<30, 1<<30), 1+table.IntN(4))
			job.TargetSize = pick[int64](table.generator, 0, 0, 20_000)
			_, paths := table.rewrite(t, job, table.want)
			require.Zero(t, paths.Fallback)
		})
	}
}

func newRandomTable(seed uint64) *randomTable {
	g := newGenerator(seed)
	table := &randomTable{generator: g, versions: [][]iceberg.NestedField{g.fields(3, 6)}}
	for range g.IntN(3) {
		table.versions = append(table.versions, g.evolve(table.versions[len(table.versions)-1]))
	}
	table.codec = table.anyCodec()
	table.pageRows = pick(g, 7, 50, 200)
	table.lineage = g.oneIn(3)
	return table
}

func (r *randomTable) anyCodec() string {
	return pick(r.generator, "zstd", "zstd", "snappy", "snappy", "gzip", "uncompressed", "uncompressed", "lz4_raw", "brotli")
}

func (r *randomTable) fields() []iceberg.NestedField {
	fields := r.versions[len(r.versions)-1]
	if r.lineage {
		return slices.Concat(fields, lineageFields)
	}
	return fields
}

var lineageFields = []iceberg.NestedField{iceberg.RowID(), iceberg.LastUpdatedSequenceNumber()}

func (r *randomTable) properties() iceberg.Properties {
	props := iceberg.Properties{
		"write.parquet.compression-codec": r.codec,
		"write.metadata.metrics.default":  "truncate(16)",
	}
	for _, choice := range [][]string{
		{"page-row-limit", strconv.Itoa(r.pageRows), strconv.Itoa(r.pageRows), strconv.Itoa(r.pageRows)},
		{"row-group-size-bytes", "3000", "10000", "40000"},
		{"page-size-bytes", "300", "", ""},
		{"dict-size-bytes", "200", ""},
		{"page-version", "v1", "v2", ""},
	} {
		if i := r.IntN(len(choice)); i > 0 && choice[i] != "" {
			props["write.parquet."+choice[0]] = choice[i]
		}
	}
	for _, f := range r.fields() {
		props["write.parquet.bloom-filter-enabled.column."+f.Name] = fmt.Sprint(r.oneIn(3))
	}
	return props
}

func (r *randomTable) addFile(t *testing.T) {
	g := r.generator
	g.distinct = pick[uint64](g, 1, 5, 100, 1<<40, 1<<40)
	g.nulls = pick(g, 1, 2, 10, 10, 1<<30)
	fields := pick(g, r.versions...)
	if r.lineage && g.oneIn(2) {
		fields = slices.Concat(fields, lineageFields)
	}
	rows := g.rows(fields, pick(g, 0, 1, 9, 100, 100, 400, 400))
	src := r.newSource(t, fields, rows)
	src.Sequence = g.Int64N(100)
	if !g.oneIn(4) {
		src.FirstRowID = new(g.Int64N(1 << 40))
	}
	deleted := r.deletes(len(rows))
	src.Deleted = func(context.Context) (*roaring64.Bitmap, error) { return deleted, nil }

	var live [][]any
	var positions []int64
	for pos, row := range rows {
		if deleted != nil && deleted.Contains(uint64(pos)) {
			continue
		}
		row = project(row, fields, r.fields())
		if r.lineage && src.FirstRowID != nil {
			n := len(row)
			row[n-2] = cmp.Or[any](row[n-2], *src.FirstRowID+int64(pos))
			row[n-1] = cmp.Or[any](row[n-1], src.Sequence)
		}
		live = append(live, row)
		positions = append(positions, int64(pos))
	}
	got, gotPositions, err := read(t.Context(), src, r.fields())
	require.NoError(t, err)
	requireRows(t, live, got)
	require.Equal(t, positions, gotPositions)
	r.inputs = append(r.inputs, src)
	r.want = append(r.want, live...)
}

func (r *randomTable) newSource(t *testing.T, fields []iceberg.NestedField, rows [][]any) Source {
	if r.oneIn(5) {
		return r.avroSource(r.writeAvro(t, fields, rows), len(rows))
	}
	file, metrics := r.writeFile(t, fields, rows)
	src := r.source(file, len(rows))
	src.Metrics = func() Metrics { return metrics }
	return src
}

func (r *randomTable) deletes(rows int) *roaring64.Bitmap {
	deleted := roaring64.New()
	switch n := uint64(rows); r.IntN(9) {
	case 0:
		deleted.AddRange(0, n+5)
	case 1:
		deleted.AddRange(n/4, n/2)
	case 2:
		deleted.Add(r.Uint64N(n + 1))
	case 3:
		for range n / 2 {
			deleted.Add(r.Uint64N(n))
		}
	case 4, 5:
		return nil
	}
	return deleted
}

func (r *randomTable) writeFile(t *testing.T, fields []iceberg.NestedField, rows [][]any) ([]byte, Metrics) {
	g := r.generator
	if g.oneIn(2) {
		file, out := write(t, fields, r.properties(), rows)
		if len(rows) > 0 {
			checkFile(t, file, out, fields, rows)
		}
		if g.oneIn(3) {
			return r.transcode(t, file), out.Metrics
		}
		return file, out.Metrics
	}
	props := []arrowpq.WriterProperty{
		arrowpq.WithCompression(arrowCodecs[pick(g, r.codec, r.codec, r.codec, r.anyCodec())]),
		arrowpq.WithDataPageVersion(pick(g, arrowpq.DataPageV1, arrowpq.DataPageV2)),
		arrowpq.WithDictionaryDefault(g.oneIn(2)),
		arrowpq.WithDictionaryPageSizeLimit(pick[int64](g, 300, 1<<20)),
		arrowpq.WithBatchSize(int64(r.pageRows)),
		arrowpq.WithDataPageSize(pick[int64](g, 1, 1, 1<<20)),
		arrowpq.WithMaxRowGroupLength(pick[int64](g, 150, 1000)),
		arrowpq.WithStats(!g.oneIn(4)),
		arrowpq.WithMaxStatsSize(pick[int64](g, 20, 4096)),
		arrowpq.WithPageIndexEnabled(g.oneIn(2)),
		arrowpq.WithStoreDecimalAsInteger(g.oneIn(2)),
	}
	for _, f := range fields {
		// arrow-go misplaces run-length encoded booleans among NULLs, and after its first batch.
		sound := !f.Type.Equals(types.Bool) || f.Required && len(rows) <= min(r.pageRows, 150)
		if choices := otherEncodings[f.Type.String()]; choices != nil && g.oneIn(2) && sound {
			props = append(props, arrowpq.WithDictionaryFor(f.Name, false), arrowpq.WithEncodingFor(f.Name, pick(g, choices...)))
		}
	}
	return writeArrow(t, fields, rows, props...), Metrics{}
}

var otherEncodings = map[string][]arrowpq.Encoding{
	"boolean":  {arrowpq.Encodings.RLE},
	"int":      {arrowpq.Encodings.DeltaBinaryPacked, arrowpq.Encodings.ByteStreamSplit},
	"long":     {arrowpq.Encodings.DeltaBinaryPacked, arrowpq.Encodings.ByteStreamSplit},
	"date":     {arrowpq.Encodings.DeltaBinaryPacked},
	"time":     {arrowpq.Encodings.DeltaBinaryPacked},
	"float":    {arrowpq.Encodings.ByteStreamSplit},
	"double":   {arrowpq.Encodings.ByteStreamSplit},
	"string":   {arrowpq.Encodings.DeltaByteArray, arrowpq.Encodings.DeltaLengthByteArray},
	"binary":   {arrowpq.Encodings.DeltaByteArray, arrowpq.Encodings.DeltaLengthByteArray},
	"fixed[3]": {arrowpq.Encodings.ByteStreamSplit},
}

// transcode has parquet-go write a file again.
func (r *randomTable) transcode(t *testing.T, file []byte) []byte {
	f := openParquet(t, file)
	var buf bytes.Buffer
	w := parquet.NewWriter(&buf, f.Schema(), parquet.DataPageVersion(1+r.IntN(2)), parquet.PageBufferSize(500))
	for _, g := range f.RowGroups() {
		rows := g.Rows()
		_, err := parquet.CopyRows(w, struct{ parquet.RowReader }{rows})
		require.NoError(t, err)
		require.NoError(t, rows.Close())
	}
	require.NoError(t, w.Close())
	return buf.Bytes()
}
