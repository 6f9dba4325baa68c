package procedures_test

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// headStatistics returns the statistics file of exactly the current snapshot, which is the only one that Spark uses.
func headStatistics(t *testing.T, tbl *testkit.Table) table.StatisticsFile {
	t.Helper()
	for f := range tbl.Metadata().Statistics() {
		if f.SnapshotID == tbl.Head() {
			require.FileExists(t, f.StatisticsPath)
			return f
		}
	}
	require.Fail(t, "the current snapshot has no statistics")
	return table.StatisticsFile{}
}

// distinct returns the current snapshot's numbers of distinct values, by column.
func distinct(t *testing.T, tbl *testkit.Table) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for _, b := range headStatistics(t, tbl).BlobMetadata {
		if b.Type == table.BlobTypeApacheDatasketchesThetaV1 {
			name, _ := tbl.Metadata().CurrentSchema().FindColumnName(int(b.Fields[0]))
			counts[name], _ = strconv.Atoi(b.Properties["ndv"])
		}
	}
	return counts
}

func idsUpTo(from, end int64) (ids []int64) {
	for id := from; id < end; id++ {
		ids = append(ids, id)
	}
	return ids
}

func alterTable(t *testing.T, tbl *testkit.Table, edit func(*storage.Alteration) error) {
	require.NoError(t, tbl.Load().Alter(testkit.Quick(), edit))
}

func TestTableStatsCountLiveRows(t *testing.T) {
	for _, version := range []int{2, 3} {
		tbl := testkit.New(t).Create("t", version)
		require.Contains(t, tbl.Call("compute_table_stats", nil).Message, "Nothing to do: the table has no snapshot")
		tbl.Insert("a", 1, 2, 3)
		first := tbl.Head()
		tbl.Insert("b", 4, 5)
		tbl.Insert("", 6, 7) // Java counts no empty text.
		tbl.Delete(4)
		tbl.DeleteKeys(nil, 5, 7)

		result := tbl.Call("compute_table_stats", nil)
		require.Equal(t, [][]any{{headStatistics(t, tbl).StatisticsPath}}, result.Rows)
		require.Equal(t, map[string]int{"id": 4, "part": 1, "val": 4}, distinct(t, tbl))

		tbl.Call("compute_table_stats", procedures.Args{"snapshot_id": first, "columns": []string{"ID", "id"}})
		tbl.Branch("main", first)
		require.Equal(t, map[string]int{"id": 3}, distinct(t, tbl))
		require.Empty(t, tbl.Strays())
	}
}

func TestTableStatsEstimateManyValues(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", idsUpTo(0, 20_000)...)
	tbl.Insert("b", idsUpTo(10_000, 30_000)...)
	tbl.Call("compute_table_stats", nil)
	before := distinct(t, tbl)
	require.InEpsilon(t, 30_000, before["id"], 0.05)

	tbl.Compact("full", "")
	tbl.Call("compute_table_stats", nil)
	require.Equal(t, before, distinct(t, tbl), "the estimate depends on how the rows are divided")
}

func TestTableStatsRefuseBadArguments(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	alterTable(t, tbl, func(a *storage.Alteration) error { return a.DropColumn([]string{"val"}) })
	for want, args := range map[string]procedures.Args{
		"columns is empty":     {"columns": []string{}},
		`has no column "prat"`: {"columns": []string{"prat"}},
		"it has been dropped":  {"columns": []string{"val"}},
		"has no snapshot 7":    {"snapshot_id": int64(7)},
	} {
		_, err := tbl.TryCall(testkit.Quick(), "compute_table_stats", args)
		require.ErrorContains(t, err, want)
	}
	tbl.Call("compute_table_stats", nil)
	require.Equal(t, map[string]int{"id": 1, "part": 1}, distinct(t, tbl))
}

func TestReplacedStatisticsBecomeAnOrphan(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	tbl.Call("compute_table_stats", nil)
	replaced := headStatistics(t, tbl).StatisticsPath

	result := tbl.Call("compute_table_stats", procedures.Args{"columns": []string{"part"}})
	require.Equal(t, []string{"The new statistics leave out columns that the earlier ones had: id, val"}, result.Warnings)
	require.Equal(t, []string{replaced}, tbl.Strays())

	require.NoError(t, os.Remove(headStatistics(t, tbl).StatisticsPath))
	require.Contains(t, tbl.Call("compute_table_stats", nil).Warnings[0], "The earlier statistics cannot be used")
	require.Len(t, distinct(t, tbl), 3)
}

