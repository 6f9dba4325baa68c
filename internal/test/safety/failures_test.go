package safety

import (
	"context"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

func TestAFailedGroupKeepsTheDeleteFilesThatItShares(t *testing.T) {
	for _, tier := range []string{"full", "major", "minor"} {
		tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
		tbl.Insert("east", 1, 2, 3)
		tbl.Insert("west", 4, 5, 6)
		tbl.Repartition()
		tbl.DeleteKeys(nil, 1, 4)
		tbl.Delete(2, 5)
		mend := spoil(t, tbl.DataFileOf(6).Path, garbleFooter)

		r := tbl.Compact(tier, "")
		require.Contains(t, strings.Join(r.Warnings, "\n"), "part=west", tier)
		require.Positive(t, r.Replaced, tier)
		r, err := tbl.TryCompact(t.Context(), tier, "")
		require.ErrorIs(t, err, storage.ErrDamaged, tier)
		require.Zero(t, r.Replaced, "a second %s does not repeat the work", tier)
		mend()
		tbl.RequireIDs(3, 6)
		require.Empty(t, tbl.Strays())
	}
}

func TestAGroupThatFailsVerificationLeavesTheOthers(t *testing.T) {
	tbl := threePartitions(t)
	restore := tbl.Checkpoint()
	for _, partial := range []string{"false", "true"} {
		restore()
		args := testkit.Options("rewrite-all", "true", "partial-progress.enabled", partial)
		args["verify"] = "checksum"
		r, err := tbl.TryCall(spoiling(t, swapText("north", "south")), "rewrite_data_files", args)
		require.ErrorContains(t, err, "Did not compact 2 data files of part=north: verification failed")
		require.NotErrorIs(t, err, storage.ErrDamaged)
		require.EqualValues(t, 4, r.Replaced)
		tbl.RequireIDs(0, 1, 2, 3, 4, 5)
		require.Empty(t, tbl.Strays())
	}
}

// neglected returns a table that has work for a full compaction and for an expiry.
func neglected(t *testing.T) *testkit.Table {
	tbl := threePartitions(t)
	tbl.Set("history.expire.max-snapshot-age-ms", "0")
	return tbl
}

func TestMaintainStillExpires(t *testing.T) {
	fullDisk := testkit.Before(intercept.Create, func(name string) error {
		if strings.HasSuffix(name, ".parquet") {
			return syscall.ENOSPC
		}
		return nil
	})
	for name, c := range map[string]struct {
		prepare func(*testkit.Table)
		ctx     context.Context
		want    string
	}{
		"damaged files": {
			func(tbl *testkit.Table) {
				for _, path := range []string{tbl.DataFileOf(0).Path, tbl.DataFileOf(2).Path, tbl.DataFileOf(4).Path} {
					spoil(t, path, truncate)
				}
			}, testkit.Quick(),
			`failed \(full\). Step full failed: 3 groups failed. Nothing was committed.*part=north`,
		},
		"bad setting": {
			func(tbl *testkit.Table) {
				tbl.Update(table.NewSetPropertiesUpdate(iceberg.Properties{"write.target-file-size-bytes": "large"}))
			}, testkit.Quick(),
			`failed \(full, major, minor\). Step full failed: .*"large".*Step major failed likewise`,
		},
		"full disk": {func(*testkit.Table) {}, fullDisk, `failed \(full\). Step full failed: [^.]*no space left`},
	} {
		t.Run(name, func(t *testing.T) {
			tbl := neglected(t)
			first := tbl.Metadata().Snapshots()[0].SnapshotID
			c.prepare(tbl)
			_, err := tbl.TryCall(c.ctx, "maintain", nil)
			require.Error(t, err)
			require.Regexp(t, c.want+".*Step manifests: skipped.*Step expire: Expired 5 snapshots", err.Error())
			require.Nil(t, tbl.Metadata().SnapshotByID(first))
		})
	}
}

func TestMaintainCompactsAlthoughItCannotPlanAnExpiry(t *testing.T) {
	tbl := neglected(t)
	spoil(t, tbl.Metadata().Snapshots()[0].ManifestList, truncate)
	plan, err := tbl.PlanCall(testkit.Quick(), "maintain", nil)
	require.NoError(t, err)
	rows := plan.Explain().Rows
	require.Equal(t, []any{"expire", "fail"}, rows[len(rows)-1][:2])
	_, err = plan.Run(testkit.Quick())
	require.ErrorContains(t, err, "failed (expire). Step full: Replaced 6 data files")
	tbl.RequireFiles(3, 0)
}

func TestMaintainKeepsTheHistoryOfADamagedSnapshot(t *testing.T) {
	tbl := neglected(t)
	spoil(t, tbl.DataFileOf(5).Manifest(), truncate)
	before := tbl.OnDisk()
	_, err := tbl.TryCall(t.Context(), "maintain", nil)
	require.ErrorIs(t, err, storage.ErrDamaged)
	require.ErrorContains(t, err, "Step expire: skipped")
	require.Equal(t, before, tbl.OnDisk())
}

func TestCancelledMaintainBeginsNoFurtherStep(t *testing.T) {
	tbl := neglected(t)
	before := tbl.OnDisk()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := tbl.TryCall(intercept.With(ctx, func(op intercept.Op, _ string, do func() error) error {
		if op == intercept.Create {
			cancel()
		}
		return do()
	}), "maintain", nil)
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, procedures.ErrIncomplete)
	require.ErrorContains(t, err, "Step expire: not begun")
	require.Equal(t, before, tbl.OnDisk())
}
