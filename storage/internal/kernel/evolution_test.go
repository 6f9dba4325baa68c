package kernel

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// requireReads expects the same rows from the Reader and from Rewrite.
func requireReads(t *testing.T, d *disk, src Source, fields []iceberg.NestedField, want ...[]any) Paths {
	t.Helper()
	got, _, err := read(t.Context(), src, fields)
	require.NoError(t, err)
	requireRows(t, want, got)
	_, paths := d.rewrite(t, d.job(t, fields, nil, src), want)
	return paths
}

func mapped(id int, name string, fields ...iceberg.MappedField) iceberg.MappedField {
	return iceberg.MappedField{FieldID: &id, Names: []string{name}, Fields: fields}
}

func structOf(fields ...iceberg.NestedField) *iceberg.StructType {
	return &iceberg.StructType{FieldList: fields}
}

func TestAbsentFieldsResolveInOrder(t *testing.T) {
	file := writeArrow(t, []iceberg.NestedField{
		field(0, "a", types.String), field(0, "b", types.String), field(0, "s", structOf(field(0, "x", types.Int32))),
	}, [][]any{{"stored", "stored", []any{int32(1)}}, {"stored", nil, nil}})
	fields := []iceberg.NestedField{
		field(1, "constant", types.String), field(2, "mapped", types.String), field(3, "default", types.String),
		field(4, "null_constant", types.String), field(5, "null", types.String),
		field(6, "struct", structOf(field(7, "x", types.Int64), field(8, "default", types.String))),
		field(9, "partition", structOf(field(10, "key", types.Date), field(11, "other", types.Date))),
	}
	for i := range 4 {
		fields[i].InitialDefault = "default"
	}
	fields[5].Type.(*iceberg.StructType).FieldList[1].InitialDefault = "default"
	var d disk
	src := d.source(file, 2)

	_, _, err := read(t.Context(), src, fields)
	require.ErrorIs(t, err, fault.ErrUnsupported)
	require.ErrorContains(t, err, "schema.name-mapping.default")

	src.Constants = map[int]any{1: "constant", 4: nil, 10: iceberg.Date(3)}
	src.Mapping = iceberg.NameMapping{mapped(1, "a"), mapped(2, "b"), mapped(6, "s", mapped(7, "x"))}
	requireReads(t, &d, src, fields,
		[]any{"constant", "stored", "default", nil, nil, []any{int64(1), "default"}, []any{iceberg.Date(3), nil}},
		[]any{"constant", nil, "default", nil, nil, nil, []any{iceberg.Date(3), nil}})
}

func TestConstantsWinOverStoredColumnsAndThoseOverTheMapping(t *testing.T) {
	file, _ := write(t, []iceberg.NestedField{field(1, "a", types.String)}, nil, [][]any{{"stored"}})
	var d disk
	src := d.source(file, 1)
	src.Constants = map[int]any{1: "constant"}
	src.Mapping = iceberg.NameMapping{mapped(2, "a")}
	fields := []iceberg.NestedField{field(1, "old", types.String), field(2, "a", types.String)}
	requireReads(t, &d, src, fields, []any{"constant", nil})
	src.PreferStored = true
	requireReads(t, &d, src, fields, []any{"stored", nil})
}

func TestConstantsInsideAStructAndOfAWiderType(t *testing.T) {
	fields := []iceberg.NestedField{field(1, "s", structOf(field(2, "n", types.Int32))), field(3, "f", types.Float32)}
	file, _ := write(t, fields, nil, [][]any{{[]any{int32(1)}, float32(1)}, {nil, nil}})
	var d disk
	src := d.source(file, 2)
	src.Constants = map[int]any{2: int64(7), 3: 0.5}
	requireReads(t, &d, src, fields, []any{[]any{int32(7)}, float32(0.5)}, []any{nil, float32(0.5)})
}

