package rewrite

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

func TestPermutationsShareAFile(t *testing.T) {
	const rows = 2*tailRows + 7
	origin := func(group int, row int64) uint64 { return sorting.MaxRows - 1 - uint64(row)*7919 - uint64(group) }
	groups := make([]permutation, 3)
	for row := range int64(rows) {
		for i := range groups {
			require.NoError(t, groups[i].record([]uint64{origin(i, row)}))
		}
	}
	for i := range groups {
		p := &groups[i]
		next := int64(5)
		require.Same(t, groups[0].spill, p.spill)
		require.NoError(t, p.read(t.Context(), next, rows, func(row int64, got uint64) {
			require.Equal(t, [2]any{next, origin(i, next)}, [2]any{row, got})
			next++
		}))
		require.EqualValues(t, rows, next)
		p.release()
		p.release()
	}
	require.Error(t, groups[0].read(t.Context(), 0, rows, func(int64, uint64) {}), "the file is closed")
}
