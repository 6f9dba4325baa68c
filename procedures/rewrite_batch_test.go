package procedures_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// threePartitions returns a table with two files in each of the partitions a, b and slow, and the ids 0 to 11.
// It had no partitions at first, so that it can take a delete file that applies to all of them.
func threePartitions(t *testing.T, version int) *testkit.Table {
	w := testkit.New(t)
	catalog, err := storage.Open(t.Context(), storage.Config{Warehouse: w.Dir, Threads: 4})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, catalog.Close()) })
	w.Catalog = catalog

	tbl := w.Create("t", version)
	tbl.Repartition(iceberg.PartitionField{
		SourceIDs: []int{testkit.PartField}, FieldID: 1000, Name: "part", Transform: iceberg.IdentityTransform{},
	})
	for i, part := range []string{"a", "a", "b", "b", "slow", "slow"} {
		tbl.Insert(part, int64(2*i), int64(2*i+1))
	}
	return tbl
}

// whenSlowIsWritten returns a context that calls f before each new file of the partition slow is created.
func whenSlowIsWritten(f func() error) context.Context {
	return testkit.Before(intercept.Create, func(name string) error {
		if !strings.Contains(name, "part=slow") {
			return nil
		}
		return f()
	})
}

func slowBy(delay time.Duration) context.Context {
	return whenSlowIsWritten(func() error {
		time.Sleep(delay)
		return nil
	})
}

func snapshotCount(tbl *testkit.Table) int { return len(tbl.Metadata().Snapshots()) }

func TestLongJobsCommitInSteps(t *testing.T) {
	full := func(ctx context.Context, tbl *testkit.Table) (procedures.Result, error) {
		return tbl.TryCompact(ctx, "full", "")
	}
	for name, tc := range map[string]struct {
		run     func(context.Context, *testkit.Table) (procedures.Result, error)
		takes   time.Duration
		commits int
	}{
		"short tier": {full, 59 * time.Second, 1},
		"long tier":  {full, 10 * time.Minute, 2},
		"automatic": {func(ctx context.Context, tbl *testkit.Table) (procedures.Result, error) {
			tbl.Set("sinter.compaction.full.file-count", "1")
			return procedures.Automatic(tbl.Name, procedures.KindFull).Run(ctx, tbl.Env())
		}, 10 * time.Minute, 2},
		"rewrite_data_files": {func(ctx context.Context, tbl *testkit.Table) (procedures.Result, error) {
			return tbl.TryCall(ctx, "rewrite_data_files", testkit.Options("rewrite-all", "true"))
		}, 10 * time.Minute, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tbl := threePartitions(t, 2)
				before := snapshotCount(tbl)
				result, err := tc.run(slowBy(tc.takes), tbl)
				require.NoError(t, err)
				require.Equal(t, tc.commits, snapshotCount(tbl)-before)
				require.Equal(t, tc.commits == 2, strings.Contains(result.Message, "in 2 commits"), result.Message)
				require.Equal(t, []int{6, 3}, []int{result.Before.Files, result.After.Files})
				tbl.RequireIDs(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
				require.Empty(t, tbl.Strays())
			})
		})
	}
}

func TestStoppedTier(t *testing.T) {
	killed := errors.New("killed")
	for name, tc := range map[string]struct {
		after    time.Duration
		cause    error // with none, the disk is full
		replaced int
	}{
		"shut down":         {time.Second, procedures.ErrShutdown, 4},
		"killed":            {time.Second, killed, 0},
		"failed":            {time.Second, nil, 0},
		"killed after step": {90 * time.Second, killed, 4},
		"failed after step": {90 * time.Second, nil, 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tbl := threePartitions(t, 2)
				var stop context.CancelCauseFunc
				ctx, stop := context.WithCancelCause(whenSlowIsWritten(func() error {
					time.Sleep(tc.after)
					if tc.cause == nil {
						return syscall.ENOSPC
					}
					stop(tc.cause)
					return nil
				}))
				defer stop(nil)

				result, err := tbl.TryCompact(ctx, "full", "")
				require.Error(t, err)
				require.Equal(t, []int{tc.replaced, tc.replaced / 2}, []int{result.Before.Files, result.After.Files})
				require.Equal(t, tc.replaced > 0, strings.Contains(err.Error(), "Replaced 4 data files"), err)
				tbl.RequireFiles(6-tc.replaced/2, 0)
				require.Empty(t, tbl.Strays())

				require.Equal(t, 6-tc.replaced, tbl.Compact("full", "").Before.Files)
				tbl.RequireIDs(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
			})
		})
	}
}

func TestACommitOutlastsAShutdownForALimitedTime(t *testing.T) {
	for takes, lands := range map[time.Duration]bool{14 * time.Second: true, 16 * time.Second: false} {
		synctest.Test(t, func(t *testing.T) {
			tbl := threePartitions(t, 2)
			var stop context.CancelCauseFunc
			ctx, stop := context.WithCancelCause(testkit.Before(intercept.Create, func(name string) error {
				if strings.HasSuffix(name, ".metadata.json") {
					stop(procedures.ErrShutdown)
					time.Sleep(takes)
				}
				return nil
			}))
			defer stop(nil)

			result, err := tbl.TryCompact(ctx, "full", "")
			require.Equal(t, lands, err == nil, err)
			tbl.RequireFiles(6-result.After.Files, 0)
			require.Empty(t, tbl.Strays())
		})
	}
}

func TestStepsRemoveAGlobalDelete(t *testing.T) {
	for tier, commits := range map[string]int{"full": 2, "major": 2, "minor": 1} {
		for _, version := range []int{2, 3} {
			t.Run(fmt.Sprintf("%s/v%d", tier, version), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					tbl := threePartitions(t, version)
					tbl.DeleteKeys(nil, 0, 4, 8)
					before := snapshotCount(tbl)
					_, err := tbl.TryCompact(slowBy(10*time.Minute+time.Second), tier, "")
					require.NoError(t, err)

					require.Equal(t, commits, snapshotCount(tbl)-before)
					_, deleteFiles := tbl.Files()
					for _, d := range deleteFiles {
						require.NotEqual(t, storage.EqualityDeletes, d.Kind)
					}
					tbl.RequireIDs(1, 2, 3, 5, 6, 7, 9, 10, 11)
				})
			})
		}
	}
}

func TestDeletesThatArriveBetweenStepsHold(t *testing.T) {
	for _, tier := range []string{"full", "major", "minor"} {
		synctest.Test(t, func(t *testing.T) {
			tbl := threePartitions(t, 2)
			tbl.DeleteKeys(tbl.DataFileOf(0), 0)
			tbl.DeleteKeys(tbl.DataFileOf(8), 8)
			go func() {
				time.Sleep(90 * time.Second)
				tbl.Delete(1, 9)
				tbl.DeleteKeys(nil, 2, 10)
			}()
			result, err := tbl.TryCompact(slowBy(10*time.Minute+time.Second), tier, "")
			require.NoError(t, err)
			require.Contains(t, result.Message, "in 2 commits")
			tbl.RequireIDs(3, 4, 5, 6, 7, 11)
		})
	}
}