func TestInitialDefaultsFromMetadata(t *testing.T) {
	file, _ := write(t, eventFields, nil, events(1, 1))
	id := uuid.MustParse("f79c3e09-677c-4bbd-a479-3f349cb785e7")
	for _, c := range []struct {
		typ, value string
		want       any
	}{
		{"boolean", `true`, true},
		{"int", `-34`, int32(-34)},
		{"long", `34000000000`, int64(34e9)},
		{"long", `9007199254740993`, fault.ErrInvalid},
		{"long", `"9007199254740993"`, int64(9007199254740993)},
		{"int", `3000000000`, fault.ErrInvalid},
		{"date", `"+10000-01-01"`, iceberg.Date(2932897)},
		{"date", `"-0001-12-31"`, iceberg.Date(-719529)},
		{"timestamp_ns", `"2300-01-01T00:00"`, fault.ErrInvalid},
		{"float", `0.1`, float32(0.1)},
		{"double", `1e300`, 1e300},
		{"decimal(30,2)", `"-14.20"`, iceberg.Decimal{Val: decimal128.FromI64(-1420), Scale: 2}},
		{"date", `"1969-12-31"`, iceberg.Date(-1)},
		{"date", `"soon"`, fault.ErrInvalid},
		{"time", `"00:00:01.000002"`, iceberg.Time(1_000_002)},
		{"timestamp", `"1970-01-01T00:01"`, iceberg.Timestamp(60e6)},
		{"timestamptz", `"1970-01-01T00:00:01.5+00:00"`, iceberg.Timestamp(15e5)},
		{"timestamp_ns", `"1970-01-01T00:00:00.000000007"`, iceberg.TimestampNano(7)},
		{"string", `""`, ""},
		{"uuid", `"` + id.String() + `"`, id},
		{"fixed[2]", `"00FF"`, []byte{0, 0xff}},
		{"binary", `"0a"`, []byte{10}},
	} {
		t.Run(c.typ, func(t *testing.T) {
			var f iceberg.NestedField
			require.NoError(t, json.Unmarshal([]byte(`{"id":20,"name":"x","required":true,"type":"`+c.typ+`","initial-default":`+c.value+`}`), &f))
			var d disk
			if want, ok := c.want.(error); ok {
				_, _, err := read(t.Context(), d.source(file, 1), []iceberg.NestedField{f})
				require.ErrorIs(t, err, want)
				return
			}
			requireReads(t, &d, d.source(file, 1), []iceberg.NestedField{f}, []any{c.want})
		})
	}
}

func TestNestedInitialDefaults(t *testing.T) {
	const added = `{"id":20,"name":"m","required":false,
		"initial-default":{"keys":["a","b","c"],"values":[[{"24":1},{}],[],null]},
		"type":{"type":"map","key-id":21,"key":"string","value-id":22,"value-required":false,
			"value":{"type":"list","element-id":23,"element-required":true,
				"element":{"type":"struct","fields":[{"id":24,"name":"x","type":"int","required":true,"initial-default":7}]}}}}`
	var m iceberg.NestedField
	require.NoError(t, json.Unmarshal([]byte(added), &m))
	want := [][2]any{{"a", []any{[]any{int32(1)}, []any{int32(7)}}}, {"b", []any{}}, {"c", nil}}

	x := field(2, "x", types.Int32)
	file, _ := write(t, []iceberg.NestedField{field(1, "s", structOf(x))}, nil, [][]any{{[]any{int32(1)}}, {nil}, {[]any{nil}}})
	var d disk
	requireReads(t, &d, d.source(file, 3), []iceberg.NestedField{m}, []any{want}, []any{want}, []any{want})
	requireReads(t, &d, d.source(file, 3), []iceberg.NestedField{field(1, "s", structOf(x, m))},
		[]any{[]any{int32(1), want}}, []any{nil}, []any{[]any{nil, want}})
}

func TestColumnsThatCannotBeRead(t *testing.T) {
	file, _ := write(t, []iceberg.NestedField{field(1, "a", types.Int64), field(2, "d", types.Date)}, nil, [][]any{{nil, iceberg.Date(math.MaxInt32)}})
	for name, c := range map[string]struct {
		field iceberg.NestedField
		want  error
	}{
		"narrowed":          {field(1, "a", types.Int32), fault.ErrUnsupported},
		"other shape":       {field(1, "a", structOf(field(3, "x", types.Int64))), fault.ErrUnsupported},
		"date out of range": {field(2, "d", iceberg.TimestampNsType{}), fault.ErrUnsupported},
		"not a variant":     {field(1, "a", iceberg.VariantType{}), fault.ErrUnsupported},
		"NULL in required":  {required(1, "a", types.Int64), fault.ErrDamaged},
		"absent required":   {required(3, "b", types.Int64), fault.ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			var d disk
			_, _, err := Rewrite(t.Context(), d.job(t, []iceberg.NestedField{c.field}, nil, d.source(file, 1)))
			require.ErrorIs(t, err, c.want)
			require.ErrorContains(t, err, "column "+c.field.Name)
		})
	}
}

