package safety

import (
	"context"
	"os"
	"strconv"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// This covers the hazard H1 of safety.md.
func TestSharedDeleteFileStaysWhileADataFileNeedsIt(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1, 2)
	tbl.Insert("a", 3, 4)
	tbl.DeleteShared(1, 3)

	tbl.Compact("major", "id <= 2")
	tbl.RequireIDs(2, 4)
	tbl.RequireFiles(2, 1)

	head := tbl.Head()
	require.Contains(t, tbl.Compact("major", "id <= 2").Message, "Nothing to do")
	require.Equal(t, head, tbl.Head(), "the old delete file is no delete file of the new data file")

	tbl.Compact("major", "")
	tbl.RequireIDs(2, 4)
	tbl.RequireFiles(2, 0)
}

// This covers the hazard H1 of safety.md.
func TestOurPositionDeletesNameTheirDataFile(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1, 2)
	tbl.Insert("a", 3, 4)
	tbl.Delete(1)
	dataFile := tbl.DataFileOf(2)
	require.Len(t, dataFile.PositionDeletes, 1)
	require.Empty(t, tbl.DataFileOf(3).Deletes)
	const filePath = 2147483546
	deleteFile := tbl.DataFile(dataFile.PositionDeletes[0].Path)
	require.Equal(t, dataFile.Path, string(deleteFile.LowerBoundValues()[filePath]))
	require.Equal(t, dataFile.Path, string(deleteFile.UpperBoundValues()[filePath]))
}

// This covers the hazard H2 of safety.md.
func TestInputOfManyRowGroupsAboveTheTarget(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := testkit.New(t).Create("t", version)
		tbl.Set("write.parquet.row-group-size-bytes", "16384")
		tbl.Set("read.split.target-size", "16384")
		tbl.Insert("a", span(1, 30000)...)
		tbl.Insert("a", 30001, 30002)
		tbl.Delete(15000)
		big := tbl.DataFileOf(1)
		require.Greater(t, len(tbl.DataFile(big.Path).SplitOffsets()), 4)
		before := tbl.Rows()

		r := tbl.Call("rewrite_data_files", testkit.Options("target-file-size-bytes", strconv.FormatInt(big.Size/4, 10)))
		require.Equal(t, int32(2), r.Rows[0][0])
		require.Greater(t, r.Rows[0][1], int32(2))
		require.Equal(t, before, tbl.Rows())
	})
}

// This covers the hazard H3 of safety.md.
func TestWherePicksFilesAndNeverFiltersRows(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Insert("a", 1, 2)
	tbl.Insert("a", 2, 3)
	tbl.Insert("a", 4)
	tbl.Insert("b", 2)
	require.EqualValues(t, 2, tbl.Compact("full", "part = 'a' AND id = 2").Replaced)
	tbl.RequireIDs(1, 2, 2, 2, 3, 4)
	tbl.RequireFiles(3, 0)
}

// This covers the hazard H4 of safety.md.
func TestDeleteKeepsEarlierDeletesInAnyMode(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := fragmented(t, version)
		tbl.Set("write.delete.mode", "copy-on-write")
		tbl.Delete(3)
		tbl.RequireIDs(4, 5, 8, 9, 10)
	})
}

// This covers the hazard H5 of safety.md.
func TestOneVectorHoldsAllPositionDeletes(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", span(1, 6)...)
	tbl.Insert("a", 7, 8)
	tbl.Delete(1)
	tbl.DeleteShared(2, 7)
	tbl.Set("format-version", "3")
	tbl.Delete(3)
	tbl.Delete(4)

	tbl.RequireIDs(5, 6, 8)
	deleteFiles := tbl.DataFileOf(5).PositionDeletes
	require.Len(t, deleteFiles, 1)
	require.Equal(t, storage.DeletionVector, deleteFiles[0].Kind)
	require.EqualValues(t, 4, deleteFiles[0].Rows)
	tbl.RequireFiles(2, 2)
}

