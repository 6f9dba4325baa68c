package storage_test

import (
	"errors"
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

func TestAFailedCommitLeavesTheExpiryAsPlanned(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	old := *tbl.Metadata().CurrentSnapshot()
	tbl.Insert("a", 2)

	errTooMany := errors.New("the table has more snapshots than expected")
	decide := func(m table.Metadata) ([]int64, []string, error) {
		if len(m.Snapshots()) > 2 {
			return nil, nil, errTooMany
		}
		return []int64{old.SnapshotID}, nil, nil
	}
	expiry, err := tbl.Load().PlanExpiry(t.Context(), decide, storage.ExpiryOptions{})
	require.NoError(t, err)

	tbl.Insert("a", 3)
	require.ErrorIs(t, expiry.Commit(t.Context()), errTooMany)
	require.Equal(t, []int64{old.SnapshotID}, expiry.Snapshots)
	require.FileExists(t, old.ManifestList)
}

func TestChangingAnExpirysGarbageDeletesNothingElse(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	old := *tbl.Metadata().CurrentSnapshot()
	tbl.Insert("a", 2)

	decide := func(table.Metadata) ([]int64, []string, error) { return []int64{old.SnapshotID}, nil, nil }
	expiry, err := tbl.Load().PlanExpiry(t.Context(), decide, storage.ExpiryOptions{})
	require.NoError(t, err)
	require.NoError(t, expiry.Commit(t.Context()))

	expiry.Garbage.First.Location = tbl.Metadata().CurrentSnapshot().ManifestList
	expiry.DeleteFiles(t.Context(), 0)
	require.NoFileExists(t, old.ManifestList)
	tbl.RequireIDs(1, 2)
}
