package kernel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro/ocf"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/primitive"
)

const syncMarker = "sixteen bytes..."

// avroFile returns a file with the given blocks, each of which is a list of encoded records.
func avroFile(t testing.TB, schema string, codec ocf.Codec, blocks ...[][]byte) []byte {
	var e avro.Encoder
	e.Fixed([]byte("Obj\x01"))
	avro.Array(&e, [][2]string{{"avro.schema", schema}, {"avro.codec", codec.Name()}}, func(entry [2]string) {
		e.String(entry[0])
		e.String(entry[1])
	})
	e.Fixed([]byte(syncMarker))
	for _, records := range blocks {
		packed, err := codec.Compress(slices.Concat(records...))
		require.NoError(t, err)
		e.Long(int64(len(records)))
		e.Bytes(packed)
		e.Fixed([]byte(syncMarker))
	}
	return e.Encoded()
}

// A plainCodec has any name, and leaves the bytes as they are.
type plainCodec struct {
	ocf.Codec
	name string
}

func (c plainCodec) Name() string                    { return c.name }
func (plainCodec) Compress(b []byte) ([]byte, error) { return b, nil }

var noCodec = plainCodec{name: "null"}

func (d *disk) avroSource(file []byte, rows int) Source {
	src := d.source(file, rows)
	src.Path = "input.avro"
	src.Avro = true
	return src
}

// An avroForm is a type as JSON, and what encodes its values.
type avroForm struct {
	schema any
	encode func(*avro.Encoder, any)
}

// writeAvro stores rows in one of the ways that Avro and the Iceberg spec allow.
func (g *generator) writeAvro(t testing.TB, fields []iceberg.NestedField, rows [][]any) []byte {
	form := g.avroRecord(0, fields)
	schema, err := json.Marshal(form.schema)
	require.NoError(t, err)
	var records [][]byte
	for _, row := range rows {
		var e avro.Encoder
		form.encode(&e, row)
		records = append(records, e.Encoded())
	}
	codec := pick[ocf.Codec](g, noCodec, ocf.DeflateCodec(1), ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil))
	defer func() { require.True(t, codec == noCodec || codec.Close() == nil) }()
	return avroFile(t, string(schema), codec, slices.Collect(slices.Chunk(records, pick(g, 1, 30, 1000)))...)
}

func (g *generator) avroRecord(id int, fields []iceberg.NestedField) avroForm {
	var schemas []any
	var forms []avroForm
	for _, f := range fields {
		form := g.avroField(f)
		forms = append(forms, form)
		schemas = append(schemas, object{"name": f.Name, "field-id": f.ID, "type": form.schema})
	}
	schema := object{"type": "record", "name": fmt.Sprint("r", id), "fields": schemas}
	return avroForm{schema, func(e *avro.Encoder, v any) {
		for i, form := range forms {
			form.encode(e, v.([]any)[i])
		}
	}}
}

func (g *generator) avroField(f iceberg.NestedField) avroForm {
	form := g.avroValue(f)
	if f.Required && !g.oneIn(5) {
		return form
	}
	null := g.Int64N(2)
	branches := slices.Insert([]any{form.schema}, int(null), any("null"))
	return avroForm{branches, func(e *avro.Encoder, v any) {
		if v == nil {
			e.Long(null)
			return
		}
		e.Long(1 - null)
		form.encode(e, v)
	}}
}

// avroItems writes each item as a run of its own if split is set, with the negative count that a size follows.
func avroItems[T any](e *avro.Encoder, items []T, split bool, encode func(*avro.Encoder, T)) {
	if !split {
		avro.Array(e, items, func(item T) { encode(e, item) })
		return
	}
	for _, item := range items {
		var run avro.Encoder
		encode(&run, item)
		e.Long(-1)
		e.Bytes(run.Encoded())
	}
	e.Long(0)
}

