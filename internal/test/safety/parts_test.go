package safety

import (
	"context"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

// inPieces returns a context in which about six files fit in memory.
func inPieces() context.Context { return intercept.WithListBytes(testkit.Quick(), 10_000) }

func insertEach(tbl *testkit.Table, part string, first, count int64) {
	for id := range count {
		tbl.Insert(part, first+id)
	}
}

// deleteAside writes the delete file of one row as Sinter would, and returns it without leaving it in the table.
func deleteAside(tbl *testkit.Table, id int64) iceberg.DataFile {
	before := tbl.Head()
	neighbour := tbl.DataFileOf(id).Path
	tbl.Delete(id)
	dataFiles, _ := tbl.Files()
	var written iceberg.DataFile
	for _, f := range dataFiles {
		if f.Path == neighbour {
			written = tbl.DataFile(f.PositionDeletes[0].Path)
		}
	}
	tbl.Branch("main", before)
	return written
}

func TestAFileListedInTwoPiecesOfAPartitionIsRefused(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1, 2)
	twice := tbl.DataFile(tbl.DataFileOf(1).Path)
	deleteFile := deleteAside(tbl, 1)
	insertEach(tbl, "a", 10, 10)
	tbl.Transact(func(tx *table.Transaction) error { return tx.NewRowDelta(nil).AddRows(twice).Commit(t.Context()) })
	tbl.AddDeletes(deleteFile)
	rows := tbl.Rows()

	for _, tier := range []string{"full", "major"} {
		r, err := tbl.TryCompact(inPieces(), tier, "")
		if err == nil {
			require.Contains(t, r.Warnings[0], "more than once")
		} else {
			require.ErrorContains(t, err, "more than once")
		}
		require.Equal(t, rows, tbl.Rows())
	}
}

func TestADeleteFileThatAVectorSupersedesOutlivesItsRollback(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Set("sinter.compaction.full.small-file-bytes", "1")
	tbl.Insert("a", 1, 2, 3)
	tbl.DeleteShared(1)
	insertEach(tbl, "a", 10, 8)
	tbl.Set("format-version", "3")
	tbl.Insert("a", 50)
	before := tbl.Head()
	rows := tbl.Rows()
	tbl.AddDeletes(deleteAside(tbl, 2))

	p, err := tbl.PlanTier(inPieces(), "full", "")
	require.NoError(t, err)
	tbl.Branch("main", before)
	_, err = p.Run(inPieces())
	require.NoError(t, err)
	require.Equal(t, rows, tbl.Rows())
}

func TestADeleteFileInTheWrongPartitionStillCounts(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Insert("a", 1, 2)
	tbl.Insert("a", 3)
	tbl.Insert("b", 4)
	right := deleteAside(tbl, 1)
	wrong, err := iceberg.NewDataFileBuilder(tbl.Metadata().PartitionSpec(), iceberg.EntryContentPosDeletes, right.FilePath(),
		iceberg.ParquetFile, tbl.DataFile(tbl.DataFileOf(4).Path).Partition(), nil, nil, 1, right.FileSizeBytes())
	require.NoError(t, err)
	tbl.AddDeletes(wrong.LowerBoundValues(right.LowerBoundValues()).UpperBoundValues(right.UpperBoundValues()).Build())
	live := func() (ids []int64) {
		for _, p := range tbl.Places() {
			ids = append(ids, p.Row.ID())
		}
		return ids
	}
	require.ElementsMatch(t, []int64{2, 3, 4}, live())

	tbl.Compact("full", "part = 'b'")
	tbl.Call("rewrite_position_delete_files", map[string]any{"where": "part = 'b'", "options": map[string]string{"rewrite-all": "true"}})
	tbl.RequireFiles(3, 1)
	tbl.Compact("full", "part = 'a'")
	tbl.RequireFiles(2, 0)
	require.ElementsMatch(t, []int64{2, 3, 4}, live())
}

func TestAJobInPartsSaysThatItsSnapshotHasExpired(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	insertEach(tbl, "a", 0, 4)
	insertEach(tbl, "b", 10, 4)
	p, err := tbl.PlanTier(inPieces(), "full", "")
	require.NoError(t, err)
	tbl.AsRival().Call("rewrite_manifests", nil)
	tbl.AsRival().Call("expire_snapshots", testkit.AllHistory())

	_, err = p.Run(inPieces())
	require.ErrorIs(t, err, storage.ErrConflict)
	require.ErrorContains(t, err, "expired meanwhile")
}
