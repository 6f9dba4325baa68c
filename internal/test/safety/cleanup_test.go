package safety

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

var (
	expire  = call("expire_snapshots", testkit.AllHistory())
	orphans = call("remove_orphan_files", nil)
)

func snapshotIDs(tbl *testkit.Table) (ids []int64) {
	for _, s := range tbl.Metadata().Snapshots() {
		ids = append(ids, s.SnapshotID)
	}
	return ids
}

// This covers the hazard H10 of safety.md.
func TestExpiryKeepsARefCreatedMeanwhile(t *testing.T) {
	for name, create := range map[string]func(*testkit.Table, string, int64){"tag": (*testkit.Table).Tag, "branch": (*testkit.Table).Branch} {
		t.Run(name, func(t *testing.T) {
			tbl := fragmented(t, 2)
			old := snapshotIDs(tbl)[1]
			tbl.Compact("full", "")
			_, err := expire.run(testkit.Racing(func() { create(tbl, "late", old) }), tbl)
			require.NoError(t, err)
			require.Equal(t, []int64{old, tbl.Head()}, snapshotIDs(tbl))
			rows := tbl.Read(old)
			require.Equal(t, span(1, 10), testkit.IDs(rows))
			require.Empty(t, tbl.Strays())
		})
	}
}

func TestExpiryKeepsWhatARollbackBringsBack(t *testing.T) {
	tbl := fragmented(t, 2)
	old := tbl.Head()
	tbl.Compact("full", "")
	_, err := expire.run(testkit.Racing(func() { tbl.Branch("main", old) }), tbl)
	require.NoError(t, err)
	tbl.RequireIDs(3, 4, 5, 8, 9, 10)
}

func TestTagExpiresInTheSameRunAsItsSnapshots(t *testing.T) {
	tbl := fragmented(t, 2)
	tbl.Update(table.NewSetSnapshotRefUpdate("brief", tbl.Head(), table.TagRef, 1, 0, 0))
	tbl.Compact("full", "")
	p, err := procedures.Builtin().Lookup("expire_snapshots")
	require.NoError(t, err)
	env := tbl.Env()
	env.Now = time.Now().Add(6 * 24 * time.Hour)
	plan, err := procedures.Request{Procedure: p, Args: procedures.Args{"table": "t"}}.Plan(t.Context(), env)
	require.NoError(t, err)
	r, err := plan.Run(t.Context())
	require.NoError(t, err)

	require.Contains(t, r.Message, "Expired 4 snapshots, 1 ref")
	require.Equal(t, []any{int64(2), int64(2), int64(1)}, r.Rows[0][:3])
	require.Nil(t, tbl.Metadata().SnapshotByName("brief"))
	tbl.RequireIDs(3, 4, 5, 8, 9, 10)
	require.Empty(t, tbl.Strays())
}

func TestKeepingZeroSnapshotsStillKeepsEveryRef(t *testing.T) {
	tbl := fragmented(t, 2)
	ids := snapshotIDs(tbl)
	tbl.Tag("old", ids[0])
	tbl.Branch("side", ids[2])
	tbl.Compact("full", "")
	tbl.Set("history.expire.min-snapshots-to-keep", "0")
	tbl.Call("expire_snapshots", testkit.AllHistory())

	require.Equal(t, []int64{ids[0], ids[2], tbl.Head()}, snapshotIDs(tbl))
	tagged := tbl.Read(ids[0])
	require.Equal(t, span(1, 5), testkit.IDs(tagged))
	branched := tbl.Read(ids[2])
	require.Equal(t, []int64{2, 3, 4, 5, 7, 8, 9, 10}, testkit.IDs(branched))
	tbl.RequireIDs(3, 4, 5, 8, 9, 10)
}

func TestPuffinFileStaysWhileOneVectorIsUsed(t *testing.T) {
	tbl := halfReplacedPuffinFile(t, "shared.puffin")
	puffin := tbl.DataFileOf(5).PositionDeletes[0].Path

	tbl.Compact("major", "id <= 3")
	tbl.Call("expire_snapshots", testkit.AllHistory())
	tbl.RequireIDs(3, 5, 6, 7, 8, 9)
	tbl.Compact("major", "")
	require.Equal(t, int64(1), tbl.Call("expire_snapshots", testkit.AllHistory()).Rows[0][1])
	require.NoFileExists(t, puffin)
}

func TestStatisticsFilesLiveAsLongAsTheirSnapshots(t *testing.T) {
	tbl := fragmented(t, 2)
	dir := filepath.Join(tbl.Metadata().Location(), "metadata")
	ids := snapshotIDs(tbl)
	old := tbl.Litter(dir, "old.stats")
	shared := tbl.Litter(dir, "shared.stats")
	partitions := tbl.Litter(dir, "partitions.parquet")
	for id, path := range map[int64]string{ids[0]: old, ids[1]: shared, tbl.Head(): shared} {
		tbl.Update(table.NewSetStatisticsUpdate(table.StatisticsFile{SnapshotID: id, StatisticsPath: path, BlobMetadata: []table.BlobMetadata{}}))
	}
	tbl.Update(table.NewSetPartitionStatisticsUpdate(table.PartitionStatisticsFile{SnapshotID: tbl.Head(), StatisticsPath: partitions}))
	tbl.Age()
	require.Empty(t, tbl.Call("remove_orphan_files", nil).Rows)
	require.Equal(t, int64(1), tbl.Call("expire_snapshots", testkit.AllHistory()).Rows[0][5])
	require.NoFileExists(t, old)
	require.FileExists(t, shared)
	require.FileExists(t, partitions)
}

