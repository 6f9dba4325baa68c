package sorting

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHilbertStepsToANeighbour(t *testing.T) {
	const bits, side = 3, 1 << 3
	for axes := 2; axes <= 4; axes++ {
		cells := map[string][]int{}
		for n := range 1 << (bits * axes) {
			var (
				cell  []int
				point []uint16
			)
			for i := range axes {
				cell = append(cell, n>>(bits*i)%side)
				point = append(point, uint16(cell[i])<<(rankBits-bits))
			}
			hilbertTransform(point)
			cells[string(interleave(nil, point))] = cell
		}
		keys := slices.Sorted(maps.Keys(cells))
		require.Len(t, keys, 1<<(bits*axes))
		for i, key := range keys[1:] {
			distance := 0
			for axis, x := range cells[key] {
				distance += max(x-cells[keys[i]][axis], cells[keys[i]][axis]-x)
			}
			require.Equal(t, 1, distance)
		}
	}
}