func (g *generator) avroValue(f iceberg.NestedField) avroForm {
	split := g.oneIn(3)
	switch t := f.Type.(type) {
	case *iceberg.StructType:
		return g.avroRecord(f.ID, t.FieldList)
	case *iceberg.ListType:
		element := g.avroField(t.ElementField())
		schema := object{"type": "array", "items": element.schema, "element-id": t.ElementID}
		return avroForm{schema, func(e *avro.Encoder, v any) { avroItems(e, v.([]any), split, element.encode) }}
	case *iceberg.MapType:
		pair := g.avroRecord(f.ID, t.Fields())
		schema := object{"type": "array", "logicalType": "map", "items": pair.schema}
		if t.KeyType.Equals(types.String) && g.oneIn(2) {
			value := g.avroField(t.ValueField())
			schema = object{"type": "map", "values": value.schema, "key-id": t.KeyID, "value-id": t.ValueID}
			pair.encode = func(e *avro.Encoder, v any) {
				e.String(v.([]any)[0].(string))
				value.encode(e, v.([]any)[1])
			}
		}
		return avroForm{schema, func(e *avro.Encoder, v any) {
			avroItems(e, v.([][2]any), split, func(e *avro.Encoder, item [2]any) { pair.encode(e, item[:]) })
		}}
	}
	return g.avroPrimitive(f)
}

var avroNumbers = map[string]any{
	"int": "int", "long": "long",
	"date":           object{"type": "int", "logicalType": "date"},
	"time":           object{"type": "long", "logicalType": "time-micros"},
	"timestamp":      object{"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": false},
	"timestamptz":    object{"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": true},
	"timestamp_ns":   object{"type": "long", "logicalType": "timestamp-nanos", "adjust-to-utc": false},
	"timestamptz_ns": object{"type": "long", "logicalType": "timestamp-nanos", "adjust-to-utc": true},
}

func (g *generator) avroPrimitive(f iceberg.NestedField) avroForm {
	fixed := object{"type": "fixed", "name": fmt.Sprint("fixed", f.ID), "size": 16}
	switch t := f.Type.(type) {
	case iceberg.BooleanType:
		return avroForm{"boolean", func(e *avro.Encoder, v any) { e.Bool(v.(bool)) }}
	case iceberg.Float32Type:
		return avroForm{"float", func(e *avro.Encoder, v any) { e.Float(v.(float32)) }}
	case iceberg.Float64Type:
		return avroForm{"double", func(e *avro.Encoder, v any) { e.Double(v.(float64)) }}
	case iceberg.StringType:
		return avroForm{"string", func(e *avro.Encoder, v any) { e.String(v.(string)) }}
	case iceberg.VariantType:
		parts := []any{object{"name": "metadata", "type": "bytes"}, object{"name": "value", "type": "bytes"}}
		schema := object{"type": "record", "name": fmt.Sprint("r", f.ID), "logicalType": "variant", "fields": parts}
		return avroForm{schema, func(e *avro.Encoder, v any) {
			e.Bytes(v.(variant.Value).Metadata)
			e.Bytes(v.(variant.Value).Data)
		}}
	case iceberg.UUIDType:
		fixed["logicalType"] = "uuid"
		return avroForm{fixed, func(e *avro.Encoder, v any) { e.Fixed(new(v.(uuid.UUID))[:]) }}
	case iceberg.FixedType:
		fixed["size"] = t.Len()
		return avroForm{fixed, func(e *avro.Encoder, v any) { e.Fixed(v.([]byte)) }}
	case iceberg.DecimalType:
		write := (*avro.Encoder).Fixed
		if g.oneIn(2) {
			fixed = object{"type": "bytes"}
			write = (*avro.Encoder).Bytes
		}
		fixed["logicalType"] = "decimal"
		fixed["precision"] = t.Precision()
		fixed["scale"] = t.Scale()
		return avroForm{fixed, func(e *avro.Encoder, v any) {
			n := v.(iceberg.Decimal).Val.BigInt()
			write(e, n.Mod(n, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16)))
		}}
	}
	if schema, ok := avroNumbers[f.Type.String()]; ok {
		return avroForm{schema, func(e *avro.Encoder, v any) {
			n, _ := primitive.Int(v)
			e.Long(n)
		}}
	}
	return avroForm{"bytes", func(e *avro.Encoder, v any) { e.Bytes(v.([]byte)) }}
}

