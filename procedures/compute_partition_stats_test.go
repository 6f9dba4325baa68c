package procedures_test

import (
	"os"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

// partitionStats are a row of the file, as another library reads it.
type partitionStats struct {
	Partition struct {
		Part *string `parquet:"part"`
		Val  *int32  `parquet:"val"`
	} `parquet:"partition"`
	Spec          int32  `parquet:"spec_id"`
	Rows          int64  `parquet:"data_record_count"`
	Files         int32  `parquet:"data_file_count"`
	Bytes         int64  `parquet:"total_data_file_size_in_bytes"`
	Positions     int64  `parquet:"position_delete_record_count,optional"`
	PositionFiles int32  `parquet:"position_delete_file_count,optional"`
	Keys          int64  `parquet:"equality_delete_record_count,optional"`
	KeyFiles      int32  `parquet:"equality_delete_file_count,optional"`
	UpdatedBy     *int64 `parquet:"last_updated_snapshot_id"`
	Vectors       int32  `parquet:"dv_count,optional"`
}

func headPartitionFile(t *testing.T, tbl *testkit.Table) table.PartitionStatisticsFile {
	t.Helper()
	for f := range tbl.Metadata().PartitionStatistics() {
		if f.SnapshotID == tbl.Head() {
			return f
		}
	}
	require.Fail(t, "the current snapshot has no partition statistics")
	return table.PartitionStatisticsFile{}
}

// requireRightPartitionStats compares the current snapshot's statistics with its files, and returns them.
func requireRightPartitionStats(t *testing.T, tbl *testkit.Table) []partitionStats {
	t.Helper()
	want := map[storage.Partition]partitionStats{}
	dataFiles, deleteFiles := tbl.Files()
	for _, f := range append(dataFiles, deleteFiles...) {
		s := want[f.Partition]
		s.Spec = int32(f.Partition.Spec)
		for _, v := range f.PartitionValues() {
			switch v := v.(type) {
			case string:
				s.Partition.Part = &v
			case int32:
				s.Partition.Val = &v
			}
		}
		switch f.Kind {
		case storage.DataFile:
			s.Files++
			s.Rows += f.Rows
			s.Bytes += f.Size
		case storage.PositionDeletes:
			s.PositionFiles++
			s.Positions += f.Rows
		case storage.DeletionVector:
			s.Vectors++
			s.Positions += f.Rows
		case storage.EqualityDeletes:
			s.KeyFiles++
			s.Keys += f.Rows
		}
		want[f.Partition] = s
	}

	rows, err := parquet.ReadFile[partitionStats](headPartitionFile(t, tbl).StatisticsPath)
	require.NoError(t, err)
	var got, wanted []partitionStats
	for _, row := range rows {
		row.UpdatedBy = nil
		// A partition that has lost its files keeps a row of zeros.
		if row != (partitionStats{Partition: row.Partition, Spec: row.Spec}) {
			got = append(got, row)
		}
	}
	for _, s := range want {
		wanted = append(wanted, s)
	}
	require.ElementsMatch(t, wanted, got)
	return rows
}

func explainPartitionStats(t *testing.T, tbl *testkit.Table) []any {
	p, err := tbl.PlanCall(testkit.Quick(), "compute_partition_stats", nil)
	require.NoError(t, err)
	return p.Explain().Rows[0]
}

func TestPartitionStatsFollowATable(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	require.Contains(t, tbl.Call("compute_partition_stats", nil).Message, "Nothing to do: the table has no snapshot")
	tbl.Insert("b", 1, 2, 3)
	tbl.Insert("", 4)
	oldest := tbl.Head()
	tbl.Insert("a", 5, 6, 7)
	tbl.Delete(1)
	tbl.DeleteKeys(tbl.DataFileOf(5), 5)
	first := tbl.Call("compute_partition_stats", nil)
	requireRightPartitionStats(t, tbl)

	again := tbl.Call("compute_partition_stats", nil)
	require.Equal(t, first.Rows, again.Rows)
	require.Equal(t, "Nothing to do: the snapshot has partition statistics already", again.Message)

	tbl.Call("expire_snapshots", testkit.AllHistory())
	tbl.Set("format-version", "3")
	tbl.Delete(2)
	alterTable(t, tbl, func(a *storage.Alteration) error {
		return a.AddPartitionField(storage.PartitionField{Column: "val", Transform: iceberg.IdentityTransform{}})
	})
	tbl.Insert("a", 9, -8)
	require.Contains(t, explainPartitionStats(t, tbl)[3], "the changes since snapshot")
	require.Empty(t, tbl.Call("compute_partition_stats", nil).Warnings)

	rows := requireRightPartitionStats(t, tbl)
	var order []any
	for _, row := range rows {
		order = append(order, *row.Partition.Part)
		if row.Partition.Val != nil {
			order = append(order, *row.Partition.Val)
		}
	}
	require.Equal(t, []any{"", "a", "a", int32(-8), "a", int32(9), "b"}, order)
	require.Equal(t, oldest, *rows[0].UpdatedBy, "the time of a change outlives its snapshot")
	require.Equal(t, tbl.Head(), *rows[2].UpdatedBy)
}

func TestPartitionStatsDoNotBuildOnABadFile(t *testing.T) {
	for name, spoil := range map[string]func(tbl *testkit.Table, earlier, last table.PartitionStatisticsFile){
		"missing": func(_ *testkit.Table, _, last table.PartitionStatisticsFile) {
			require.NoError(t, os.Remove(last.StatisticsPath))
		},
		"cut short": func(_ *testkit.Table, _, last table.PartitionStatisticsFile) {
			require.NoError(t, os.Truncate(last.StatisticsPath, 20))
		},
		"of other files": func(tbl *testkit.Table, earlier, last table.PartitionStatisticsFile) {
			earlier.SnapshotID = last.SnapshotID
			tbl.Update(table.NewSetPartitionStatisticsUpdate(earlier))
		},
	} {
		tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
		var files []table.PartitionStatisticsFile
		for id := range int64(2) {
			tbl.Insert("a", id)
			tbl.Call("compute_partition_stats", nil)
			files = append(files, headPartitionFile(t, tbl))
		}
		spoil(tbl, files[0], files[1])
		tbl.Insert("b", 3)
		result := tbl.Call("compute_partition_stats", nil)
		require.Len(t, result.Warnings, 1, name)
		requireRightPartitionStats(t, tbl)
	}
}

func TestPartitionStatsNeedPartitions(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	_, err := tbl.TryCall(testkit.Quick(), "compute_partition_stats", nil)
	require.ErrorIs(t, err, fault.ErrInvalid)
	require.ErrorContains(t, err, "db.t is not partitioned")
}
