package storage_test

import (
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

func TestAnotherVersionCannotChangeMain(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	id := tbl.Load().Metadata().CurrentSnapshot().SnapshotID
	require.NoError(t, tbl.Load().UpdateRefs(t.Context(), func(table.Metadata) (map[string]*table.SnapshotRef, error) {
		return map[string]*table.SnapshotRef{"side": {SnapshotID: id, SnapshotRefType: table.BranchRef}}, nil
	}))
	side, err := tbl.Load().OnBranch("side")
	require.NoError(t, err)
	past, err := tbl.Load().At(id)
	require.NoError(t, err)
	for _, version := range []*storage.Table{side, past} {
		require.ErrorIs(t, version.Replace(t.Context(), version.Definition()), storage.ErrRefused)
		_, err := version.PlanCherryPick(t.Context(), id)
		require.ErrorIs(t, err, storage.ErrRefused)
	}
	tbl.RequireIDs(1)
}