// record encodes numbers and strings in turn.
func record(values ...any) []byte {
	var e avro.Encoder
	for _, v := range values {
		if n, ok := v.(int); ok {
			e.Long(int64(n))
		} else {
			e.String(v.(string))
		}
	}
	return e.Encoded()
}

func recordOf(fields ...string) string {
	return `{"type": "record", "name": "row", "namespace": "n", "fields": [` + strings.Join(fields, ",") + `]}`
}

func TestAvroOfOtherWriters(t *testing.T) {
	schema := recordOf(
		`{"name": "mood", "type": {"type": "enum", "name": "mood", "symbols": ["sad", "glad"]}}`,
		`{"name": "either", "type": ["int", "string", "null"]}`,
		`{"name": "seen", "type": {"type": "long", "logicalType": "timestamp-millis"}}`,
		`{"name": "from", "type": {"type": "record", "name": "place", "fields": [{"name": "x", "type": "int"}]}}`,
		`{"name": "to", "type": ["n.place", "null"]}`,
		`{"name": "nothing", "type": "null"}`,
	)
	file := avroFile(t, schema, noCodec, [][]byte{record(1, 1, "text", -5, 7, 0, 8), record(0, 0, 3, 6, 9, 1)})
	place := func(id int, name string) iceberg.Type {
		return &iceberg.StructType{FieldList: []iceberg.NestedField{field(id, name, types.Int64)}}
	}
	fields := []iceberg.NestedField{
		field(1, "to", place(5, "x")), field(2, "mood", types.String), field(3, "seen", types.TimestampTz),
		field(4, "from", place(6, "x")), field(7, "nothing", types.Date),
	}
	want := [][]any{
		{[]any{int64(8)}, "glad", iceberg.Timestamp(-5000), []any{int64(7)}, nil},
		{nil, "sad", iceberg.Timestamp(6000), []any{int64(9)}, nil},
	}
	var d disk
	src := d.avroSource(file, 2)

	rows, _, err := read(t.Context(), src, fields)
	require.NoError(t, err)
	require.Equal(t, want, rows, "without a mapping, the current names count")

	src.Mapping = iceberg.NewSchema(0, fields...).NameMapping()
	fields[0].Name, fields[3].Name = "from", "to"
	d.rewrite(t, d.job(t, fields, nil, src), want)

	fields[0].Type = place(8, "x")
	rows, _, err = read(t.Context(), src, fields[:1])
	require.NoError(t, err)
	require.Equal(t, [][]any{{[]any{nil}}, {nil}}, rows, "a struct that has lost all its fields is still not NULL")
}

func TestAvroWithIDsIgnoresNames(t *testing.T) {
	schema := recordOf(`{"name": "b", "type": "int", "field-id": "1"}`, `{"name": "a", "type": "int"}`,
		`{"name": "part", "type": "string", "field-id": 3}`)
	fields := []iceberg.NestedField{field(1, "b", types.Int32), field(2, "a", types.Int32), field(3, "part", types.String)}
	fields[1].InitialDefault = int32(9)
	src := new(disk).avroSource(avroFile(t, schema, noCodec, [][]byte{record(5, 6, "stored")}), 1)
	src.Mapping = iceberg.NewSchema(0, fields...).NameMapping()
	src.Constants = map[int]any{3: "constant"}

	rows, _, err := read(t.Context(), src, fields)
	require.NoError(t, err)
	require.Equal(t, [][]any{{int32(5), int32(9), "constant"}}, rows)

	src.PreferStored = true
	rows, _, err = read(t.Context(), src, fields[2:])
	require.NoError(t, err)
	require.Equal(t, [][]any{{"stored"}}, rows)
}

