package runs_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/internal/test/seeded"
)

const length = 60

// draw returns a set, and whether it has each position.
func draw(t *rapid.T) (runs.Set, [length]bool) {
	var has [length]bool
	var parts []runs.Run
	for range rapid.IntRange(0, 5).Draw(t, "runs") {
		start := rapid.IntRange(0, length).Draw(t, "start")
		end := rapid.IntRange(start, length).Draw(t, "end")
		parts = append(parts, runs.Run{Start: start, End: end})
		for i := start; i < end; i++ {
			has[i] = true
		}
	}
	return runs.Of(parts...), has
}

func where(test func(int) bool) (positions []int) {
	for i := range length {
		if test(i) {
			positions = append(positions, i)
		}
	}
	return positions
}

func TestSetsAgreeWithPlainLists(t *testing.T) {
	seeded.Check(t, 500, func(t *rapid.T) {
		a, inA := draw(t)
		b, inB := draw(t)
		check := func(s runs.Set, test func(int) bool) {
			require.Equal(t, where(test), slices.Collect(s.All()))
			require.Len(t, where(test), s.Len())
			for i := 1; i < len(s); i++ {
				require.Less(t, s[i-1].End, s[i].Start)
			}
		}
		check(runs.Union([]runs.Set{a, b}), func(i int) bool { return inA[i] || inB[i] })
		check(a.Intersect(b), func(i int) bool { return inA[i] && inB[i] })
		check(a.Without(b), func(i int) bool { return inA[i] && !inB[i] })
		check(a, func(i int) bool { return inA[i] })

		both := where(func(i int) bool { return inA[i] && inB[i] })
		first, found := a.FirstIn(b)
		require.Equal(t, both != nil, found)
		if found {
			require.Equal(t, both[0], first)
		}
		counts := runs.Count(length, []runs.Set{a, b})
		require.Equal(t, both, where(func(i int) bool { return counts[i] == 2 }))
		require.Equal(t, where(func(i int) bool { return !inA[i] && !inB[i] }), where(func(i int) bool { return counts[i] == 0 }))

		var pool runs.Pool
		require.Equal(t, slices.Collect(a.All()), slices.Collect(pool.Take(a)))
		require.Equal(t, slices.Collect(b.Without(a).All()), slices.Collect(pool.Take(b)))

		weights := make([]float64, length)
		var sum float64
		for i := range weights {
			weights[i] = float64(i)
			if inA[i] {
				sum += weights[i]
			}
		}
		require.Equal(t, sum, runs.NewSums(weights).Over(a))
		require.Len(t, runs.Pick(weights, a), a.Len())
	})
}
