package statistics

import (
	"bytes"
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/snapshot"
)

func TestKeysCompareAsValuesDo(t *testing.T) {
	decimal := func(n int64) any { return iceberg.Decimal{Val: decimal128.FromI64(n)} }
	for _, ascending := range [][]any{
		{nil, false, true},
		{nil, int64(math.MinInt64), int64(-1), int64(0), int64(256)},
		{nil, math.Inf(-1), -2.0, -1.0, math.Copysign(0, -1), 0.0, 1.5, math.Inf(1), math.NaN()},
		{nil, decimal(-300), decimal(-1), decimal(0), decimal(128)},
		{nil, "", "\x00", "\x00\x00", "\x00\x01", "a", "a\x00", "ab", "é"},
	} {
		for i := 1; i < len(ascending); i++ {
			// What follows in the key must not decide.
			before := append(appendOrdered(nil, ascending[i-1]), 0xff)
			require.Negative(t, bytes.Compare(before, appendOrdered(nil, ascending[i])), "%#v", ascending[i])
		}
	}
}

func TestLedgerAddsUpMorePartitionsThanItHolds(t *testing.T) {
	const partitions = 20_000
	unified := []iceberg.NestedField{{Type: iceberg.PrimitiveTypes.Int64}, {Type: iceberg.PrimitiveTypes.String}}
	second := func(i int64) any { return []any{"", nil, "x"}[i%3] }
	l := newLedger()
	defer l.close()
	for range 2 {
		for i := int64(partitions - 1); i >= 0; i-- {
			var c counts
			c.addFile(&snapshot.File{Rows: i}, 1)
			require.NoError(t, l.add(0, []any{i, second(i)}, c))
		}
	}

	var next int64
	require.NoError(t, l.each(t.Context(), func(s share) error {
		require.Equal(t, []any{[]any{next, second(next)}, int32(0), 2 * next, int32(2)}, rowOf(s, unified)[:dataBytesColumn])
		next++
		return nil
	}))
	require.EqualValues(t, partitions, next)
}
