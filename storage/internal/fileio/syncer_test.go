package fileio

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
)

// onSync returns a context that calls f in the place of each sync of a file or a directory.
func onSync(t *testing.T, f func(name string) error) context.Context {
	return intercept.With(t.Context(), func(op intercept.Op, name string, do func() error) error {
		if op == intercept.Sync || op == intercept.SyncDir {
			return f(name)
		}
		return do()
	})
}

// writeMany writes so many small files into a directory, and returns their paths and the first error.
func writeMany(ctx context.Context, s *Staging, dir string, n int) ([]string, error) {
	var paths []string
	for i := range n {
		paths = append(paths, filepath.Join(dir, strconv.Itoa(i)))
		if err := WriteFile(ctx, s, paths[i], []byte{1}); err != nil {
			return paths, err
		}
	}
	return paths, nil
}

func TestSyncerSyncsEachFileAndThenItsDirectoryOnceABatch(t *testing.T) {
	var synced []string
	ctx := onSync(t, func(name string) error {
		synced = append(synced, name)
		return nil
	})
	dir := t.TempDir()
	staging := NewSyncer().NewStaging(Local{})

	paths, err := writeMany(ctx, staging, dir, batchFiles+2)
	require.NoError(t, err)
	require.Equal(t, append(paths[:batchFiles:batchFiles], dir), synced)

	synced = nil
	large := filepath.Join(dir, "large")
	require.NoError(t, WriteFile(ctx, staging, large, make([]byte, smallBytes+1)))
	require.Equal(t, []string{large, dir}, synced)

	synced = nil
	require.NoError(t, Sync(ctx, []*Staging{staging}))
	require.Equal(t, append(paths[batchFiles:], dir), synced)

	// A commit may write more files, and nothing comes after it to sync them.
	synced = nil
	late := filepath.Join(dir, "late")
	require.NoError(t, WriteFile(ctx, staging, late, nil))
	require.Equal(t, []string{late, dir}, synced)
}

func TestFailedBatchSpoilsEveryStagingAreaInIt(t *testing.T) {
	syncer := NewSyncer()
	finished := syncer.NewStaging(Local{})
	_, err := writeMany(t.Context(), finished, t.TempDir(), 1)
	require.NoError(t, err)

	failing := onSync(t, func(string) error { return syscall.EIO })
	_, err = writeMany(failing, syncer.NewStaging(Local{}), t.TempDir(), batchFiles)
	require.ErrorIs(t, err, syscall.EIO)
	require.ErrorIs(t, Sync(t.Context(), []*Staging{finished}), syscall.EIO)

	later := syncer.NewStaging(Local{})
	_, err = writeMany(t.Context(), later, t.TempDir(), 1)
	require.NoError(t, err)
	require.NoError(t, Sync(t.Context(), []*Staging{later}))
}

func TestSyncWaitsForABatchThatAnotherWriterHasTaken(t *testing.T) {
	syncer := NewSyncer()
	finished := syncer.NewStaging(Local{})
	_, err := writeMany(t.Context(), finished, t.TempDir(), 1)
	require.NoError(t, err)

	result := make(chan error, 1)
	var committer sync.WaitGroup
	failing := onSync(t, func(string) error {
		committer.Go(func() { result <- Sync(t.Context(), []*Staging{finished}) })
		// A unit is refused as soon as someone waits for all of them.
		for len(result) == 0 && syncer.batches.TryAcquire(1) {
			syncer.batches.Release(1)
		}
		return syscall.EIO
	})
	_, err = writeMany(failing, syncer.NewStaging(Local{}), t.TempDir(), batchFiles)
	require.ErrorIs(t, err, syscall.EIO)
	committer.Wait()
	require.ErrorIs(t, <-result, syscall.EIO)
}

func TestSweepClosesFilesThatWaitForTheirSync(t *testing.T) {
	syncer := NewSyncer()
	staging := syncer.NewStaging(Local{})
	paths, err := writeMany(t.Context(), staging, t.TempDir(), 1)
	require.NoError(t, err)
	file := syncer.waiting[0].file.f

	staging.Sweep(t.Context())
	require.NoFileExists(t, paths[0])
	require.Empty(t, syncer.waiting)
	require.ErrorIs(t, file.Close(), os.ErrClosed)
}
