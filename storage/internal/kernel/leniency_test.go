package kernel

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// oneColumn returns a file whose only column has the field id 1 through a name mapping.
func oneColumn(t *testing.T, d *disk, stored arrow.DataType, json string) Source {
	values, _, err := array.FromJSON(memory.DefaultAllocator, stored, bytes.NewBufferString(json))
	require.NoError(t, err)
	schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: stored}}, nil)
	record := array.NewRecordBatch(schema, []arrow.Array{values}, int64(values.Len()))
	src := d.source(writeRecord(t, record, pqarrow.DefaultWriterProps()), values.Len())
	src.Mapping = iceberg.NameMapping{mapped(1, "x")}
	return src
}

func TestValuesAreReadIfTheyFit(t *testing.T) {
	for name, c := range map[string]struct {
		stored          arrow.DataType
		typ             iceberg.Type
		fits, tooLarge  string
		want            any
		wantInComplaint string
	}{
		"uint32": {arrow.PrimitiveTypes.Uint32, types.Int32, "[2147483647]", "[0, 2147483648]", int32(math.MaxInt32), "2147483648"},
		"uint64": {
			arrow.PrimitiveTypes.Uint64, types.Int64, "[9223372036854775807]", "[0, 18446744073709551615]",
			int64(math.MaxInt64), "18446744073709551615",
		},
		"binary": {arrow.BinaryTypes.Binary, iceberg.FixedTypeOf(2), `["AQI="]`, `["AQID"]`, []byte{1, 2}, "3 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			var d disk
			fields := []iceberg.NestedField{field(1, "x", c.typ)}
			requireReads(t, &d, oneColumn(t, &d, c.stored, c.fits), fields, []any{c.want})

			_, _, err := Rewrite(t.Context(), d.job(t, fields, nil, oneColumn(t, &d, c.stored, c.tooLarge)))
			require.ErrorIs(t, err, fault.ErrUnsupported)
			require.ErrorContains(t, err, c.wantInComplaint)
		})
	}
}

// withPages replaces the pages of a file that has one chunk.
func withPages(t *testing.T, file []byte, pages ...[]byte) []byte {
	body := slices.Concat(pages...)
	_, footer := splitFooter(editFooter(t, file, func(f *meta.Footer) {
		c := &f.Groups[0].Chunks[0]
		*c = meta.Chunk{Column: c.Column}
		c.Column.DataOffset = magicBytes
		c.Column.DictionaryOffset = 0
		c.Column.Size = int64(len(body))
	}))
	return joinFooter(append([]byte(meta.Magic), body...), footer)
}

func uncompressedPage(t *testing.T, h meta.PageHeader, body ...byte) []byte {
	h.Size = int32(len(body))
	h.UncompressedSize = h.Size
	header, err := meta.Encode(&h)
	require.NoError(t, err)
	return append(header, body...)
}

func TestBitPackedLevelsAndIndexPages(t *testing.T) {
	fields := []iceberg.NestedField{field(1, "l", &iceberg.ListType{ElementID: 2, Element: types.Int32})}
	rows := [][]any{{[]any{int32(7), nil}}, {[]any{}}, {nil}, {[]any{int32(9)}}}
	props := parquetProps("compression-codec", "uncompressed")
	file, _ := write(t, fields, props, rows)

	v1 := meta.DataPageV1{Entries: 5, RepEncoding: format.BitPacked, DefEncoding: format.BitPacked}
	file = withPages(t, file,
		uncompressedPage(t, meta.PageHeader{Type: format.IndexPage}, 1, 2, 3),
		uncompressedPage(t, meta.PageHeader{Type: format.DataPage, V1: thrift.New(v1)},
			0b0_1_0_0_0_000,              // repetition
			0b11_10_01_00, 0b11_00_00_00, // definition
			7, 0, 0, 0, 9, 0, 0, 0))

	var d disk
	requireReads(t, &d, d.source(file, len(rows)), fields, rows...)

	// A row group this large for the table would be spliced, if other readers agreed on its levels.
	props["write.parquet.row-group-size-bytes"] = "60"
	_, paths := d.rewrite(t, d.job(t, fields, props, d.source(file, len(rows))), rows)
	require.Equal(t, []string{"reencoded"}, paths.taken())
}

func TestSloppyFootersThatJavaReads(t *testing.T) {
	rows := events(3, 200)
	file, _ := write(t, eventFields, nil, rows)
	for name, edit := range map[string]func(*meta.Footer){
		"no count of rows": func(f *meta.Footer) { f.Rows = 0 },
		"chunks that are said to end early": func(f *meta.Footer) {
			f.CreatedBy = "parquet-mr"
			f.Groups[0].Chunks[1].Column.Size -= 15
		},
	} {
		t.Run(name, func(t *testing.T) {
			var d disk
			requireReads(t, &d, d.source(editFooter(t, file, edit), len(rows)), eventFields, rows...)
		})
	}

	t.Run("a dropped column in an unknown codec", func(t *testing.T) {
		var d disk
		lzo := editFooter(t, file, func(f *meta.Footer) { f.Groups[0].Chunks[1].Column.Codec = format.LZO })
		var ids [][]any
		for _, row := range rows {
			ids = append(ids, row[:1])
		}
		requireReads(t, &d, d.source(lzo, len(rows)), eventFields[:1], ids...)
	})
}

func TestFilesWithoutIDsOrMappingGoByPosition(t *testing.T) {
	file := writeArrow(t, []iceberg.NestedField{
		field(0, "a", types.Int32), field(0, "b", types.Int32), field(0, "s", structOf(field(0, "x", types.Int32))),
		field(0, "l", &iceberg.ListType{Element: types.Int32}),
	}, [][]any{{int32(1), int32(2), []any{int32(3)}, []any{int32(4)}}})

	var d disk
	fields := []iceberg.NestedField{field(2, "renamed", types.Int32), field(1, "A", types.Int32), field(5, "added", types.Int32),
		field(4, "l", &iceberg.ListType{ElementID: 6, Element: types.Int32})}
	requireReads(t, &d, d.source(file, 1), fields, []any{int32(2), int32(1), nil, []any{int32(4)}})

	for _, doubtful := range []iceberg.NestedField{
		field(1, "b", types.Int32), field(5, "b", types.Int32), field(3, "s", structOf(field(4, "x", types.Int32))),
		field(1, "renamed", types.Bool),
	} {
		_, _, err := read(t.Context(), d.source(file, 1), []iceberg.NestedField{doubtful})
		require.ErrorIs(t, err, fault.ErrUnsupported)
		require.ErrorContains(t, err, "schema.name-mapping.default")
	}
}
