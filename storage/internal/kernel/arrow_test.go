package kernel

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

// This file writes and reads rows with arrow-go, which shares no code with the
// kernel.

func arrowFields(fields []iceberg.NestedField) []arrow.Field {
	var out []arrow.Field
	for _, f := range fields {
		field := arrow.Field{Name: f.Name, Type: arrowType(f.Type), Nullable: !f.Required}
		if f.ID > 0 {
			field.Metadata = arrow.MetadataFrom(map[string]string{"PARQUET:field_id": strconv.Itoa(f.ID)})
		}
		out = append(out, field)
	}
	return out
}

func arrowType(t iceberg.Type) arrow.DataType {
	switch t := t.(type) {
	case *iceberg.StructType:
		return arrow.StructOf(arrowFields(t.FieldList)...)
	case *iceberg.ListType:
		return arrow.ListOfField(arrowFields(t.Fields())[0])
	case *iceberg.MapType:
		f := arrowFields(t.Fields())
		return arrow.MapOfWithMetadata(f[0].Type, f[0].Metadata, f[1].Type, f[1].Metadata)
	case iceberg.FixedType:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.Len()}
	case iceberg.DecimalType:
		return &arrow.Decimal128Type{Precision: int32(t.Precision()), Scale: int32(t.Scale())}
	}
	return map[string]arrow.DataType{
		"boolean": arrow.FixedWidthTypes.Boolean, "int": arrow.PrimitiveTypes.Int32, "long": arrow.PrimitiveTypes.Int64,
		"float": arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64,
		"date": arrow.FixedWidthTypes.Date32, "time": arrow.FixedWidthTypes.Time64us,
		"timestamp": &arrow.TimestampType{Unit: arrow.Microsecond}, "timestamptz": arrow.FixedWidthTypes.Timestamp_us,
		"timestamp_ns": &arrow.TimestampType{Unit: arrow.Nanosecond}, "timestamptz_ns": arrow.FixedWidthTypes.Timestamp_ns,
		"string": arrow.BinaryTypes.String, "binary": arrow.BinaryTypes.Binary, "uuid": &arrow.FixedSizeBinaryType{ByteWidth: 16},
	}[t.String()]
}

func appendArrow(b array.Builder, value any) {
	switch v := value.(type) {
	case nil:
		b.AppendNull()
	case []any:
		if s, ok := b.(*array.StructBuilder); ok {
			s.Append(true)
			for i, e := range v {
				appendArrow(s.FieldBuilder(i), e)
			}
			return
		}
		b.(*array.ListBuilder).Append(true)
		for _, e := range v {
			appendArrow(b.(*array.ListBuilder).ValueBuilder(), e)
		}
	case [][2]any:
		m := b.(*array.MapBuilder)
		m.Append(true)
		for _, p := range v {
			appendArrow(m.KeyBuilder(), p[0])
			appendArrow(m.ItemBuilder(), p[1])
		}
	case bool:
		put(b, v)
	case int32:
		put(b, v)
	case int64:
		put(b, v)
	case float32:
		put(b, v)
	case float64:
		put(b, v)
	case string:
		put(b, v)
	case []byte:
		put(b, v)
	case uuid.UUID:
		put(b, v[:])
	case iceberg.Date:
		put(b, arrow.Date32(v))
	case iceberg.Time:
		put(b, arrow.Time64(v))
	case iceberg.Timestamp:
		put(b, arrow.Timestamp(v))
	case iceberg.TimestampNano:
		put(b, arrow.Timestamp(v))
	case iceberg.Decimal:
		put(b, v.Val)
	}
}

func put[T any](b array.Builder, v T) { b.(interface{ Append(T) }).Append(v) }

func writeArrow(t testing.TB, fields []iceberg.NestedField, rows [][]any, props ...parquet.WriterProperty) []byte {
	t.Helper()
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(arrowFields(fields), nil))
	for _, row := range rows {
		for i, v := range row {
			appendArrow(b.Field(i), v)
		}
	}
	return writeRecord(t, b.NewRecordBatch(), pqarrow.DefaultWriterProps(), props...)
}

