package procedures_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
)

// editMetadata changes the JSON of a table's metadata file, as another writer might have written it.
func editMetadata(t *testing.T, tbl *testkit.Table, edit func(m map[string]any)) {
	location := tbl.Other().MetadataLocation()
	text, err := os.ReadFile(location)
	require.NoError(t, err)
	var m map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&m))

	edit(m)
	text, err = json.Marshal(m)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(location, text, 0o666))
	// The old ones have cached the file.
	tbl.Catalog = tbl.Open()
	tbl.Rival = tbl.Open()
}

func manifestsOf(t *testing.T, s table.Snapshot) []iceberg.ManifestFile {
	manifests, err := s.Manifests(icebergio.LocalFS{})
	require.NoError(t, err)
	return manifests
}

// embedManifests makes each snapshot name its manifests itself, and deletes the manifest lists.
func embedManifests(t *testing.T, tbl *testkit.Table) {
	snapshots := tbl.Metadata().Snapshots()
	for i, s := range snapshots {
		snapshots[i].ManifestList = ""
		snapshots[i].ManifestLocations = []string{}
		for _, m := range manifestsOf(t, s) {
			snapshots[i].ManifestLocations = append(snapshots[i].ManifestLocations, m.FilePath())
		}
		require.NoError(t, os.Remove(s.ManifestList))
	}
	editMetadata(t, tbl, func(m map[string]any) { m["snapshots"] = snapshots })
}

// earlyTable returns a table with the rows 2, 3 and 4 in two specs, and no manifest list. Row 1 was deleted.
func earlyTable(t *testing.T) *testkit.Table {
	tbl := testkit.New(t).Create("t", 1)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	tbl.Delete(1)
	tbl.Repartition(iceberg.PartitionField{
		SourceIDs: []int{testkit.PartField}, FieldID: 1000, Name: "part", Transform: iceberg.IdentityTransform{},
	})
	tbl.Insert("b", 3)
	tbl.Insert("b", 4)
	embedManifests(t, tbl)
	return tbl
}

func TestCleanupNeedsEmbeddedManifests(t *testing.T) {
	tbl := earlyTable(t)
	tbl.Age()
	before := tbl.OnDisk()
	tbl.Call("remove_orphan_files", nil)
	require.Equal(t, before, tbl.OnDisk())
	tbl.RequireWhole(true)

	deleted := tbl.Call("expire_snapshots", testkit.AllHistory()).Rows[0]
	require.Equal(t, []any{int64(1), int64(0)}, []any{deleted[0], deleted[4]}, "data files and manifest lists")
	require.Len(t, tbl.Metadata().Snapshots(), 1)
	require.Empty(t, tbl.Strays())
	tbl.RequireWhole(true)

	tbl.Insert("b", 5)
	tbl.Call("expire_snapshots", testkit.AllHistory())
	tbl.RequireIDs(2, 3, 4, 5)
	require.Empty(t, tbl.Strays())
}

func TestPurgeFindsEmbeddedManifests(t *testing.T) {
	tbl := earlyTable(t)
	_, err := tbl.Load().Purge(t.Context())
	require.NoError(t, err)
	require.Empty(t, tbl.OnDisk())
}

func TestCommitOnEmbeddedManifests(t *testing.T) {
	for _, version := range []string{"1", "2", "3"} {
		tbl := earlyTable(t)
		first := tbl.Metadata().Snapshots()[1]
		require.NoError(t, tbl.Load().SetProperties(t.Context(), map[string]string{"format-version": version}, nil))
		tbl.Insert("b", 5)

		specs := map[int32]int{}
		for _, m := range manifestsOf(t, *tbl.Metadata().CurrentSnapshot()) {
			specs[m.PartitionSpecID()] += int(m.AddedDataFiles() + m.ExistingDataFiles())
			if m.FilePath() == first.ManifestLocations[0] {
				require.Equal(t, first.SnapshotID, m.SnapshotID())
			}
		}
		require.Equal(t, map[int32]int{0: 1, 1: 3}, specs)

		tbl.Call("rewrite_data_files", testkit.Options("rewrite-all", "true"))
		tbl.RequireIDs(2, 3, 4, 5)
		tbl.RequireFiles(2, 0)
		tbl.RequireWhole(true)
	}
}

func TestMissingEmbeddedManifestStopsCleanup(t *testing.T) {
	tbl := earlyTable(t)
	require.NoError(t, os.Remove(tbl.Metadata().CurrentSnapshot().ManifestLocations[0]))
	tbl.Age()
	before := tbl.OnDisk()

	calls := map[string]procedures.Args{"remove_orphan_files": nil, "expire_snapshots": testkit.AllHistory()}
	for name, args := range calls {
		_, err := tbl.TryCall(t.Context(), name, args)
		require.ErrorIs(t, err, os.ErrNotExist)
	}
	require.Equal(t, before, tbl.OnDisk())
	require.Contains(t, tbl.Call("check_table", nil).Rows[0], "missing")

	editMetadata(t, tbl, func(m map[string]any) { delete(m["snapshots"].([]any)[0].(map[string]any), "manifests") })
	_, err := tbl.TryCall(t.Context(), "remove_orphan_files", nil)
	require.Error(t, err)
	require.Equal(t, before, tbl.OnDisk())
}

func TestUpgradeCountsManifestsThatHaveNoCounts(t *testing.T) {
	tbl := testkit.New(t).Create("t", 1)
	tbl.Insert("a", 1, 2)
	// Under an id that means nothing, added_rows_count is as good as absent.
	location := tbl.Metadata().CurrentSnapshot().ManifestList
	list, err := os.ReadFile(location)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(location, bytes.Replace(list, []byte(`id":512`), []byte(`id":999`), 1), 0o666))

	require.NoError(t, tbl.Load().SetProperties(t.Context(), map[string]string{"format-version": "2"}, nil))
	tbl.Insert("a", 3)
	require.Equal(t, int64(2), manifestsOf(t, *tbl.Metadata().CurrentSnapshot())[1].AddedRows())
}