func TestAvroValuesAreNotLostToANullPartition(t *testing.T) {
	schema := recordOf(`{"name": "part", "type": ["null", "string"], "field-id": 1}`)
	fields := []iceberg.NestedField{field(1, "part", types.String)}
	var d disk
	inNullPartition := func(records ...[]byte) Job {
		src := d.avroSource(avroFile(t, schema, noCodec, records), len(records))
		src.Constants = map[int]any{1: nil}
		return d.job(t, fields, nil, src)
	}
	d.rewrite(t, inNullPartition(record(0)), [][]any{{nil}})

	_, _, err := Rewrite(t.Context(), inNullPartition(record(0), record(1, "Spark shows this")))
	require.ErrorIs(t, err, fault.ErrDamaged)
	require.ErrorContains(t, err, "column part holds a value")
}

func TestAvroVariantsAndShapes(t *testing.T) {
	fields := []iceberg.NestedField{
		field(1, "v", iceberg.VariantType{}),
		field(2, "list", &iceberg.ListType{ElementID: 4, Element: iceberg.VariantType{}}),
		field(3, "g", iceberg.GeometryType{}),
	}
	point := append([]byte{1, 1, 0, 0, 0}, make([]byte, 16)...)
	event := encodeVariant(t, object{"kind": "click", "ok": true})
	rows := [][]any{{event, []any{nil, event}, point}, {nil, []any{}, nil}, {encodeVariant(t, nil), nil, point}}
	var d disk
	job := d.job(t, fields, nil, d.avroSource(newGenerator(1).writeAvro(t, fields, rows), len(rows)))
	require.NoError(t, job.ElectShreddings(t.Context()))
	require.Empty(t, job.Shreddings)
	require.Zero(t, d.reads.Load(), "the election read the file")
	job.Shreddings = layout.Shreddings{1: shreddedObject("kind", scalar(variant.String))}

	outputs, _, err := Rewrite(t.Context(), job)
	require.NoError(t, err)
	d.requireOutputs(t, job, outputs, rows)
	require.Contains(t, outputs[0].Metrics.Lower, 1)
}

func TestAvroThatIsRefused(t *testing.T) {
	for _, c := range []struct {
		stored string
		as     iceberg.Type
		want   string
	}{
		{`"bytes"`, iceberg.VariantType{}, "cannot be read as variant"},
		{`"long"`, types.Int32, "column c is stored as long, which cannot be read as int"},
		{`["int", "string"]`, types.Int32, "a union of int, string"},
		{`{"type": "array", "items": "int"}`, types.Int32, "stored as array"},
		{`"int"`, &iceberg.ListType{ElementID: 2, Element: types.Int32}, "stored as int"},
		{`{"type": "bytes", "logicalType": "decimal", "scale": 3}`, iceberg.DecimalTypeOf(9, 2), "decimal of scale 3"},
		{`{"type": "long", "logicalType": "timestamp-nanos"}`, types.Timestamp, "timestamp-nanos"},
		{`{"type": "long", "logicalType": "timestamp-millis"}`, types.Int64, "timestamp-millis"},
		{`{"type": "fixed", "name": "u", "size": 16, "logicalType": "uuid"}`, types.String, "uuid"},
	} {
		file := avroFile(t, recordOf(`{"name": "c", "field-id": 1, "type": `+c.stored+`}`), noCodec)
		_, _, err := read(t.Context(), new(disk).avroSource(file, 0), []iceberg.NestedField{field(1, "c", c.as)})
		require.ErrorIs(t, err, fault.ErrUnsupported, c.stored)
		require.ErrorContains(t, err, c.want)
	}
}

