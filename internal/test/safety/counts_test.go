package safety

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// miscount rewrites the current manifest list of a version 2 table, with other counts
// for the manifest that its snapshot added. It returns that manifest's path.
func miscount(t *testing.T, tbl *testkit.Table, files int32, rows int64) string {
	s := tbl.Metadata().CurrentSnapshot()
	list, err := s.Manifests(icebergio.LocalFS{})
	require.NoError(t, err)
	i := slices.IndexFunc(list, func(m iceberg.ManifestFile) bool { return m.SnapshotID() == s.SnapshotID })
	m := list[i]
	list[i] = iceberg.NewManifestFile(2, m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
		Content(m.ManifestContent()).SequenceNum(m.SequenceNum(), m.MinSequenceNum()).AddedFiles(files).AddedRows(rows).Build()
	var out bytes.Buffer
	require.NoError(t, iceberg.WriteManifestList(2, &out, s.SnapshotID, s.ParentSnapshotID, &s.SequenceNumber, 0, list))
	require.NoError(t, os.WriteFile(s.ManifestList, out.Bytes(), 0o666))
	return m.FilePath()
}

func countRows(t *testing.T, tbl *testkit.Table) (rows int) {
	for _, err := range tbl.Load().Scan(t.Context(), nil, nil) {
		require.NoError(t, err)
		rows++
	}
	return rows
}

func TestManifestCountedAsEmptyStopsCommits(t *testing.T) {
	for name, commit := range map[string]func(*testkit.Table){
		"data files":   func(tbl *testkit.Table) { tbl.Insert("a", 10) },
		"delete files": func(tbl *testkit.Table) { tbl.DeleteKeys(nil, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			tbl := threeDataFiles(t, 2)
			whole := tbl.Head()
			commit(tbl)
			rows := countRows(t, tbl)
			path := miscount(t, tbl, 0, 0)
			before := tbl.OnDisk()

			refused := func(err error) {
				t.Helper()
				require.ErrorIs(t, err, storage.ErrDamaged)
				require.ErrorContains(t, err, path)
				require.Equal(t, before, tbl.OnDisk())
			}
			refused(testkit.Change(testkit.Quick(), tbl.Load(), []testkit.Row{{testkit.IDField: int64(11)}}, nil))
			refused(testkit.Change(testkit.Quick(), tbl.Load(), nil, testkit.Without(5)))
			for _, maintenance := range []planner{tier("full"), binpack, call("rewrite_manifests", nil)} {
				_, err := maintenance.run(testkit.Quick(), tbl)
				refused(err)
			}
			require.Subset(t, findings(tbl, false), []string{"error wrong count " + path, fmt.Sprint("error damaged ", whole)})

			tbl.Tag("whole", whole)
			tbl.Call("expire_snapshots", testkit.AllHistory())
			tbl.Age()
			require.Empty(t, tbl.Strays())
			require.Equal(t, rows, countRows(t, tbl))

			tbl.Call("rollback_to_snapshot", procedures.Args{"snapshot_id": whole})
			tbl.Insert("a", 11)
		})
	}
}

func TestRowIDsDoNotFollowTheManifestListsCount(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1, 2, 3)
	tbl.Insert("a", 4, 5, 6)
	path := miscount(t, tbl, 1, 1)
	require.Contains(t, findings(tbl, false), "warning wrong count "+path)
	tbl.Set("format-version", "3")
	tbl.Insert("a", 7)

	rowIDs := map[any]bool{}
	for _, row := range tbl.Rows() {
		rowIDs[row[iceberg.RowIDFieldID]] = true
	}
	require.Len(t, rowIDs, 7)
}

// withRecordCount returns a table with one data file, which has the ids 1 to 3 and
// another record count in its manifest, and the file's path.
func withRecordCount(t *testing.T, rows int64) (*testkit.Table, string) {
	world := testkit.New(t)
	source := world.Create("source", 2)
	source.Insert("a", 1, 2, 3)
	f := source.DataFileOf(1)
	tbl := world.Create("t", 2)
	b, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, f.Path, iceberg.ParquetFile, nil, nil, nil, rows, f.Size)
	require.NoError(t, err)
	tbl.Transact(func(tx *table.Transaction) error { return tx.NewRowDelta(nil).AddRows(b.Build()).Commit(t.Context()) })

	// Both tables have the file, so the source's position deletes fit the other too.
	for _, id := range []int64{2, 3} {
		source.DeleteShared(id)
		tbl.AddDeletes(entries(t, source, iceberg.EntryStatusADDED)[0].DataFile())
	}
	return tbl, f.Path
}

func TestWrongRecordCountStopsARewrite(t *testing.T) {
	rewrites := map[string]planner{"minor": tier("minor"), "major": tier("major"), "full": tier("full"), "binpack": binpack}
	refused := func(t *testing.T, rows int64, rewrite planner) {
		tbl, path := withRecordCount(t, rows)
		before := tbl.OnDisk()
		_, err := rewrite.run(testkit.Quick(), tbl)
		require.ErrorIs(t, err, storage.ErrDamaged)
		require.ErrorContains(t, err, fmt.Sprint("its footer counts 3 rows, and its manifest ", rows))
		require.Equal(t, before, tbl.OnDisk())
		require.Contains(t, findings(tbl, false), "error wrong count "+path)
	}
	for name, rewrite := range rewrites {
		t.Run(name+" of too few", func(t *testing.T) { refused(t, 2, rewrite) })
		t.Run(name+" of far too many", func(t *testing.T) { refused(t, 1<<60, rewrite) })
	}
	t.Run("position deletes of too few", func(t *testing.T) {
		refused(t, 2, call("rewrite_position_delete_files", testkit.Options("rewrite-all", "true")))
	})
}

func TestImplausibleRecordCountIsNoRowCount(t *testing.T) {
	tbl, path := withRecordCount(t, 1<<60)
	tbl.Branch("main", tbl.Metadata().Snapshots()[0].SnapshotID) // That is before the deletes.
	_, exact, err := tbl.Load().RowCount(t.Context())
	require.NoError(t, err)
	require.False(t, exact, path)
}
