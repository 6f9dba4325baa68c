package procedures_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// rowOfStep returns the row of one of maintain's steps, or nil.
func rowOfStep(r procedures.Result, name string) []any {
	if i := slices.IndexFunc(r.Rows, func(row []any) bool { return row[0] == name }); i >= 0 {
		return r.Rows[i]
	}
	return nil
}

// described returns a table with statistics of id and val, and one row in each of the partitions a and b.
func described(t *testing.T, version int) *testkit.Table {
	tbl := testkit.New(t).Create("t", version, testkit.ByPart)
	tbl.Insert("a", 1)
	tbl.Insert("b", 2)
	tbl.Call("compute_table_stats", procedures.Args{"columns": []string{"id", "val"}})
	return tbl
}

func TestMaintainCreatesNoStatistics(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Insert("a", 1)
	require.Nil(t, rowOfStep(tbl.Call("maintain", nil), "statistics"))
	require.Empty(t, slices.Collect(tbl.Metadata().Statistics()))

	tbl.Call("compute_table_stats", nil)
	tbl.Insert("a", 2)
	require.Nil(t, rowOfStep(tbl.Call("maintain", nil), "partition statistics"))
	require.Empty(t, slices.Collect(tbl.Metadata().PartitionStatistics()))
}

func TestMaintainReadsOnlyAppendedFiles(t *testing.T) {
	for _, version := range []int{1, 2, 3} {
		tbl := described(t, version)
		old := tbl.DataFileOf(1).Path
		tbl.Insert("c", 2, 3)
		tbl.Insert("d", 4)
		tbl.Call("rewrite_manifests", nil)

		ctx := testkit.Before(intercept.Open, func(name string) error {
			require.NotEqual(t, filepath.Base(old), filepath.Base(name))
			return nil
		})
		result, err := tbl.TryCall(ctx, "maintain", nil)
		require.NoError(t, err)
		require.Equal(t, []any{"statistics", "run", int32(2)}, rowOfStep(result, "statistics")[:3])
		require.Equal(t, map[string]int{"id": 4, "val": 4}, distinct(t, tbl))

		version := tbl.Load().Version()
		require.Equal(t, "skip", rowOfStep(tbl.Call("maintain", nil), "statistics")[1])
		require.Equal(t, version, tbl.Load().Version())
	}
}

func TestMaintainRefreshesBeforeItExpires(t *testing.T) {
	tbl := described(t, 2)
	tbl.Call("compute_partition_stats", nil)
	tbl.Insert("a", 3, 4)
	tbl.Insert("a", 5)
	tbl.Delete(2, 4)

	m := manage(tbl, procedures.Policy{Retention: &procedures.Retention{RetainLast: 1}})
	m.env.Now = time.Now().Add(time.Minute)
	m.call("maintain")
	require.Equal(t, map[string]int{"id": 3, "val": 3}, distinct(t, tbl))
	requireRightPartitionStats(t, tbl)
	require.Len(t, slices.Collect(tbl.Metadata().Statistics()), 1)
	require.Empty(t, tbl.Strays())
}

// A long has another hash than the int of the same value, so a merge would count that twice.
func TestMaintainStartsAfreshAfterAWidening(t *testing.T) {
	for _, sourceExpires := range []bool{false, true} {
		tbl := described(t, 2)
		alterTable(t, tbl, func(a *storage.Alteration) error {
			return a.UpdateColumn([]string{"val"}, func(f *iceberg.NestedField) error {
				f.Type = iceberg.PrimitiveTypes.Int64
				return nil
			})
		})
		if sourceExpires {
			tbl.Call("rewrite_manifests", nil)
			tbl.Call("expire_snapshots", testkit.AllHistory())
		}
		tbl.Insert("c", 1)
		tbl.Call("maintain", nil)
		require.Equal(t, map[string]int{"id": 2, "val": 2}, distinct(t, tbl))
	}
}

func TestMaintainTakesOutTheSketchOfADroppedColumn(t *testing.T) {
	tbl := described(t, 2)
	alterTable(t, tbl, func(a *storage.Alteration) error { return a.DropColumn([]string{"val"}) })
	require.Equal(t, []any{"statistics", "run", int32(0)}, rowOfStep(tbl.Call("maintain", nil), "statistics")[:3])
	require.Equal(t, map[string]int{"id": 2}, distinct(t, tbl))
	require.Equal(t, "skip", rowOfStep(tbl.Call("maintain", nil), "statistics")[1])
}

func TestMaintainStartsAfreshWithoutAUsableFile(t *testing.T) {
	for name, spoil := range map[string]func(*testkit.Table){
		"missing": func(tbl *testkit.Table) { require.NoError(t, os.Remove(headStatistics(t, tbl).StatisticsPath)) },
		"damaged": func(tbl *testkit.Table) { require.NoError(t, os.Truncate(headStatistics(t, tbl).StatisticsPath, 30)) },
		"no ancestor's": func(tbl *testkit.Table) {
			tbl.Branch("main", *tbl.Metadata().CurrentSnapshot().ParentSnapshotID)
			tbl.Insert("b", 2)
		},
	} {
		tbl := described(t, 2)
		spoil(tbl)
		tbl.Insert("c", 3)
		require.Equal(t, int32(3), rowOfStep(tbl.Call("maintain", nil), "statistics")[2], name)
		require.Equal(t, map[string]int{"id": 3, "val": 3}, distinct(t, tbl), name)
	}
}

