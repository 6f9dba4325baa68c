package kernel

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	arrowvariant "github.com/apache/arrow-go/v18/parquet/variant"
	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

type object = map[string]any

var (
	variantType = iceberg.VariantType{}
	oneVariant  = []iceberg.NestedField{field(1, "v", variantType)}
	fieldNames  = []string{"a", "b", "value", "typed_value", "x.y z", ""}
)

func encodeVariant(t testing.TB, tree any) variant.Value {
	t.Helper()
	v, err := variant.Encode(tree)
	require.NoError(t, err)
	return v
}

// trees replaces the variants in a value by what they hold, which does not depend on how they were stored.
func trees(t testing.TB, v any) any {
	switch v := v.(type) {
	case variant.Value:
		_, err := arrowvariant.New(v.Metadata, v.Data)
		require.NoError(t, err)
		tree, err := v.Decode()
		require.NoError(t, err)
		return object{"variant": tree}
	case []any:
		all := []any{}
		for _, item := range v {
			all = append(all, trees(t, item))
		}
		return all
	case [][]any:
		all := []any{}
		for _, row := range v {
			all = append(all, trees(t, row))
		}
		return all
	case [][2]any:
		all := []any{}
		for _, pair := range v {
			all = append(all, trees(t, pair[:]))
		}
		return all
	}
	return v
}

// A pattern is the kind of value that a place in a column mostly has.
type pattern struct {
	variant.Type
	fields  map[string]*pattern
	element *pattern
}

func (g *generator) pattern(depth int) *pattern {
	switch {
	case depth > 0 && g.oneIn(4):
		return &pattern{Type: variant.Array, element: g.pattern(depth - 1)}
	case depth > 0 && !g.oneIn(4):
		s := &pattern{Type: variant.Object, fields: map[string]*pattern{}}
		for range 1 + g.IntN(4) {
			s.fields[pick(g, fieldNames...)] = g.pattern(depth - 1)
		}
		return s
	case g.oneIn(10):
		return &pattern{Type: variant.Boolean}
	default:
		return &pattern{Type: variant.Int8 + variant.Type(g.IntN(int(variant.UUID-variant.Int8+1)))}
	}
}

// tree returns a value that has about the pattern.
func (g *generator) tree(s *pattern) any {
	var b variant.Builder
	switch {
	case g.oneIn(12):
		return nil
	case g.oneIn(11):
		return g.tree(g.pattern(1))
	case s.Type == variant.Array:
		array := []any{}
		for range g.IntN(4) {
			array = append(array, g.tree(s.element))
		}
		return array
	case s.Type == variant.Object:
		o := object{}
		for _, name := range fieldNames {
			if f := s.fields[name]; f != nil && !g.oneIn(5) {
				o[name] = g.tree(f)
			} else if g.oneIn(8) {
				o[name] = g.tree(g.pattern(0))
			}
		}
		return o
	case s.Type == variant.Boolean:
		return g.oneIn(2)
	case s.Type == variant.String:
		return strings.Repeat("é", pick(g, 0, 3, 31, 32, 200))
	case s.Type == variant.Binary:
		b.Primitive(s.Type, g.bytes(g.IntN(5)))
	case s.Type >= variant.Decimal4 && s.Type <= variant.Decimal16:
		digits := decimal128.FromI64(pick[int64](g, 0, -1, 12345, -999_999_999))
		b.Decimal(s.Type, iceberg.Decimal{Val: digits, Scale: pick(g, 2, 2, 3)})
	default:
		payload := make([]byte, s.Size())
		for i := range payload {
			payload[i] = byte(g.Uint32())
		}
		b.Primitive(s.Type, payload)
	}
	return variant.Primitive(b.Bytes())
}

// shredding returns one that mostly suits the pattern.
func (g *generator) shredding(s *pattern) *layout.Shredding {
	if g.oneIn(8) {
		s = pick(g, g.pattern(1), &pattern{})
	}
	out := &layout.Shredding{Scalar: layout.Scalar{Type: s.Type}}
	switch s.Type {
	case variant.Array:
		out.Element = g.shredding(s.element)
	case variant.Object:
		for _, name := range slices.Sorted(maps.Keys(s.fields)) {
			if len(out.Fields) == 0 || !g.oneIn(4) {
				out.Fields = append(out.Fields, layout.ShreddedField{Name: name, Shredding: g.shredding(s.fields[name])})
			}
		}
	case variant.Decimal4, variant.Decimal8, variant.Decimal16:
		out.Scalar = layout.DecimalScalar(s.Type, pick(g, 5, 9), 2)
	default:
	}
	return out
}