// This covers the hazard H11 of safety.md.
func TestCleanupRespectsGCEnabled(t *testing.T) {
	for _, cleanup := range []planner{expire, orphans} {
		tbl := fragmented(t, 2)
		tbl.Compact("full", "")
		tbl.Litter(tbl.Metadata().Location(), "data", "orphan")
		tbl.Age()
		plan, err := cleanup(t.Context(), tbl)
		require.NoError(t, err)
		tbl.Set("gc.enabled", "false")
		before := tbl.OnDisk()

		_, err = plan.Run(t.Context())
		require.ErrorIs(t, err, storage.ErrRefused)
		_, err = cleanup.run(t.Context(), tbl)
		require.ErrorContains(t, err, "gc.enabled")
		require.Equal(t, before, tbl.OnDisk())
	}
}

func TestCleanupStopsAtUnreadableMetadata(t *testing.T) {
	tbl := fragmented(t, 2)
	tbl.Compact("major", "id <= 5")
	tbl.Litter(tbl.Metadata().Location(), "data", "orphan")
	tbl.Age()
	before := tbl.OnDisk()
	checked := 0
	for _, path := range before {
		if !strings.HasSuffix(path, ".avro") {
			continue
		}
		whole, err := os.ReadFile(path)
		require.NoError(t, err)
		header := strings.Index(string(whole), string(whole[len(whole)-16:])) + 16
		// A cut at the end of the header leaves a valid Avro file with no records.
		for _, size := range []int{-1, 0, header, header + 1, header + 3, len(whole) - 16, len(whole) - 1} {
			require.NoError(t, os.Remove(path))
			if size >= 0 {
				require.NoError(t, os.WriteFile(path, whole[:size], 0o666))
			}
			for _, cleanup := range []planner{expire, orphans} {
				_, err := cleanup.run(t.Context(), tbl)
				require.ErrorContains(t, err, filepath.Base(path), "cut to %d bytes", size)
			}
			require.NoError(t, os.WriteFile(path, whole, 0o666))
			checked++
		}
	}
	require.Greater(t, checked, 50)
	require.Equal(t, before, tbl.OnDisk())
}

// This covers the hazard H11 of safety.md.
func TestOrphanRemovalTakesOnlyOldVisibleOrphans(t *testing.T) {
	tbl := fragmented(t, 2)
	dir := tbl.Metadata().Location()
	orphan := tbl.Litter(dir, "data", "orphan.parquet")
	sidecar := tbl.Litter(dir, "data", ".orphan.parquet.crc")
	for _, spared := range []string{"_SUCCESS", "data/.hidden", "_temporary/0/part", ".git/config", "metadata/version-hint.text"} {
		tbl.Litter(dir, spared)
	}
	tbl.Litter(dir+"_2", "data", "neighbour")
	tbl.Age()
	tbl.Litter(dir, "data", "being-written.parquet")
	before := tbl.OnDisk()

	require.Equal(t, [][]any{{"file:" + orphan}}, tbl.Call("remove_orphan_files", procedures.Args{"trash_days": int32(0)}).Rows)
	require.ElementsMatch(t, before, append(tbl.OnDisk(), orphan, sidecar))

	_, err := tbl.TryCall(t.Context(), "remove_orphan_files", procedures.Args{"older_than": time.Now().Add(-23 * time.Hour), "dry_run": true})
	require.ErrorIs(t, err, storage.ErrRefused)
}

// This covers the hazard H11 of safety.md.
func TestOrphanRemovalSparesAFileCommittedMeanwhile(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	adopted := filepath.Join(tbl.Metadata().Location(), "data", "adopted.parquet")
	require.NoError(t, os.Link(tbl.DataFileOf(1).Path, adopted))
	tbl.Age()
	plan, err := orphans(t.Context(), tbl)
	require.NoError(t, err)
	require.Len(t, tbl.AllRows(plan.Explain()), 1)
	addDataFile(t, tbl, adopted, adopted)
	r, err := plan.Run(t.Context())
	require.NoError(t, err)
	require.Empty(t, tbl.AllRows(r))
	tbl.RequireIDs(1, 1)
}

// addBase commits a one-row file under a given spelling of its location.
func addDataFile(t *testing.T, tbl *testkit.Table, path, spelling string) {
	info, err := os.Stat(path)
	require.NoError(t, err)
	b, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, spelling, iceberg.ParquetFile, nil, nil, nil, 1, info.Size())
	require.NoError(t, err)
	tbl.Transact(func(tx *table.Transaction) error {
		return tx.NewRowDelta(nil).AddRows(b.Build()).Commit(context.Background())
	})
}

