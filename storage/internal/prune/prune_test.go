package prune

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sinter/sinter/internal/test/seeded"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

const hour = 3600 * 1e6

// fileOf returns a file of one column in the partition of its first value.
func fileOf(t require.TestingT, typ iceberg.Type, transform iceberg.Transform, withMetrics bool, values ...any) (*iceberg.Schema, *snapshot.File) {
	column := iceberg.NestedField{ID: 1, Name: "c", Type: typ}
	schema := iceberg.NewSchema(0, column)
	spec := &partition.Spec{Fields: []partition.Field{{
		PartitionField: iceberg.PartitionField{SourceIDs: []int{1}, FieldID: 1000, Name: "p", Transform: transform},
		Source:         column, Type: transform.ResultType(typ),
	}}}
	partitioner, err := spec.Partitioner(schema)
	require.NoError(t, err)
	part, err := partitioner.Of(values[:1])
	require.NoError(t, err)
	out := kernel.Output{Rows: int64(len(values))}
	if withMetrics {
		present := slices.DeleteFunc(slices.Clone(values), func(v any) bool { return v == nil })
		out.Metrics = kernel.Metrics{ValueCounts: map[int]int64{1: out.Rows}, NullCounts: map[int]int64{1: out.Rows - int64(len(present))}}
		if len(present) > 0 {
			out.Metrics.Lower = bound(t, slices.MinFunc(present, primitive.Compare))
			out.Metrics.Upper = bound(t, slices.MaxFunc(present, primitive.Compare))
		}
	}
	return schema, snapshot.NewDataFile("f", out, part)
}

func literal(t require.TestingT, v any) iceberg.Literal {
	lit, err := primitive.Literal(v)
	require.NoError(t, err)
	return lit
}

func bound(t require.TestingT, v any) map[int][]byte {
	b, err := primitive.Encode(v)
	require.NoError(t, err)
	return map[int][]byte{1: b}
}

func mayMatch(t require.TestingT, schema *iceberg.Schema, f *snapshot.File, op iceberg.Operation, v any) bool {
	filter, err := New(schema, iceberg.LiteralPredicate(op, iceberg.Reference("c"), literal(t, v)))
	require.NoError(t, err)
	return filter(f)
}

func TestAMatchingRowIsNeverPruned(t *testing.T) {
	columns := []struct {
		typ        iceberg.Type
		values     *rapid.Generator[any]
		transforms []iceberg.Transform
	}{
		{
			iceberg.PrimitiveTypes.Int32,
			rapid.OneOf(rapid.Int32Range(-25, 25), rapid.Int32Range(math.MinInt32, math.MinInt32+12), rapid.Int32Range(math.MaxInt32-12, math.MaxInt32)).AsAny(),
			[]iceberg.Transform{iceberg.TruncateTransform{Width: 10}},
		},
		{iceberg.PrimitiveTypes.String, rapid.StringOfN(rapid.RuneFrom([]rune("abé")), 0, 3, -1).AsAny(), []iceberg.Transform{iceberg.TruncateTransform{Width: 2}}},
		{
			iceberg.PrimitiveTypes.Timestamp,
			rapid.Custom(func(t *rapid.T) any {
				return iceberg.Timestamp(rapid.Int64Range(-5, 5).Draw(t, "half days")*12*hour + rapid.Int64Range(-1, 1).Draw(t, "micros"))
			}),
			[]iceberg.Transform{iceberg.YearTransform{}, iceberg.MonthTransform{}, iceberg.DayTransform{}, iceberg.HourTransform{}},
		},
	}
	holds := map[iceberg.Operation][]int{
		iceberg.OpLT: {-1}, iceberg.OpLTEQ: {-1, 0}, iceberg.OpEQ: {0}, iceberg.OpNEQ: {-1, 1}, iceberg.OpGTEQ: {0, 1}, iceberg.OpGT: {1},
	}
	seeded.Check(t, 200, func(t *rapid.T) {
		for _, c := range columns {
			row := c.values.Draw(t, "row")
			other := c.values.Draw(t, "other")
			x := c.values.Draw(t, "literal")
			for _, transform := range append([]iceberg.Transform{iceberg.IdentityTransform{}, iceberg.VoidTransform{}, iceberg.BucketTransform{NumBuckets: 3}}, c.transforms...) {
				schema, f := fileOf(t, c.typ, transform, rapid.Bool().Draw(t, "metrics"), row, other, nil)
				for op, signs := range holds {
					if slices.Contains(signs, primitive.Compare(row, x)) {
						require.True(t, mayMatch(t, schema, f, op, x), "%v %s %v under %s", row, op, x, transform)
					}
				}
				if _, text := row.(string); text {
					op := map[bool]iceberg.Operation{true: iceberg.OpStartsWith, false: iceberg.OpNotStartsWith}[hasPrefix(row, x)]
					require.True(t, mayMatch(t, schema, f, op, x), "%q %s %q under %s", row, op, x, transform)
				}
			}
		}
	})
}

func TestPrunes(t *testing.T) {
	noon := iceberg.Timestamp(36 * hour)
	schema, day := fileOf(t, iceberg.PrimitiveTypes.Timestamp, iceberg.DayTransform{}, false, noon)
	require.False(t, mayMatch(t, schema, day, iceberg.OpLT, noon-12*hour))
	require.False(t, mayMatch(t, schema, day, iceberg.OpGTEQ, noon+12*hour))

	schema, bucket := fileOf(t, iceberg.PrimitiveTypes.Int64, iceberg.BucketTransform{NumBuckets: 1000}, false, int64(1))
	require.False(t, mayMatch(t, schema, bucket, iceberg.OpEQ, int64(2)))

	schema, bounded := fileOf(t, iceberg.PrimitiveTypes.String, iceberg.VoidTransform{}, true, "bb", "bd")
	for op, v := range map[iceberg.Operation]string{iceberg.OpLT: "bb", iceberg.OpGT: "bd", iceberg.OpEQ: "be", iceberg.OpStartsWith: "a", iceberg.OpNotStartsWith: "b"} {
		require.False(t, mayMatch(t, schema, bounded, op, v), "%s %s", op, v)
	}
}

func TestBoundsOfAWidenedColumn(t *testing.T) {
	schema, f := fileOf(t, iceberg.PrimitiveTypes.Int64, iceberg.VoidTransform{}, true, int64(-7))
	narrow := binary.LittleEndian.AppendUint32(nil, math.MaxUint32-6)
	f = f.WithMetrics(manifest.Metrics{Lower: map[int][]byte{1: narrow}, Upper: map[int][]byte{1: narrow}})
	require.True(t, mayMatch(t, schema, f, iceberg.OpEQ, int64(-7)))
	require.False(t, mayMatch(t, schema, f, iceberg.OpGT, int64(-7)))
}

func TestNaNIsAboveEveryNumber(t *testing.T) {
	schema, f := fileOf(t, iceberg.PrimitiveTypes.Float64, iceberg.VoidTransform{}, true, 1.0, 2.0)
	require.True(t, mayMatch(t, schema, f, iceberg.OpGT, 5.0), "the NaN count is unknown")
	require.False(t, mayMatch(t, schema, f, iceberg.OpEQ, 5.0))
}