func writeShredded(
	t testing.TB, fields []iceberg.NestedField, s layout.Shreddings, props iceberg.Properties, rows [][]any,
) ([]byte, Output) {
	t.Helper()
	schema := iceberg.NewSchema(0, fields...)
	opts, err := DataOptions(props, schema, nil)
	require.NoError(t, err)
	var buf bytes.Buffer
	w, err := newShreddingWriter(&buf, schema, s, opts)
	require.NoError(t, err)
	for _, row := range rows {
		require.NoError(t, w.Write(row))
	}
	out, err := w.Close()
	require.NoError(t, err)
	return buf.Bytes(), out
}

// requireOutputs requires that the files of the last job hold the rows.
func (d *disk) requireOutputs(t *testing.T, job Job, outputs []Output, want [][]any) {
	t.Helper()
	var got [][]any
	for i, out := range outputs {
		rows, _, err := read(t.Context(), d.source(d.outputs[i].Bytes(), int(out.Rows)), job.Schema.Fields())
		require.NoError(t, err)
		got = append(got, rows...)
	}
	require.Equal(t, trees(t, want), trees(t, got))
	require.Zero(t, d.open.Load(), "open files")
}

func TestRandomVariantsKeepTheirValuesUnderAnyShredding(t *testing.T) {
	fields := []iceberg.NestedField{
		required(1, "id", types.Int64),
		field(2, "v", variantType),
		required(3, "r", variantType),
		field(4, "s", structOf(field(5, "v", variantType))),
		field(6, "l", &iceberg.ListType{ElementID: 7, Element: variantType}),
		field(8, "m", &iceberg.MapType{KeyID: 9, KeyType: types.String, ValueID: 10, ValueType: variantType}),
	}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGenerator(seed)
			common := g.pattern(3)
			present := func() any { return encodeVariant(t, g.tree(common)) }
			orNull := func(v any) any { return pick(g, v, v, v, nil) }
			shreddings := func() layout.Shreddings {
				all := layout.Shreddings{}
				for _, id := range []int{2, 3, 5, 7, 10} {
					if !g.oneIn(4) {
						all[id] = g.shredding(common)
					}
				}
				return all
			}
			props := parquetProps("compression-codec", "zstd", "page-row-limit", pick(g, "7", "1000"))

			var d disk
			var inputs []Source
			var want [][]any
			for range 1 + g.IntN(3) {
				var rows [][]any
				var deleted []uint64
				stored := pick(g, len(fields), len(fields), len(fields), 3) // The others were added later.
				for i := range 1 + g.IntN(60) {
					list := []any{orNull(present()), orNull(present())}[:g.IntN(3)]
					pairs := [][2]any{{"k", orNull(present())}, {"l", present()}}[:g.IntN(3)]
					row := []any{
						int64(-len(want)), orNull(present()), present(), orNull([]any{orNull(present())}), orNull(list), orNull(pairs),
					}
					clear(row[stored:])
					rows = append(rows, row[:stored])
					if i > 0 && g.oneIn(5) {
						deleted = append(deleted, uint64(i))
					} else {
						want = append(want, row)
					}
				}
				file, _ := writeShredded(t, fields[:stored], shreddings(), props, rows)
				inputs = append(inputs, deleting(d.source(file, len(rows)), deleted...))
			}

			maps.Copy(props, parquetProps("row-group-size-bytes", pick(g, "1000", "1000000")))
			job := d.job(t, fields, props, inputs...)
			job.Budget = budget.New(pick[int64](g, 1<<18, 1<<30), 3)
			job.Shreddings = shreddings()
			outputs, _, err := Rewrite(t.Context(), job)
			require.NoError(t, err)
			d.requireOutputs(t, job, outputs, want)

			maps.Copy(props, parquetProps("shred-variants", pick(g, "", "true")))
			job = d.job(t, fields, props, inputs...)
			require.NoError(t, job.ElectShreddings(t.Context()))
			order := Order{Fields: []sorting.Field{{ID: 1}}, Growth: 1, Placed: func([]uint64) error { return nil }}
			outputs, _, err = Sort(t.Context(), job, order)
			require.NoError(t, err)
			slices.Reverse(want)
			d.requireOutputs(t, job, outputs, want)
		})
	}
}

