package spill

import (
	"cmp"
	"context"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func collect[T any](t *testing.T, l *List[T]) []T {
	var items []T
	require.NoError(t, l.Each(t.Context(), func(item T) error {
		items = append(items, item)
		return nil
	}))
	require.Len(t, items, l.Len())
	return items
}

func TestListKeepsItsOrder(t *testing.T) {
	// gob leaves out zero fields, which must not take the values of an earlier item.
	type item struct {
		Name string
		Rest int
	}
	for _, length := range []int{0, 1, heldItems - 1, heldItems, 2*heldItems + blockItems + 1} {
		var list List[item]
		var want []item
		for i := range length {
			want = append(want, item{Name: strconv.Itoa(i), Rest: i % 3})
			require.NoError(t, list.Add(want[i]))
		}
		require.True(t, slices.Equal(want, collect(t, &list)), "%d items", length)
		require.True(t, slices.Equal(want, collect(t, &list)), "%d items, read again", length)
		list.Close()
	}
}

func TestSorterSortsAndDropsRepeats(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, length := range []int{0, 100, heldItems, 3*heldItems + 7, (mergedRuns+2)*heldItems + 7} {
		sorter := NewSorter(func(a, b *int) int { return cmp.Compare(*a, *b) })
		var want []int
		for range length {
			n := random.IntN(length)
			want = append(want, n)
			if err := sorter.Add(n); err != nil {
				t.Fatal(err)
			}
		}
		sorted, err := sorter.Sorted(t.Context())
		require.NoError(t, err)
		slices.Sort(want)
		require.True(t, slices.Equal(slices.Compact(want), collect(t, sorted)), "%d items", length)
		sorted.Close()
	}
}

func TestBatches(t *testing.T) {
	var list List[int]
	for i := range 5 {
		require.NoError(t, list.Add(i))
	}
	for size, want := range map[int][][]int{2: {{0, 1}, {2, 3}, {4}}, 5: {{0, 1, 2, 3, 4}}} {
		var batches [][]int
		require.NoError(t, InBatches(t.Context(), list.Each, size, func(batch []int) error {
			batches = append(batches, slices.Clone(batch))
			return nil
		}))
		require.Equal(t, want, batches)
	}
}

func TestOnlyALongListNeedsTheTemporaryDirectory(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	var list List[int]
	for i := range heldItems - 1 {
		require.NoError(t, list.Add(i))
	}
	err := list.Add(0)
	require.ErrorContains(t, err, "TMPDIR")
	require.NotErrorIs(t, err, fs.ErrNotExist, "it would be taken for a missing file of the table")
}

// A list that ended early without an error would make a needed file look unneeded.
func TestAListThatCannotBeReadEndsInAnError(t *testing.T) {
	var list List[int]
	for i := range heldItems + 1 {
		require.NoError(t, list.Add(i))
	}
	ignore := func(int) error { return nil }

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, list.Each(cancelled, ignore), context.Canceled)
	list.Close()
	require.ErrorContains(t, list.Each(t.Context(), ignore), "TMPDIR")
}