func writeRecord(t testing.TB, record arrow.RecordBatch, arrowProps pqarrow.ArrowWriterProperties, props ...parquet.WriterProperty) []byte {
	t.Helper()
	var buf bytes.Buffer
	w, err := pqarrow.NewFileWriter(record.Schema(), &buf, parquet.NewWriterProperties(props...), arrowProps)
	require.NoError(t, err)
	require.NoError(t, w.Write(record))
	require.NoError(t, w.Close())
	return buf.Bytes()
}

// readArrow reads a file that must have exactly the given fields.
func readArrow(t testing.TB, file []byte, fields []iceberg.NestedField) [][]any {
	t.Helper()
	table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(file), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	requireFields(t, fields, table.Schema().Fields())
	rows := make([][]any, table.NumRows())
	for c, f := range fields {
		row := 0
		for _, chunk := range table.Column(c).Data().Chunks() {
			for i := range chunk.Len() {
				rows[row] = append(rows[row], arrowValue(chunk, i, f.Type))
				row++
			}
		}
	}
	return rows
}

func requireFields(t testing.TB, want []iceberg.NestedField, got []arrow.Field) {
	t.Helper()
	require.Len(t, got, len(want))
	for i, f := range want {
		id, _ := got[i].Metadata.GetValue("PARQUET:field_id")
		require.Equal(t, []any{strconv.Itoa(f.ID), f.Name, f.Required}, []any{id, got[i].Name, !got[i].Nullable})
		switch typ := got[i].Type.(type) {
		case *arrow.MapType:
			requireFields(t, f.Type.(iceberg.NestedType).Fields(), []arrow.Field{typ.KeyField(), typ.ItemField()})
		case *arrow.StructType, *arrow.ListType:
			requireFields(t, f.Type.(iceberg.NestedType).Fields(), typ.(arrow.NestedType).Fields())
		case arrow.ExtensionType:
			require.Equal(t, types.UUID, f.Type)
		default:
			require.Equal(t, arrowType(f.Type).String(), typ.String())
		}
	}
}

func arrowValue(a arrow.Array, i int, t iceberg.Type) any {
	if a.IsNull(i) {
		return nil
	}
	switch a := a.(type) {
	case array.ExtensionArray:
		return arrowValue(a.Storage(), i, t)
	case *array.Struct:
		var values []any
		for j, f := range t.(*iceberg.StructType).FieldList {
			values = append(values, arrowValue(a.Field(j), i, f.Type))
		}
		return values
	case *array.Map:
		m := t.(*iceberg.MapType)
		pairs := [][2]any{}
		for j, end := a.ValueOffsets(i); j < end; j++ {
			pairs = append(pairs, [2]any{arrowValue(a.Keys(), int(j), m.KeyType), arrowValue(a.Items(), int(j), m.ValueType)})
		}
		return pairs
	case *array.List:
		list := []any{}
		for j, end := a.ValueOffsets(i); j < end; j++ {
			list = append(list, arrowValue(a.ListValues(), int(j), t.(*iceberg.ListType).Element))
		}
		return list
	case *array.Float32:
		return a.Value(i)
	case *array.Float64:
		return a.Value(i)
	case *array.Date32:
		return iceberg.Date(a.Value(i))
	case *array.Time64:
		return iceberg.Time(a.Value(i))
	case *array.Timestamp:
		if strings.HasSuffix(t.String(), "_ns") {
			return iceberg.TimestampNano(a.Value(i))
		}
		return iceberg.Timestamp(a.Value(i))
	case *array.Decimal128:
		return iceberg.Decimal{Val: a.Value(i), Scale: t.(iceberg.DecimalType).Scale()}
	case interface{ Value(int) []byte }:
		if t.Equals(types.UUID) {
			return uuid.UUID(a.Value(i))
		}
		return slices.Concat([]byte{}, a.Value(i))
	}
	return a.GetOneForMarshal(i)
}
