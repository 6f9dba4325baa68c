package prune

import (
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sinter/sinter/internal/test/seeded"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// manifestOf returns a manifest with a file for each value of one column.
func manifestOf(t require.TestingT, typ iceberg.Type, transform iceberg.Transform, values ...any) (*iceberg.Schema, partition.Specs, []*snapshot.File, manifest.Manifest) {
	schema, first := fileOf(t, typ, transform, false, values[0])
	w, err := manifest.NewWriter(2, schema, first.Partition.Spec, false, 1)
	require.NoError(t, err)
	encoder, err := manifest.NewEncoder(2, first.Partition.Spec)
	require.NoError(t, err)
	var files []*snapshot.File
	for _, v := range values {
		_, f := fileOf(t, typ, transform, false, v)
		e, err := encoder.Encode(f.Entry, f.Partition)
		require.NoError(t, err)
		require.NoError(t, w.Add(e, f.Partition))
		files = append(files, f)
	}
	_, m, err := w.Finish("m.avro")
	require.NoError(t, err)
	return schema, partition.Specs{0: first.Partition.Spec}, files, m
}

func keepsManifest(t require.TestingT, schema *iceberg.Schema, specs partition.Specs, m manifest.Manifest, expr iceberg.BooleanExpression) bool {
	filter, err := NewManifestFilter(schema, specs, expr)
	require.NoError(t, err)
	return filter.MayMatch(m)
}

func anyExpression(t *rapid.T, values *rapid.Generator[any], depth int) iceberg.BooleanExpression {
	v := values.Draw(t, "literal")
	ops := []iceberg.Operation{iceberg.OpLT, iceberg.OpLTEQ, iceberg.OpGT, iceberg.OpGTEQ, iceberg.OpEQ, iceberg.OpNEQ}
	if _, text := v.(string); text {
		ops = append(ops, iceberg.OpStartsWith, iceberg.OpNotStartsWith)
	}
	switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
	case kind == 9 && depth > 0:
		return iceberg.NewAnd(anyExpression(t, values, depth-1), anyExpression(t, values, depth-1))
	case kind == 8 && depth > 0:
		return iceberg.NewOr(anyExpression(t, values, depth-1), anyExpression(t, values, depth-1))
	case kind == 7 && depth > 0:
		return iceberg.NewNot(anyExpression(t, values, depth-1))
	case kind == 6:
		tests := []iceberg.Operation{iceberg.OpIsNull, iceberg.OpNotNull, iceberg.OpIsNan, iceberg.OpNotNan}
		return iceberg.UnaryPredicate(rapid.SampledFrom(tests).Draw(t, "test"), columnC)
	case kind == 5:
		return iceberg.SetPredicate(iceberg.OpIn, columnC, []iceberg.Literal{literal(t, v), literal(t, values.Draw(t, "member"))})
	}
	return iceberg.LiteralPredicate(rapid.SampledFrom(ops).Draw(t, "op"), columnC, literal(t, v))
}

// oddSummaries change a manifest's summary as other writers may have left it.
var oddSummaries = map[string]func(m *manifest.Manifest){
	"missing":        func(m *manifest.Manifest) { m.Partitions = nil },
	"too many":       func(m *manifest.Manifest) { m.Partitions = append([]manifest.Summary{{}}, m.Partitions...) },
	"blank":          func(m *manifest.Manifest) { m.Partitions[0] = manifest.Summary{} },
	"no lower bound": func(m *manifest.Manifest) { m.Partitions[0].Lower = nil },
	"empty upper":    func(m *manifest.Manifest) { m.Partitions[0].Upper = []byte{} },
	"NaN unknown":    func(m *manifest.Manifest) { m.Partitions[0].HasNaN = nil },
	"swapped": func(m *manifest.Manifest) {
		s := &m.Partitions[0]
		s.Lower, s.Upper = s.Upper, s.Lower
	},
}