func scalar(t variant.Type) *layout.Shredding {
	return &layout.Shredding{Scalar: layout.Scalar{Type: t}}
}

// shreddedObject takes names, in order, and their shreddings.
func shreddedObject(fields ...any) *layout.Shredding {
	s := scalar(variant.Object)
	for f := range slices.Chunk(fields, 2) {
		s.Fields = append(s.Fields, layout.ShreddedField{Name: f[0].(string), Shredding: f[1].(*layout.Shredding)})
	}
	return s
}

func TestOnlyThePartsOfAVariantThatDifferAreReencoded(t *testing.T) {
	g := newGenerator(1)
	var rows [][]any
	for i := range 3000 {
		text := fmt.Sprint(g.Uint64(), g.Uint64(), strings.Repeat(" and so on", 50))
		rows = append(rows, []any{encodeVariant(t, object{"n": int64(i), "text": text})})
	}
	props := parquetProps("compression-codec", "zstd")
	narrow := shreddedObject("n", scalar(variant.Int8), "text", scalar(variant.String))
	wide := shreddedObject("n", scalar(variant.Int16), "text", scalar(variant.String))

	for name, c := range map[string]struct {
		from, to *layout.Shredding
		copies   bool
	}{
		"plain":             {nil, nil, true},
		"equal":             {wide, wide, true},
		"another type":      {narrow, wide, true},
		"another field":     {shreddedObject("text", scalar(variant.String)), wide, true},
		"shredded to plain": {wide, nil, false},
		"plain to shredded": {nil, wide, false},
	} {
		t.Run(name, func(t *testing.T) {
			var d disk
			file, _ := writeShredded(t, oneVariant, layout.Shreddings{1: c.from}, props, rows)
			job := d.job(t, oneVariant, props, d.source(file, len(rows)), d.source(file, len(rows)))
			job.Shreddings = layout.Shreddings{1: c.to}
			job.Budget = budget.New(8<<20, 2) // The segments of the last two cases are spilled.
			outputs, paths, err := Rewrite(t.Context(), job)
			require.NoError(t, err)
			require.Equal(t, c.copies, paths.Copied > paths.Reencoded, "%+v", paths)
			require.InEpsilon(t, 2*len(file), paths.Copied+paths.Reencoded, 0.2)
			d.requireOutputs(t, job, outputs, slices.Concat(rows, rows))
		})
	}
}

func TestShreddingsAreElectedPartByPart(t *testing.T) {
	text := scalar(variant.String)
	long := scalar(variant.Int64)
	short := scalar(variant.Int16)
	elect := func(shred string, inputs ...*layout.Shredding) *layout.Shredding {
		var d disk
		var sources []Source
		for _, s := range inputs {
			file, _ := writeShredded(t, oneVariant, layout.Shreddings{1: s}, nil, [][]any{{nil}})
			src := d.source(file, 1)
			sources = append(sources, src)
			if s == nil {
				sources = append(sources, src, src, src) // Its footer is smaller.
			}
		}
		job := d.job(t, oneVariant, parquetProps("shred-variants", shred), sources...)
		require.NoError(t, job.ElectShreddings(t.Context()))
		require.Zero(t, d.open.Load())
		return job.Shreddings[1]
	}

	common := shreddedObject("a", long, "b", text)
	require.Equal(t, common, elect("", shreddedObject("a", short, "b", text), shreddedObject("a", long, "c", text), common))
	require.Equal(t, common, elect("", slices.Concat([]*layout.Shredding{nil, short}, slices.Repeat([]*layout.Shredding{common}, 50))...))
	require.Nil(t, elect("", nil, nil, common))
	require.Equal(t, common, elect("true", nil, nil, common))
	require.Nil(t, elect("false", common))
}

