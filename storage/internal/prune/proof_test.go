package prune

import (
	"math"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/snapshot"
)

const columnC = iceberg.Reference("c")

func proves(t *testing.T, schema *iceberg.Schema, f *snapshot.File, expr iceberg.BooleanExpression) bool {
	proof, err := NewProof(schema, expr)
	require.NoError(t, err)
	return proof(f)
}

func TestProofByPartition(t *testing.T) {
	midnight := iceberg.Timestamp(24 * hour)
	schema, day := fileOf(t, iceberg.PrimitiveTypes.Timestamp, iceberg.DayTransform{}, false, midnight)
	require.True(t, proves(t, schema, day, iceberg.GreaterThanEqual(columnC, midnight)))
	require.False(t, proves(t, schema, day, iceberg.GreaterThan(columnC, midnight)))
	require.True(t, proves(t, schema, day, iceberg.LessThan(columnC, 2*midnight)))
	require.False(t, proves(t, schema, day, iceberg.LessThan(columnC, 2*midnight-1)))
	require.False(t, proves(t, schema, day, iceberg.EqualTo(columnC, midnight)))
	require.True(t, proves(t, schema, day, iceberg.NotNull(columnC)))

	schema, bucket := fileOf(t, iceberg.PrimitiveTypes.Int64, iceberg.BucketTransform{NumBuckets: 1000}, false, int64(1))
	require.False(t, proves(t, schema, bucket, iceberg.EqualTo(columnC, int64(1))))

	schema, null := fileOf(t, iceberg.PrimitiveTypes.Int64, iceberg.IdentityTransform{}, false, nil)
	require.True(t, proves(t, schema, null, iceberg.IsNull(columnC)))
	require.False(t, proves(t, schema, null, iceberg.NotEqualTo(columnC, int64(1))))
}

func TestProofNeedsCountsOfNullsAndNaNs(t *testing.T) {
	below := iceberg.NewNot(iceberg.GreaterThanEqual(columnC, 5.0))
	schema, f := fileOf(t, iceberg.PrimitiveTypes.Float64, iceberg.VoidTransform{}, true, 1.0, 2.0)
	require.False(t, proves(t, schema, f, below), "the NaN count is unknown")

	metrics := f.Metrics()
	metrics.NaNCounts = map[int]int64{1: 0}
	require.True(t, proves(t, schema, f.WithMetrics(metrics), below))
	require.False(t, proves(t, schema, f.WithMetrics(metrics), iceberg.NotEqualTo(columnC, math.NaN())))

	metrics.NaNCounts[1] = 1
	require.False(t, proves(t, schema, f.WithMetrics(metrics), below))
	metrics.NaNCounts[1] = 0
	metrics.NullCounts[1] = 1
	require.False(t, proves(t, schema, f.WithMetrics(metrics), below))
	delete(metrics.NullCounts, 1)
	require.False(t, proves(t, schema, f.WithMetrics(metrics), below))
}

func TestContradictoryMetadataProvesNothing(t *testing.T) {
	schema, f := fileOf(t, iceberg.PrimitiveTypes.Int64, iceberg.VoidTransform{}, true, int64(9))
	metrics := f.Metrics()
	metrics.ValueCounts[1] = 0
	f = f.WithMetrics(metrics)
	require.False(t, proves(t, schema, f, iceberg.LessThan(columnC, int64(5))))
	require.False(t, proves(t, schema, f, iceberg.IsNull(columnC)))

	// Readers take the column from the partition, which says 9.
	schema, f = fileOf(t, iceberg.PrimitiveTypes.Int64, iceberg.IdentityTransform{}, true, int64(9))
	metrics = f.Metrics()
	metrics.Lower = bound(t, int64(1))
	metrics.Upper = bound(t, int64(1))
	f = f.WithMetrics(metrics)
	require.False(t, proves(t, schema, f, iceberg.LessThan(columnC, int64(5))))
}

func TestCountsThatDoNotAddUpProveNothing(t *testing.T) {
	for _, counts := range []struct{ values, nulls int64 }{{4, -1}, {2, 2}, {2, 3}, {4, 5}} {
		schema, f := fileOf(t, iceberg.PrimitiveTypes.Int64, iceberg.VoidTransform{}, true, int64(1), int64(2), nil, nil)
		metrics := f.Metrics()
		metrics.ValueCounts[1] = counts.values
		metrics.NullCounts[1] = counts.nulls
		f = f.WithMetrics(metrics)
		require.False(t, proves(t, schema, f, iceberg.GreaterThan(columnC, int64(0))), counts)
		require.False(t, proves(t, schema, f, iceberg.IsNull(columnC)), counts)
		require.True(t, mayMatch(t, schema, f, iceberg.OpEQ, int64(1)), counts)
	}
}