func TestAPrunedManifestHasNoFileThatIsKept(t *testing.T) {
	bucket := iceberg.BucketTransform{NumBuckets: 5}
	columns := []struct {
		typ        iceberg.Type
		values     *rapid.Generator[any]
		transforms []iceberg.Transform
	}{
		{
			iceberg.PrimitiveTypes.Int32,
			rapid.OneOf(rapid.Int32Range(-25, 25), rapid.Int32Range(math.MinInt32, math.MinInt32+12), rapid.Int32Range(math.MaxInt32-12, math.MaxInt32)).AsAny(),
			[]iceberg.Transform{bucket, iceberg.TruncateTransform{Width: 10}},
		},
		{iceberg.PrimitiveTypes.String, rapid.StringOfN(rapid.RuneFrom([]rune("abé")), 0, 3, -1).AsAny(), []iceberg.Transform{bucket, iceberg.TruncateTransform{Width: 2}}},
		{iceberg.PrimitiveTypes.Float64, rapid.SampledFrom([]any{1.0, -1.0, 0.0, math.Copysign(0, -1), math.Inf(1), math.NaN()}), nil},
		{iceberg.PrimitiveTypes.UUID, rapid.SampledFrom([]any{uuid.UUID{1}, uuid.UUID{2}, uuid.UUID{0x80}}), []iceberg.Transform{bucket}},
		{
			iceberg.DecimalTypeOf(9, 2),
			rapid.Map(rapid.Int64Range(-300, 300), func(n int64) any { return iceberg.Decimal{Val: decimal128.FromI64(n), Scale: 2} }),
			[]iceberg.Transform{bucket, iceberg.TruncateTransform{Width: 100}},
		},
		{
			iceberg.PrimitiveTypes.Timestamp,
			rapid.Custom(func(t *rapid.T) any {
				return iceberg.Timestamp(rapid.Int64Range(-5, 5).Draw(t, "half days")*12*hour + rapid.Int64Range(-1, 1).Draw(t, "micros"))
			}),
			[]iceberg.Transform{bucket, iceberg.MonthTransform{}, iceberg.DayTransform{}, iceberg.HourTransform{}},
		},
	}
	pruned := 0
	seeded.Check(t, 200, func(t *rapid.T) {
		for _, c := range columns {
			values := rapid.SliceOfN(c.values, 1, 3).Draw(t, "values")
			if rapid.Bool().Draw(t, "null") {
				values = append(values, nil)
			}
			expr := anyExpression(t, c.values, 2)
			for _, transform := range append([]iceberg.Transform{iceberg.IdentityTransform{}, iceberg.VoidTransform{}}, c.transforms...) {
				schema, specs, files, m := manifestOf(t, c.typ, transform, values...)
				filter, err := New(schema, expr)
				require.NoError(t, err)
				check := func(m manifest.Manifest, summary string) {
					kept := keepsManifest(t, schema, specs, m, expr)
					for _, f := range files {
						require.True(t, kept || !filter(f), "%s in %v under %s, summary %s", expr, values, transform, summary)
						require.True(t, m.Range(specs[0], 0).MayHave(f.Partition.Values[0]), "%v under %s, summary %s", values, transform, summary)
					}
					if !kept {
						pruned++
					}
				}
				check(m, "as written")
				for name, change := range oddSummaries {
					odd := m
					odd.Partitions = []manifest.Summary{m.Partitions[0]}
					change(&odd)
					check(odd, name)
				}
			}
		}
	})
	require.Greater(t, pruned, 100)
}

func TestPrunesManifests(t *testing.T) {
	const day = iceberg.Timestamp(24 * hour)
	schema, specs, _, m := manifestOf(t, iceberg.PrimitiveTypes.Timestamp, iceberg.DayTransform{}, 3*day, 5*day)
	for _, expr := range []iceberg.BooleanExpression{
		iceberg.LessThan(columnC, 3*day), iceberg.GreaterThanEqual(columnC, 6*day), iceberg.IsNull(columnC), iceberg.IsIn(columnC, day, 7*day),
	} {
		require.False(t, keepsManifest(t, schema, specs, m, expr), expr)
	}
	require.True(t, keepsManifest(t, schema, specs, m, iceberg.EqualTo(columnC, 4*day)))
	require.True(t, keepsManifest(t, schema, specs, m, nil))
	require.True(t, keepsManifest(t, schema, nil, m, iceberg.IsNull(columnC)), "the spec is unknown")

	_, specs, _, m = manifestOf(t, iceberg.PrimitiveTypes.String, iceberg.IdentityTransform{}, "b", "d")
	for v, want := range map[any]bool{nil: false, "a": false, "b": true, "c": true, "d": true, "da": false} {
		require.Equal(t, want, m.Range(specs[0], 0).MayHave(v), v)
	}
}

func TestManifestOfAColumnThatChanged(t *testing.T) {
	narrow, _, _, m := manifestOf(t, iceberg.PrimitiveTypes.Int32, iceberg.IdentityTransform{}, int32(-7))
	wide, specs, _, _ := manifestOf(t, iceberg.PrimitiveTypes.Int64, iceberg.IdentityTransform{}, int64(0))
	for _, schema := range []*iceberg.Schema{narrow, wide} {
		require.True(t, keepsManifest(t, schema, specs, m, iceberg.EqualTo(columnC, int32(-7))))
		require.False(t, keepsManifest(t, schema, specs, m, iceberg.GreaterThan(columnC, int32(-7))))
	}

	_, replaced, _, _ := manifestOf(t, iceberg.PrimitiveTypes.String, iceberg.IdentityTransform{}, "")
	require.True(t, keepsManifest(t, narrow, replaced, m, iceberg.EqualTo(columnC, int32(1))))

	addedAgain := iceberg.NewSchema(1, iceberg.NestedField{ID: 2, Name: "c", Type: iceberg.PrimitiveTypes.Int64})
	require.True(t, keepsManifest(t, addedAgain, specs, m, iceberg.IsNull(columnC)))
}