func TestAShreddingIsInferredIfTheTableAsksForOne(t *testing.T) {
	var rows [][]any
	for i := range 50 {
		tree := object{"n": int64(1000 + i), "tags": []any{"a", nil}, "none": nil, "ids": object{fmt.Sprint(i): true}}
		if i%20 == 0 {
			tree = object{"n": "many", "rare": true}
		}
		rows = append(rows, []any{encodeVariant(t, tree)})
	}
	var d disk
	file, _ := write(t, oneVariant, nil, rows)
	job := d.job(t, oneVariant, parquetProps("shred-variants", "true"), d.source(file, len(rows)))
	require.NoError(t, job.ElectShreddings(t.Context()))

	tags := scalar(variant.Array)
	tags.Element = scalar(variant.String)
	require.Equal(t, shreddedObject("ids", scalar(variant.Null), "n", scalar(variant.Int16), "tags", tags), job.Shreddings[1])
	outputs, _, err := Rewrite(t.Context(), job)
	require.NoError(t, err)
	d.requireOutputs(t, job, outputs, rows)
}

// The files of this test are written as structs, which lets them have shapes that Sinter does not give a variant.
func TestShreddingsOfOtherWriters(t *testing.T) {
	id := 1
	part := func(name string, typ iceberg.Type) iceberg.NestedField {
		id++
		return field(id, name, typ)
	}
	metadata := required(100, "metadata", types.Binary)
	keys := encodeVariant(t, object{"a": nil, "b": nil})
	seven := encodeVariant(t, int64(7)).Data
	var long variant.Builder
	long.Int(variant.Int64, 7)
	longSeven := variant.Primitive(long.Bytes())
	onlyLong := func() iceberg.Type { return structOf(part("typed_value", types.Int64)) }
	withA := func() iceberg.NestedField { return part("typed_value", structOf(part("a", onlyLong()))) }

	for name, c := range map[string]struct {
		parts  []iceberg.NestedField
		stored [][]any
		want   []any
		err    error
	}{
		"an optional value": {
			parts: []iceberg.NestedField{part("value", types.Binary)}, stored: [][]any{{seven}, {nil}}, want: []any{int64(7), nil},
		},
		"no value": {
			parts: onlyLong().(*iceberg.StructType).FieldList, stored: [][]any{{int64(7)}, {nil}}, want: []any{longSeven, nil},
		},
		"optional fields without values": {
			parts:  []iceberg.NestedField{withA()},
			stored: [][]any{{[]any{[]any{int64(7)}}}, {[]any{[]any{nil}}}, {[]any{nil}}, {nil}},
			want:   []any{object{"a": longSeven}, object{}, object{}, nil},
		},
		"optional elements": {
			parts:  []iceberg.NestedField{part("typed_value", &iceberg.ListType{ElementID: 101, Element: onlyLong()})},
			stored: [][]any{{[]any{[]any{int64(7)}, nil, []any{nil}}}, {[]any{}}},
			want:   []any{[]any{longSeven, nil, nil}, []any{}},
		},
		"a shredded field that is in the value too": {
			parts:  []iceberg.NestedField{withA(), part("value", types.Binary)},
			stored: [][]any{{[]any{[]any{int64(7)}}, keys.Data}, {[]any{nil}, keys.Data}},
			want:   []any{object{"a": longSeven, "b": nil}, object{"b": nil}},
		},
		"two values": {
			parts:  []iceberg.NestedField{part("value", types.Binary), part("typed_value", types.Int64)},
			stored: [][]any{{seven, int64(7)}}, err: fault.ErrDamaged,
		},
		"a field that the metadata lacks": {
			parts:  []iceberg.NestedField{part("typed_value", structOf(part("c", onlyLong())))},
			stored: [][]any{{[]any{[]any{int64(7)}}}}, err: fault.ErrDamaged,
		},
		"a value that is cut short": {
			parts: []iceberg.NestedField{part("value", types.Binary)}, stored: [][]any{{seven[:1]}}, err: fault.ErrDamaged,
		},
		"no type of a variant": {
			parts: []iceberg.NestedField{part("typed_value", iceberg.FixedTypeOf(3))}, stored: [][]any{{nil}}, err: fault.ErrUnsupported,
		},
	} {
		t.Run(name, func(t *testing.T) {
			rows := [][]any{{nil}}
			for _, parts := range c.stored {
				rows = append(rows, []any{append(parts, keys.Metadata)})
			}
			want := [][]any{{nil}}
			for _, tree := range c.want {
				want = append(want, []any{encodeVariant(t, tree)})
			}
			file, _ := write(t, []iceberg.NestedField{field(1, "v", structOf(append(c.parts, metadata)...))}, nil, rows)

			var d disk
			src := d.source(file, len(rows))
			got, _, err := read(t.Context(), src, oneVariant)
			require.ErrorIs(t, err, c.err)
			job := d.job(t, oneVariant, nil, src)
			outputs, _, err := Rewrite(t.Context(), job)
			require.ErrorIs(t, err, c.err)
			if c.err != nil {
				require.ErrorContains(t, err, "column v")
				return
			}
			require.Equal(t, trees(t, want), trees(t, got))
			d.requireOutputs(t, job, outputs, want)

			job = d.job(t, oneVariant, nil, src)
			require.NoError(t, job.ElectShreddings(t.Context()))
			outputs, _, err = Rewrite(t.Context(), job)
			require.NoError(t, err)
			d.requireOutputs(t, job, outputs, want)
		})
	}
}

