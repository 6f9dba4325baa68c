package kernel

import (
	"fmt"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
)

// scanFrom returns the rows that a scan yields from a position on, as text, and their positions.
func scanFrom(t *testing.T, src Source, fields []iceberg.NestedField, from int64) (rows []string, positions []int64) {
	s, err := OpenScan(t.Context(), src, iceberg.NewSchema(0, fields...), func(func() Metrics) bool { return true })
	require.NoError(t, err)
	for group := range s.Groups() {
		require.NoError(t, s.Read(t.Context(), group, from, func(b *Batch) error {
			require.Positive(t, b.Memory)
			for _, row := range b.Live {
				var values []any
				for _, v := range b.Vectors {
					values = append(values, v.Value(v.Entry(row)))
				}
				rows = append(rows, fmt.Sprint(values))
				positions = append(positions, b.First+int64(row))
			}
			return nil
		}))
	}
	require.NoError(t, s.Close())
	return rows, positions
}

func TestRandomScansGoOnFromAnyRow(t *testing.T) {
	for seed := range *seeds {
		table := newRandomTable(seed)
		table.addFile(t)
		src := table.inputs[0]
		all, allPositions := scanFrom(t, src, table.fields(), 0)
		require.Len(t, all, len(table.want), "seed %d", seed)

		for range 3 {
			from := table.Int64N(src.Rows + 1)
			skipped, _ := slices.BinarySearch(allPositions, from)
			rows, positions := scanFrom(t, src, table.fields(), from)
			require.True(t, slices.Equal(all[skipped:], rows), "seed %d, from %d", seed, from)
			require.True(t, slices.Equal(allPositions[skipped:], positions), "seed %d, from %d", seed, from)
		}
	}
}