// This covers the hazard H13 of safety.md.
func TestOtherFormatsAreLeftAlone(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	path := tbl.Litter(tbl.Metadata().Location(), "data", "foreign")
	b, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, path, iceberg.OrcFile, nil, nil, nil, 1, 6)
	require.NoError(t, err)
	tbl.Transact(func(tx *table.Transaction) error {
		return tx.NewRowDelta(nil).AddRows(b.Build()).Commit(context.Background())
	})

	r := tbl.Compact("full", "")
	require.EqualValues(t, 2, r.Replaced)
	require.Equal(t, []string{"Left 1 data file alone: the data is in ORC format; Sinter reads only Parquet and Avro; " +
		"with --spark-connect, Spark would rewrite it"}, r.Warnings)
	tbl.RequireFiles(2, 0)
	require.Equal(t, iceberg.OrcFile, tbl.DataFile(path).FileFormat())
}

// H14. PyIceberg, which reads these files in the interop tests, fails on the
// encoding that parquet-go gives strings by default.
func TestPositionDeletesUseCommonEncodings(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1, 2, 3)
	tbl.Delete(1, 2)
	f, err := os.Open(tbl.DataFileOf(3).PositionDeletes[0].Path)
	require.NoError(t, err)
	defer func() { require.NoError(t, f.Close()) }()
	info, err := f.Stat()
	require.NoError(t, err)
	file, err := parquet.OpenFile(f, info.Size())
	require.NoError(t, err)
	for _, chunk := range file.Metadata().RowGroups[0].Columns {
		require.NotEmpty(t, chunk.MetaData.Encoding)
		for _, encoding := range chunk.MetaData.Encoding {
			require.Contains(t, []string{"PLAIN", "RLE", "RLE_DICTIONARY", "PLAIN_DICTIONARY"}, encoding.String())
		}
	}
}

func TestEqualityDeleteKeepsToItsScope(t *testing.T) {
	eachRewrite(t, func(t *testing.T, version int, rewrite planner) {
		tbl := testkit.New(t).Create("t", version, testkit.ByPart)
		tbl.Insert("a", 1, 2, 3)
		tbl.Insert("b", 1, 2, 4)
		tbl.DeleteKeys(tbl.DataFileOf(3), 1)
		_, err := rewrite.run(testkit.Quick(), tbl)
		require.NoError(t, err)
		tbl.RequireIDs(1, 2, 2, 3, 4)
		require.Equal(t, "part=b", tbl.DataFileOf(1).Partition.Name)

		tbl.Repartition()
		tbl.DeleteKeys(nil, 2)
		tbl.Compact("major", "part = 'a'")
		tbl.RequireIDs(1, 3, 4)
		_, err = rewrite.run(testkit.Quick(), tbl)
		require.NoError(t, err)
		tbl.RequireIDs(1, 3, 4)
		_, deleteFiles := tbl.Files()
		for _, d := range deleteFiles {
			require.NotEqual(t, storage.EqualityDeletes, d.Kind)
		}
	})
}

func TestEqualityDeleteByADroppedColumnStillApplies(t *testing.T) {
	eachRewrite(t, func(t *testing.T, version int, rewrite planner) {
		tbl := testkit.New(t).Create("t", version)
		tbl.Insert("a", 1, 2, 3)
		tbl.DeleteVal(nil, new(int32(2)))
		tbl.Transact(func(tx *table.Transaction) error {
			return tx.UpdateSchema(true, false).DeleteColumn([]string{"val"}).Commit()
		})
		args := testkit.AllHistory()
		args["clean_expired_metadata"] = true
		tbl.Insert("a", 4)
		tbl.Call("expire_snapshots", args)
		_, err := rewrite.run(testkit.Quick(), tbl)
		require.NoError(t, err)
		tbl.RequireIDs(1, 3, 4)
	})
}

