package storage_test

import (
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

// With a budget this small, inputs are streamed, and so stay open as large ones do.
func TestOpenFilesAreBounded(t *testing.T) {
	const partitions, spare = 1000, 200
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	var rows []testkit.Row
	for id := range int64(partitions) {
		rows = append(rows, testkit.Row{testkit.IDField: id, testkit.PartField: strconv.FormatInt(id, 10)})
	}
	for range 2 {
		require.NoError(t, testkit.Change(testkit.Quick(), tbl.Load(), rows, nil))
	}
	small := opened(t, tbl, storage.Config{MemoryLimit: 16 << 10, Threads: 2})

	open, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &old))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: uint64(len(open) + spare), Max: old.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &old)) }()

	result, err := small.TryCompact(testkit.Quick(), "full", "")
	require.NoError(t, err)
	require.EqualValues(t, 2*partitions, result.Replaced)

	// Now they are all inputs of one output.
	tbl.Repartition()
	result, err = opened(t, tbl, storage.Config{Threads: 2}).TryCall(testkit.Quick(), "rewrite_data_files", testkit.Options("rewrite-all", "true"))
	require.NoError(t, err)
	require.Equal(t, []int{partitions, 1}, []int{result.Before.Files, result.After.Files})
}

func TestThreadsCapTheReadersOfDeleteFiles(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	for id := range int64(8) {
		tbl.Insert("a", 2*id, 2*id+1)
	}
	tbl.Delete(0, 2, 4, 6, 8, 10, 12, 14)
	_, deleteFiles := tbl.Files()
	var busy, overlaps, reads atomic.Int64
	ctx := intercept.With(t.Context(), func(op intercept.Op, name string, do func() error) error {
		for _, d := range deleteFiles {
			if op == intercept.Read && name == d.Path {
				reads.Add(1)
				overlaps.Add(busy.Add(1) - 1)
				defer busy.Add(-1)
				time.Sleep(5 * time.Millisecond) // Any other thread would get here meanwhile.
			}
		}
		return do()
	})
	_, err := opened(t, tbl, storage.Config{Threads: 1}).TryCompact(ctx, "major", "")
	require.NoError(t, err)
	require.Positive(t, reads.Load())
	require.Zero(t, overlaps.Load())
}
