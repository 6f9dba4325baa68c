package safety

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

func copyOnWrite(tbl *testkit.Table) { tbl.SetMode("copy-on-write") }

// deleteRows deletes as a DELETE statement does.
func deleteRows(tbl *testkit.Table, ids ...int64) {
	require.NoError(tbl.T, testkit.Change(testkit.Quick(), tbl.Load(), nil, testkit.Without(ids...)))
}

// underTest loads a table in the Sinter under test, with which the rival can race.
func underTest(t *testing.T, tbl *testkit.Table) *storage.Table {
	loaded, err := tbl.Catalog.Table(testkit.Quick(), tbl.Name)
	require.NoError(t, err)
	return loaded
}

func TestCopyOnWriteRemovesOnlyUnneededDeleteFiles(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := fragmented(t, version)
		copyOnWrite(tbl)
		deleteRows(tbl, 3)
		tbl.RequireIDs(4, 5, 8, 9, 10)
		tbl.RequireFiles(2, 2) // The second data file still needs the equality delete.
		require.Equal(t, table.OpOverwrite, tbl.Metadata().CurrentSnapshot().Summary.Operation)

		deleteRows(tbl, 8, 9, 10)
		tbl.RequireIDs(4, 5)
		tbl.RequireFiles(1, 0)
		require.Equal(t, table.OpDelete, tbl.Metadata().CurrentSnapshot().Summary.Operation)
		tbl.RequireWhole(true)
		require.Empty(t, tbl.Strays())
	})
}

// A copy that was made before another writer's commit would bring rows back, or lose them.
func TestCopyOnWriteRacesOtherWriters(t *testing.T) {
	for name, race := range map[string]struct {
		rival func(tbl *testkit.Table)
		want  []int64
	}{
		"a position delete":  {func(tbl *testkit.Table) { tbl.Delete(4) }, []int64{5, 8, 9, 10}},
		"an equality delete": {func(tbl *testkit.Table) { tbl.DeleteKeys(nil, 4, 8) }, []int64{5, 9, 10}},
		"a minor":            {func(tbl *testkit.Table) { tbl.AsRival().Compact("minor", "") }, []int64{4, 5, 8, 9, 10}},
		"a rollback":         {func(tbl *testkit.Table) { tbl.Branch("main", snapshotIDs(tbl)[1]) }, []int64{1, 2, 4, 5, 6, 7, 8, 9, 10}},
	} {
		t.Run(name, func(t *testing.T) {
			eachVersion(t, func(t *testing.T, version int) {
				tbl := fragmented(t, version)
				copyOnWrite(tbl)
				loaded := underTest(t, tbl)
				tbl.SetMode("merge-on-read")
				ctx := testkit.Racing(func() { race.rival(tbl) })
				require.NoError(t, testkit.Change(ctx, loaded, nil, testkit.Without(3)))
				tbl.RequireIDs(race.want...)
				require.Empty(t, tbl.DataFileOf(5).Deletes)
				require.Empty(t, tbl.Strays())
			})
		})
	}
}

func TestADataFileWhoseRowsCameBackIsNotDropped(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := fragmented(t, version)
		ctx := testkit.Racing(func() { tbl.Branch("main", snapshotIDs(tbl)[1]) })
		require.NoError(t, testkit.Change(ctx, underTest(t, tbl), nil, testkit.Without(3, 4, 5)))
		tbl.RequireIDs(1, 2, 6, 7, 8, 9, 10)
	})
}

func TestCompactionDoesNotReviveRowsOfARemovedFile(t *testing.T) {
	eachRewrite(t, func(t *testing.T, version int, rewrite planner) {
		tbl := fragmented(t, version)
		restore := tbl.Checkpoint()
		for mode, deleted := range map[string][]int64{"copy-on-write": {3}, "merge-on-read": {3, 4, 5}} {
			restore()
			tbl.SetMode(mode)
			_, err := rewrite.run(testkit.Racing(func() { deleteRows(tbl, deleted...) }), tbl)
			require.NoError(t, err)
			tbl.RequireIDs([]int64{3, 4, 5, 8, 9, 10}[len(deleted):]...)
		}
	})
}

// The copy stays in its partition, where that partition's equality deletes find it.
func TestCopyOnWriteUnderAnOlderSpec(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := testkit.New(t).Create("t", version, testkit.ByPart)
		copyOnWrite(tbl)
		tbl.Insert("a", 1, 2, 3)
		before := tbl.DataFileOf(1)
		tbl.Repartition(iceberg.PartitionField{SourceIDs: []int{testkit.IDField}, FieldID: 1001, Name: "bucket", Transform: iceberg.BucketTransform{NumBuckets: 2}})
		deleteRows(tbl, 1)
		require.NotEqual(t, before.Path, tbl.DataFileOf(2).Path)
		require.Equal(t, before.Partition, tbl.DataFileOf(2).Partition)
		tbl.DeleteKeys(tbl.DataFileOf(2), 2)
		tbl.RequireIDs(3)
	})
}

func TestDroppingAFileDoesNotTrustAnAbsurdRecordCount(t *testing.T) {
	tbl, path := withRecordCount(t, 1<<60)
	b := tbl.Load().NewBatch()
	defer b.Abort()
	_, _, err := b.DeleteFiles(testkit.Quick(), iceberg.AlwaysTrue{})
	require.ErrorIs(t, err, storage.ErrDamaged)
	require.ErrorContains(t, err, path)
}