func TestRejectedStatisticsLeaveNoFile(t *testing.T) {
	for _, name := range []string{"compute_table_stats", "compute_partition_stats"} {
		tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
		tbl.Insert("a", 1)
		expire := func() {
			tbl.AsRival().Insert("a", 2)
			tbl.AsRival().Call("expire_snapshots", testkit.AllHistory())
		}
		_, err := tbl.TryCall(testkit.Racing(expire), name, nil)
		require.ErrorIs(t, err, fault.ErrConflict)
		require.ErrorContains(t, err, "expired while its statistics were computed")
		require.Empty(t, tbl.Strays())

		full := errors.New("the disk is full")
		_, err = tbl.TryCall(testkit.Before(intercept.Write, func(string) error { return full }), name, nil)
		require.ErrorIs(t, err, full)
		require.Empty(t, tbl.Strays())

		// An append is no reason to give up: the statistics are those of the earlier snapshot.
		result, err := tbl.TryCall(testkit.Racing(func() { tbl.AsRival().Insert("a", 3) }), name, nil)
		require.NoError(t, err)
		require.FileExists(t, result.Rows[0][0].(string))
		require.Empty(t, tbl.Strays())
	}
}

func TestRewritesKeepStatisticsUsable(t *testing.T) {
	all := testkit.Options("rewrite-all", "true")
	for name, rewrite := range map[string]func(*testkit.Table){
		"full":      func(tbl *testkit.Table) { tbl.Compact("full", "") },
		"major":     func(tbl *testkit.Table) { tbl.Compact("major", "") },
		"minor":     func(tbl *testkit.Table) { tbl.Compact("minor", "") },
		"binpack":   func(tbl *testkit.Table) { tbl.Call("rewrite_data_files", all) },
		"manifests": func(tbl *testkit.Table) { tbl.Call("rewrite_manifests", nil) },
		"positions": func(tbl *testkit.Table) { tbl.Call("rewrite_position_delete_files", all) },
		"upgraded": func(tbl *testkit.Table) {
			tbl.Set("format-version", "3")
			tbl.Compact("full", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
			tbl.Insert("a", 1, 2, 3)
			tbl.Insert("a", 4, 5, 6)
			tbl.Insert("b", 7)
			tbl.Delete(1)
			tbl.DeleteKeys(tbl.DataFileOf(2), 2, 5)
			tbl.Call("compute_table_stats", nil)
			tbl.Call("compute_partition_stats", nil)
			described := tbl.Head()

			rewrite(tbl)
			require.NotEqual(t, described, tbl.Head())
			tbl.Call("expire_snapshots", testkit.AllHistory())
			require.Nil(t, tbl.Metadata().SnapshotByID(described))
			require.Equal(t, map[string]int{"id": 4, "part": 2, "val": 4}, distinct(t, tbl))
			requireRightPartitionStats(t, tbl)
			require.Empty(t, tbl.Strays())
			tbl.RequireWhole(true)
		})
	}
}

func TestRewriteDoesNotPassOffStaleStatistics(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	tbl.Call("compute_table_stats", nil)
	tbl.Call("compute_partition_stats", nil)
	_, err := tbl.TryCompact(testkit.Racing(func() { tbl.AsRival().Insert("a", 3) }), "full", "")
	require.NoError(t, err)
	require.Len(t, slices.Collect(tbl.Metadata().Statistics()), 1)
	require.Len(t, slices.Collect(tbl.Metadata().PartitionStatistics()), 1)
	require.Empty(t, tbl.Strays())
}

func TestRewriteLeavesOutTheSketchOfADroppedColumn(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	tbl.Call("compute_table_stats", nil)
	alterTable(t, tbl, func(a *storage.Alteration) error { return a.DropColumn([]string{"val"}) })
	tbl.Compact("full", "")
	require.Equal(t, map[string]int{"id": 2, "part": 1}, distinct(t, tbl))
}

func TestExpirySparesStatisticsThatHaveOutlivedAnotherSnapshot(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	tbl.Call("compute_table_stats", nil)
	tbl.Compact("full", "")
	tbl.Insert("a", 3)
	// Some writers expire a snapshot, and leave the entry of its statistics.
	editMetadata(t, tbl, func(m map[string]any) {
		m["snapshots"] = m["snapshots"].([]any)[2:]
		m["snapshot-log"] = m["snapshot-log"].([]any)[2:]
	})

	tbl.Call("expire_snapshots", testkit.AllHistory())
	require.Len(t, tbl.Metadata().Snapshots(), 1)
	for f := range tbl.Metadata().Statistics() {
		require.FileExists(t, f.StatisticsPath)
	}
}