// This covers the hazards H11 and H12 of safety.md.
func TestOrphanRemovalKnowsEverySpellingOfAPath(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	dir := tbl.Metadata().Location()
	source := tbl.DataFileOf(1).Path
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(dir, link))
	require.NoError(t, os.Symlink(dir+"/data/target", link+"-to-file"))
	for name, spelling := range map[string]string{
		"one":         "file:" + dir + "/data/one",
		"three":       "file://" + dir + "/data/three",
		"host":        "FILE://localhost" + dir + "/data/host",
		"dots":        dir + "//data/./dots",
		"linked":      link + "/data/linked",
		"target":      link + "-to-file",
		"with space":  "file:" + dir + "/data/with space",
		"p=10%3A00":   "file://" + dir + "/data/p=10%3A00",
		"q=10:00":     "file://" + dir + "/data/q=10%3A00",
		"100%#what?x": "file:" + dir + "/data/100%#what?x",
	} {
		require.NoError(t, os.Link(source, filepath.Join(dir, "data", name)))
		addDataFile(t, tbl, source, spelling)
	}
	for _, location := range []string{dir, dir + "/", "file://" + dir, link, "file:" + link + "/data"} {
		tbl.Litter(dir, "data", "orphan 100%")
		tbl.Age()
		before := tbl.OnDisk()
		r := tbl.Call("remove_orphan_files", procedures.Args{"location": location, "prefix_mismatch_mode": "DELETE", "trash_days": int32(0)})
		require.Len(t, r.Rows, 1, location)
		require.ElementsMatch(t, before, append(tbl.OnDisk(), filepath.Join(dir, "data", "orphan 100%")))
	}
}

func TestPrefixMismatch(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	mounted := tbl.Litter(tbl.Metadata().Location(), "data", "mounted")
	addDataFile(t, tbl, mounted, "s3a://bucket"+mounted)
	tbl.Age()

	_, err := orphans.run(t.Context(), tbl)
	require.ErrorContains(t, err, "equal_schemes")
	require.Empty(t, tbl.Call("remove_orphan_files", procedures.Args{"prefix_mismatch_mode": "ignore"}).Rows)
	require.Empty(t, tbl.Call("remove_orphan_files", procedures.Args{
		"prefix_mismatch_mode": "DELETE", "equal_schemes": map[string]string{"hdfs, S3A": "file"}, "equal_authorities": map[string]string{"bucket": ""},
	}).Rows)
	require.Len(t, tbl.Call("remove_orphan_files", procedures.Args{"prefix_mismatch_mode": "DELETE", "dry_run": true}).Rows, 1)
	require.FileExists(t, mounted)
}

// This covers the hazard H12 of safety.md.
func TestPathsAreLiteral(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "ware house 100%41#?")
	c, err := storage.Open(t.Context(), storage.Config{Warehouse: "file://" + dir})
	require.NoError(t, err)
	defer func() { require.NoError(t, c.Close()) }()
	require.NoError(t, c.CreateNamespace(t.Context(), "db"))
	w := &testkit.World{T: t, Dir: filepath.Dir(dir), Catalog: c, Rival: c}
	tbl := w.Create("t", 2, testkit.ByPart)
	tbl.Insert("10:00", 1)
	tbl.Insert("10:00", 2)
	tbl.Compact("full", "")
	tbl.Call("expire_snapshots", testkit.AllHistory())

	dataFile := tbl.DataFileOf(1).Path
	require.True(t, strings.HasPrefix(dataFile, dir+"/db/t/data/part=10%3A00/compacted-"), dataFile)
	require.FileExists(t, dataFile)
	require.Empty(t, tbl.Strays())
	for _, file := range w.OnDisk() {
		require.True(t, strings.HasPrefix(file, dir+"/db/t/"), file)
	}
}

// This covers the hazard H11 of safety.md.
func TestOrphanRemovalRefusesOtherTablesFiles(t *testing.T) {
	tbl := fragmented(t, 2)
	dir := tbl.Metadata().Location()
	other := tbl.Create("t_2", 2)
	other.Insert("a", 1)
	refuses := func(location, names string) {
		t.Helper()
		tbl.Age()
		before := tbl.OnDisk()
		_, err := tbl.TryCall(t.Context(), "remove_orphan_files", procedures.Args{"location": location})
		require.ErrorIs(t, err, storage.ErrRefused)
		require.ErrorContains(t, err, names)
		require.Equal(t, before, tbl.OnDisk())
	}
	require.Empty(t, tbl.Strays(), "t does not overlap t_2")
	refuses(tbl.Dir, "catalog.db")
	refuses(filepath.Dir(dir), "db.t_2")
	refuses(dir+"_2/data", "db.t_2")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(dir+"_2", link))
	refuses(link, "db.t_2")

	other.Set("write.data.path", dir+"/guest")
	refuses(dir, "db.t_2")

	uuid := other.Metadata().TableUUID().String()
	require.NoError(t, tbl.Rival.DropTable(t.Context(), other.Name))
	require.NoError(t, os.Rename(dir+"_2", dir+"/nested"))
	refuses(dir, uuid)
}