func TestUnknownTypeIsNotStored(t *testing.T) {
	fields := []iceberg.NestedField{field(1, "u", iceberg.UnknownType{}), field(2, "a", types.Int32)}
	file, _ := write(t, fields, nil, [][]any{{nil, int32(1)}})
	require.Len(t, openParquet(t, file).Schema().Fields(), 1)
	var d disk
	got, _, err := read(t.Context(), d.source(file, 1), fields)
	require.NoError(t, err)
	require.Equal(t, [][]any{{nil, int32(1)}}, got)
	fields[0].Type = types.String
	requireReads(t, &d, d.source(file, 1), fields, []any{nil, int32(1)})
}

func TestLegacyValuesTakeTheFallback(t *testing.T) {
	for name, c := range map[string]struct {
		stored arrow.DataType
		json   string
		int96  bool
		typ    iceberg.Type
		want   any
	}{
		"INT96":        {arrow.FixedWidthTypes.Timestamp_ns, `[86400000001999]`, true, types.TimestampTz, iceberg.Timestamp(86400000001)},
		"milliseconds": {arrow.FixedWidthTypes.Timestamp_ms, `[-5]`, false, types.TimestampTz, iceberg.Timestamp(-5000)},
		"nanoseconds":  {arrow.FixedWidthTypes.Timestamp_ns, `[-1]`, false, types.TimestampTz, iceberg.Timestamp(-1)},
		"time":         {arrow.FixedWidthTypes.Time32ms, `[7]`, false, types.Time, iceberg.Time(7000)},
		"unsigned":     {arrow.PrimitiveTypes.Uint32, `[4000000000]`, false, types.Int64, int64(4e9)},
	} {
		t.Run(name, func(t *testing.T) {
			values, _, err := array.FromJSON(memory.DefaultAllocator, c.stored, bytes.NewBufferString(c.json))
			require.NoError(t, err)
			record := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "x", Type: c.stored}}, nil), []arrow.Array{values}, 1)
			var d disk
			src := d.source(writeRecord(t, record, pqarrow.NewArrowWriterProperties(pqarrow.WithDeprecatedInt96Timestamps(c.int96))), 1)
			src.Mapping = iceberg.NameMapping{mapped(1, "x")}
			paths := requireReads(t, &d, src, []iceberg.NestedField{field(1, "x", c.typ)}, []any{c.want})
			require.Equal(t, []string{"fallback"}, paths.taken())
		})
	}
}

func TestLegacyLists(t *testing.T) {
	t.Run("two levels", func(t *testing.T) {
		fields := []iceberg.NestedField{field(1, "l", &iceberg.ListType{ElementID: 2, Element: types.Int32, ElementRequired: true})}
		rows := [][]any{{[]any{int32(1), int32(2)}}, {nil}, {[]any{}}}
		file, _ := write(t, fields, nil, rows)
		file = editFooter(t, file, func(f *meta.Footer) {
			f.Schema = slices.Delete(f.Schema, 2, 3)
			f.Schema[2].Repetition.Set(format.Repeated)
		})
		var d disk
		fields[0].Type = &iceberg.ListType{ElementID: 2, Element: types.Int32}
		requireReads(t, &d, d.source(file, 3), fields, rows...)
	})
	t.Run("bare repeated group", func(t *testing.T) {
		type item struct{ X int32 }
		type row struct{ Items []item }
		var buf bytes.Buffer
		require.NoError(t, parquet.Write(&buf, []row{{[]item{{1}, {2}}}, {}}))
		var d disk
		src := d.source(buf.Bytes(), 2)
		src.Mapping = iceberg.NameMapping{mapped(1, "Items", mapped(2, "element", mapped(3, "X")))}
		fields := []iceberg.NestedField{field(1, "items", &iceberg.ListType{ElementID: 2, Element: structOf(field(3, "x", types.Int32))})}
		requireReads(t, &d, src, fields, []any{[]any{[]any{int32(1)}, []any{int32(2)}}}, []any{[]any{}})
	})
}