func TestAvroDamage(t *testing.T) {
	schema := recordOf(`{"name": "c", "field-id": 1, "type": ["null", "int"]}`)
	fields := []iceberg.NestedField{required(1, "c", types.Int32)}
	block := [][]byte{record(1, 5), record(1, 6)}
	whole := avroFile(t, schema, ocf.SnappyCodec(), block, block)
	with := func(second []byte) []byte { return avroFile(t, schema, noCodec, block, [][]byte{block[0], second}) }
	flipped := func(fromEnd int) []byte {
		file := slices.Clone(whole)
		file[len(file)-fromEnd] ^= 1
		return file
	}

	for want, file := range map[string][]byte{
		"it is not an Avro file":                     []byte("PAR1"),
		"sync marker":                                flipped(1),
		"a block fails its checksum":                 flipped(len(syncMarker) + 1),
		"it is cut short":                            whole[:len(whole)-20],
		"it holds 2 rows, and its manifest counts 4": avroFile(t, schema, noCodec, block),
		"it holds 6 rows, and its manifest counts 4": avroFile(t, schema, noCodec, block, block, block),
		"a block has bytes beyond its records":       with(record(1, 6, 7)),
		"a union has no such branch":                 with(record(2, 6)),
		"an int has more than 32 bits":               with(record(1, 1<<31)),
		"column c is required, but holds NULL":       with(record(0)),
		"unknown type row":                           avroFile(t, recordOf(`{"name": "c", "type": "row"}`), noCodec),
	} {
		var d disk
		_, _, err := Rewrite(t.Context(), d.job(t, fields, nil, d.avroSource(file, 4)))
		require.ErrorIs(t, err, fault.ErrDamaged, want)
		require.ErrorContains(t, err, "read input.avro: ")
		require.ErrorContains(t, err, want)
		require.Zero(t, d.open.Load(), "open files")
	}

	_, _, err := read(t.Context(), new(disk).avroSource(avroFile(t, schema, plainCodec{name: "lzo"}, block), 2), fields)
	require.ErrorIs(t, err, fault.ErrUnsupported)
}

// A brokenFile fails every read but that of its start.
type brokenFile struct{ File }

var errConnection = errors.New("connection reset")

func (f brokenFile) ReadAt(b []byte, offset int64) (int, error) {
	if offset > 0 {
		return 0, fmt.Errorf("%w: %w", errConnection, io.EOF)
	}
	return f.File.ReadAt(b, offset)
}

func TestLargeAvro(t *testing.T) {
	g := newGenerator(1)
	fields := []iceberg.NestedField{required(1, "id", types.Int64), required(2, "pad", types.Binary)}
	var rows [][]any
	for id := range int64(3 * convertGroupBytes / 1000) {
		rows = append(rows, []any{id, g.bytes(1000)})
	}
	var d disk
	src := d.avroSource(g.writeAvro(t, fields, rows), len(rows))
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)

	scan, err := OpenScan(t.Context(), src, iceberg.NewSchema(0, fields...), func(func() Metrics) bool { return true })
	require.NoError(t, err)
	require.Greater(t, scan.Groups(), 1, "the file was held in memory whole")
	require.Less(t, scan.in.memory(), int64(2*TailBytes))
	require.NoError(t, scan.Close())

	src.Remote = true
	d.rewrite(t, d.job(t, fields, iceberg.Properties{"write.parquet.compression-codec": "zstd"}, src), rows)
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	require.Empty(t, left)

	broken := src
	broken.Open = func(ctx context.Context) (File, error) {
		file, err := src.Open(ctx)
		return brokenFile{file}, err
	}
	_, _, err = read(t.Context(), broken, fields)
	require.ErrorIs(t, err, errConnection)
	require.NotErrorIs(t, err, fault.ErrDamaged)

	t.Setenv("TMPDIR", temp+"/missing")
	_, _, err = read(t.Context(), src, fields)
	require.ErrorContains(t, err, "TMPDIR")
	require.NotErrorIs(t, err, fault.ErrDamaged)
	require.NotErrorIs(t, err, os.ErrNotExist)
	require.Zero(t, d.open.Load(), "open files")
}