func TestMinorSaysDeleteOnlyWhenItConverts(t *testing.T) {
	tbl := fragmented(t, 2)
	tbl.Compact("minor", "")
	converted := tbl.Metadata().CurrentSnapshot()
	require.Equal(t, table.OpDelete, converted.Summary.Operation)
	for _, e := range entries(t, tbl, iceberg.EntryStatusADDED) {
		require.Equal(t, converted.SequenceNumber, e.SequenceNum())
	}

	tbl.Delete(3)
	tbl.Compact("minor", "")
	require.Equal(t, table.OpReplace, tbl.Metadata().CurrentSnapshot().Summary.Operation)
	tbl.RequireIDs(4, 5, 8, 9, 10)
}

func TestRemovedFilesAreRecordedAndOutputsKeepTheSequenceNumber(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := fragmented(t, version)
		dataFiles, deleteFiles := tbl.Files()
		planned := tbl.Metadata().CurrentSnapshot().SequenceNumber
		_, err := tbl.TryCompact(testkit.Racing(func() { tbl.Insert("a", 11) }), "full", "")
		require.NoError(t, err)

		require.Len(t, entries(t, tbl, iceberg.EntryStatusDELETED), len(dataFiles)+len(deleteFiles))
		added := entries(t, tbl, iceberg.EntryStatusADDED)
		require.Len(t, added, 1)
		require.Equal(t, planned, added[0].SequenceNum())
		require.Subset(t, tbl.Metadata().CurrentSnapshot().Summary.Properties, map[string]string{
			"added-data-files": "1", "deleted-data-files": "2", "removed-delete-files": "3", "removed-equality-deletes": "2",
			"total-data-files": "2", "total-records": "7", "total-delete-files": "0", "total-position-deletes": "0",
		})
	})
}

// entries returns the manifest entries of one status that the current snapshot wrote.
func entries(t *testing.T, tbl *testkit.Table, status iceberg.ManifestEntryStatus) (found []iceberg.ManifestEntry) {
	other := tbl.Other()
	fs, err := other.FS(t.Context())
	require.NoError(t, err)
	manifests, err := other.CurrentSnapshot().Manifests(fs)
	require.NoError(t, err)
	for _, m := range manifests {
		for e, err := range m.Entries(fs, false) {
			require.NoError(t, err)
			if e.Status() == status && e.SnapshotID() == other.CurrentSnapshot().SnapshotID {
				found = append(found, e)
			}
		}
	}
	require.NotEmpty(t, found)
	return found
}

func TestPartitionValuesOfADroppedColumnSurviveInManifests(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	require.NoError(t, testkit.Change(testkit.Quick(), tbl.Load(), []testkit.Row{
		{1: int64(1), 2: "a"}, {1: int64(2), 2: "a"}, {1: int64(3), 2: "b"}, {1: int64(4), 2: "b"},
	}, nil))
	tbl.DeleteShared(1)
	tbl.DeleteShared(3)
	tbl.Repartition()
	tbl.Transact(func(tx *table.Transaction) error {
		return tx.UpdateSchema(true, false).DeleteColumn([]string{"part"}).Commit()
	})
	tbl.Compact("major", "id <= 2")
	require.Len(t, tbl.Places(), 2)
	require.Equal(t, "part=a", tbl.DataFileOf(2).Partition.Name)
	require.Equal(t, "part=b", tbl.DataFileOf(4).Partition.Name)
}

func TestDataFileListedTwiceIsLeftAlone(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	twice := tbl.DataFile(tbl.DataFileOf(1).Path)
	tbl.Transact(func(tx *table.Transaction) error {
		return tx.NewRowDelta(nil).AddRows(twice).Commit(context.Background())
	})
	r := tbl.Call("rewrite_data_files", procedures.Args{"options": map[string]string{"rewrite-all": "true"}})
	require.Contains(t, r.Warnings[0], "listed more than once")
	tbl.RequireIDs(1, 1, 2)
}