func puffinBlobs(t *testing.T, path string) []*puffin.BlobData {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	r, err := puffin.NewReader(bytes.NewReader(data))
	require.NoError(t, err)
	blobs, err := r.ReadAllBlobs()
	require.NoError(t, err)
	return blobs
}

func TestMaintainKeepsOtherEnginesBlobs(t *testing.T) {
	tbl := described(t, 2)
	source := tbl.Head()
	entry := headStatistics(t, tbl)
	sketch := puffinBlobs(t, entry.StatisticsPath)[0]

	var out bytes.Buffer
	w, err := puffin.NewWriter(&out)
	require.NoError(t, err)
	for blobType, data := range map[puffin.BlobType][]byte{sketch.Metadata.Type: sketch.Data, "histogram": []byte("theirs")} {
		_, err = w.AddBlob(puffin.BlobMetadataInput{Type: blobType, SnapshotID: source, Fields: []int32{testkit.IDField}}, data)
		require.NoError(t, err)
	}
	require.NoError(t, w.Finish())
	entry.StatisticsPath = filepath.Join(filepath.Dir(entry.StatisticsPath), "theirs.stats")
	require.NoError(t, os.WriteFile(entry.StatisticsPath, out.Bytes(), 0o600))
	entry.BlobMetadata[1].Type = "histogram"
	tbl.Update(table.NewSetStatisticsUpdate(entry))

	tbl.Insert("c", 3)
	result := tbl.Call("maintain", nil)
	require.Equal(t, []string{"The statistics of type histogram are kept as they are; only the engine that wrote them can refresh them"}, result.Warnings)
	require.Equal(t, map[string]int{"id": 3}, distinct(t, tbl))
	refreshed := headStatistics(t, tbl)
	kept := puffinBlobs(t, refreshed.StatisticsPath)[1]
	require.Equal(t, "theirs", string(kept.Data))
	require.Equal(t, source, kept.Metadata.SnapshotID)

	// Java does not load a table whose blob has null for its properties.
	require.NotNil(t, refreshed.BlobMetadata[1].Properties)
}

func TestRefreshYieldsToAnotherWriter(t *testing.T) {
	tbl := described(t, 2)
	tbl.Insert("c", 3)
	_, err := tbl.TryCall(testkit.Racing(func() { tbl.AsRival().Call("compute_table_stats", nil) }), "maintain", nil)
	require.NoError(t, err)
	require.Len(t, distinct(t, tbl), 3)
	require.Empty(t, tbl.Strays())
}

func TestServiceRefreshesAtMostHourlyAfterSmallChanges(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Insert("a", idsUpTo(0, 100)...)
	tbl.Call("compute_table_stats", nil)
	tbl.Call("compute_partition_stats", nil)
	both := []string{"compute_table_stats", "compute_partition_stats"}
	m := manage(tbl, procedures.Policy{})
	refresh := func(ids int) {
		t.Helper()
		require.Equal(t, both, m.due())
		m.run(both[0])
		m.run(both[1])
		require.Empty(t, m.due())
		require.Equal(t, ids, distinct(t, tbl)["id"])
		requireRightPartitionStats(t, tbl)
	}

	tbl.Insert("b", 100)
	require.Empty(t, m.due())
	m.env.Now = m.health().NextExpiry
	require.WithinDuration(t, time.Now().Add(time.Hour), m.env.Now, time.Minute)
	refresh(101)

	m.env.Now = time.Time{}
	tbl.Insert("c", idsUpTo(200, 220)...)
	refresh(121)
}

func TestServiceRefreshesWhatWouldExpire(t *testing.T) {
	tbl := described(t, 2)
	tbl.Call("compute_partition_stats", nil)
	tbl.Insert("c", 3)
	m := manage(tbl, procedures.Policy{Retention: &procedures.Retention{RetainLast: 1}})
	m.env.Now = time.Now().Add(time.Minute)
	require.Empty(t, m.run("expire_snapshots").Warnings)
	require.Len(t, tbl.Metadata().Snapshots(), 1)
	require.Equal(t, map[string]int{"id": 3, "val": 3}, distinct(t, tbl))
	requireRightPartitionStats(t, tbl)
}

func TestRewriteOnSparkKeepsStatisticsUsable(t *testing.T) {
	tbl, spark, env := offloaded(t, "a")
	tbl.Call("compute_table_stats", nil)
	tbl.Call("compute_partition_stats", nil)
	spark.call = func() ([][]string, error) {
		spark.merge()
		tbl.Update(table.NewRemoveStatisticsUpdate(tbl.Head()), table.NewRemovePartitionStatisticsUpdate(tbl.Head()))
		return [][]string{{"2", "1", "0", "0", "0"}}, nil
	}
	(&managed{tbl, env}).call("maintain")
	require.Len(t, spark.calls, 1)
	require.Equal(t, map[string]int{"id": 8, "part": 1, "val": 8}, distinct(t, tbl))
	requireRightPartitionStats(t, tbl)
}