func TestMetricsOfVariants(t *testing.T) {
	short := scalar(variant.Int8)
	list := scalar(variant.Array)
	list.Element = short
	s := shreddedObject("it's", shreddedObject("n", short), "list", list, "mixed", short, "text", scalar(variant.String))
	rows := [][]any{{nil}}
	for _, tree := range []any{
		nil,
		object{"it's": object{"n": int64(-3)}, "list": []any{int64(1)}, "mixed": int64(1), "text": "a"},
		object{"it's": object{"n": int64(5)}, "mixed": "one", "text": strings.Repeat("b", 20)},
		object{"it's": object{"n": nil}},
	} {
		rows = append(rows, []any{encodeVariant(t, tree)})
	}
	asJSON := func(bound []byte) string {
		keys, err := arrowvariant.NewMetadata(bound)
		require.NoError(t, err)
		v, err := arrowvariant.New(bound[:keys.SizeBytes()], bound[keys.SizeBytes():])
		require.NoError(t, err)
		return v.String()
	}

	_, out := writeShredded(t, oneVariant, layout.Shreddings{1: s}, nil, rows)
	require.Equal(t, map[int]int64{1: 5}, out.Metrics.ValueCounts)
	require.Equal(t, map[int]int64{1: 1}, out.Metrics.NullCounts)
	require.JSONEq(t, `{"$['it\\'s']['n']": -3, "$['text']": "a"}`, asJSON(out.Metrics.Lower[1]))
	require.JSONEq(t, `{"$['it\\'s']['n']": 5, "$['text']": "bbbbbbbbbbbbbbbc"}`, asJSON(out.Metrics.Upper[1]))

	_, out = writeShredded(t, oneVariant, layout.Shreddings{1: list}, nil, rows)
	require.JSONEq(t, `{}`, asJSON(out.Metrics.Lower[1]), "Spark tells a shredded file by its bounds")
	_, out = writeShredded(t, oneVariant, nil, nil, rows)
	require.Empty(t, out.Metrics.Lower)
}

func TestBoundsOfAForeignVariantThatIsShreddedInMilliseconds(t *testing.T) {
	at := func(micros int64) [][]any {
		var b variant.Builder
		b.Int(variant.Timestamp, micros)
		return [][]any{{encodeVariant(t, variant.Primitive(b.Bytes()))}}
	}
	shreddings := layout.Shreddings{1: scalar(variant.Timestamp)}
	_, want := writeShredded(t, oneVariant, shreddings, nil, at(5000))
	file, _ := writeShredded(t, oneVariant, shreddings, nil, at(5))
	file = editFooter(t, file, func(f *meta.Footer) {
		millis := format.TimeUnit{Value: &format.MilliSeconds{}}
		f.Schema[len(f.Schema)-1].Logical.Value = &format.TimestampType{Unit: millis}
	})

	schema := iceberg.NewSchema(0, oneVariant...)
	opts, err := DataOptions(nil, schema, nil)
	require.NoError(t, err)
	src := new(disk).source(file, 1)
	f, err := Describe(t.Context(), src, schema)
	require.NoError(t, err)
	require.NoError(t, f.Measure(t.Context(), src, schema, opts))
	require.Equal(t, want.Metrics.Lower, f.Metrics.Lower)
	require.Equal(t, want.Metrics.Upper, f.Metrics.Upper)
}
