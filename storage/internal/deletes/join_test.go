package deletes

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// sourceOf returns a source of some keys, which counts how often it is read.
func sourceOf(keys []string, number func(i int) int64, reads *atomic.Int64) source {
	return func(_ context.Context, yield func([]byte, int64) error) error {
		reads.Add(1)
		for i, key := range keys {
			if err := yield([]byte(key), number(i)); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestJoinReadsAgainOnlyTheFileThatFilledItsTable(t *testing.T) {
	const files, keysEach, distinct = 50, 40, 1500
	random := rand.New(rand.NewPCG(1, 1))
	var (
		deletes            []source
		reads, readsOfRows atomic.Int64
	)
	want := map[int64]int64{} // by row, the newest sequence number that deletes it
	for _, n := range random.Perm(files) {
		sequence := int64(n + 1)
		var keys []string
		for range keysEach {
			row := random.Int64N(distinct)
			keys = append(keys, strconv.FormatInt(row, 10))
			want[row] = max(want[row], sequence)
		}
		deletes = append(deletes, sourceOf(keys, func(int) int64 { return sequence }, &reads))
	}
	var allKeys []string
	for row := range distinct {
		allKeys = append(allKeys, strconv.Itoa(row))
	}
	rows := []source{sourceOf(allKeys, func(i int) int64 { return int64(i) }, &readsOfRows)}

	// The table fills in the first file, in an early one, in a late one, and never.
	for memory, wantReads := range map[int64]int64{512: files + 1, 8 << 10: files + 1, 64 << 10: files + 1, 1 << 20: files} {
		reads.Store(0)
		readsOfRows.Store(0)
		var mu sync.Mutex
		got := map[int64]int64{}
		j := newJoin(memory, 2, func(row, sequence int64) {
			mu.Lock()
			defer mu.Unlock()
			got[row] = sequence
		})

		require.NoError(t, j.run(t.Context(), deletes, rows))
		j.spill.Close()
		require.Equal(t, want, got, "memory %d", memory)
		require.Equal(t, wantReads, reads.Load(), "memory %d", memory)
		require.EqualValues(t, 1, readsOfRows.Load(), "memory %d", memory)
	}
}
