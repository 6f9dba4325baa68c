package safety

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
)

// packVectors has iceberg-go write one Puffin file with the vectors that delete some rows.
func packVectors(t *testing.T, tbl *testkit.Table, name string, ids ...int64) []iceberg.DataFile {
	m := tbl.Metadata()
	w := dv.NewDVWriter(icebergio.LocalFS{}, func(id int32) *iceberg.PartitionSpec { return m.PartitionSpecByID(int(id)) })
	for _, p := range tbl.Places() {
		if slices.Contains(ids, p.Row.ID()) {
			require.NoError(t, w.AddPosition(p.DataFile.Path, p.Pos, 0, nil))
		}
	}
	vectors, err := w.Flush(t.Context(), filepath.Join(m.Location(), "data", name))
	require.NoError(t, err)
	return vectors
}

// threeDataFiles returns a table with the ids 1 to 9, three in each data file.
func threeDataFiles(t *testing.T, version int) *testkit.Table {
	tbl := testkit.New(t).Create("t", version)
	tbl.Insert("a", 1, 2, 3)
	tbl.Insert("a", 4, 5, 6)
	tbl.Insert("a", 7, 8, 9)
	return tbl
}

// deleteFilePaths returns the distinct paths of the live delete files.
func deleteFilePaths(tbl *testkit.Table) []string {
	paths := map[string]bool{}
	_, deleteFiles := tbl.Files()
	for _, d := range deleteFiles {
		paths[d.Path] = true
	}
	return slices.Collect(maps.Keys(paths))
}

func TestEveryVectorHasAFileOfItsOwn(t *testing.T) {
	for name, write := range map[string]func(t *testing.T, tbl *testkit.Table){
		"delete": func(_ *testing.T, tbl *testkit.Table) {
			tbl.Set("format-version", "3")
			tbl.Delete(1, 4, 7)
		},
		"minor": func(_ *testing.T, tbl *testkit.Table) {
			tbl.Set("format-version", "3")
			tbl.DeleteKeys(nil, 1, 4, 7)
			tbl.Compact("minor", "")
		},
		"rewrite_position_delete_files": func(_ *testing.T, tbl *testkit.Table) {
			tbl.DeleteShared(1, 4, 7)
			tbl.Set("format-version", "3")
			tbl.Call("rewrite_position_delete_files", testkit.Options("rewrite-all", "true"))
		},
		"carry-over": func(t *testing.T, tbl *testkit.Table) {
			tbl.Set("format-version", "3")
			tbl.Insert("a", 10)
			tbl.Delete(10)
			tbl.Repartition(iceberg.PartitionField{SourceIDs: []int{testkit.IDField}, FieldID: 1000, Name: "id", Transform: iceberg.IdentityTransform{}})
			_, err := binpack.run(testkit.Racing(func() { tbl.Delete(1, 4, 7) }), tbl)
			require.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tbl := threeDataFiles(t, 2)
			write(t, tbl)
			tbl.RequireIDs(2, 3, 5, 6, 8, 9)
			require.Len(t, deleteFilePaths(tbl), 3)
		})
	}
}

func TestSharedPuffinFileLosesAllItsVectorsAtOnce(t *testing.T) {
	for name, remove := range map[string]func(t *testing.T, tbl *testkit.Table){
		"delete": func(_ *testing.T, tbl *testkit.Table) { tbl.Delete(2) },
		"minor": func(_ *testing.T, tbl *testkit.Table) {
			tbl.DeleteKeys(nil, 2)
			tbl.Compact("minor", "")
		},
		"major that loses a race": func(t *testing.T, tbl *testkit.Table) {
			tbl.DeleteKeys(nil, 2)
			_, err := tbl.TryCompact(testkit.Racing(func() { tbl.Set("comment", "moved on") }), "major", "id <= 3")
			require.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tbl := threeDataFiles(t, 3)
			tbl.AddDeletes(packVectors(t, tbl, "shared.puffin", 1, 4, 7)...)
			shared := tbl.DataFileOf(5).PositionDeletes[0]

			remove(t, tbl)
			tbl.RequireIDs(3, 5, 6, 8, 9)
			require.NotContains(t, deleteFilePaths(tbl), shared.Path)
			require.Equal(t, shared.Sequence(), tbl.DataFileOf(5).PositionDeletes[0].Sequence())
			require.Empty(t, tbl.Strays())
			tbl.RequireWhole(true)
		})
	}
}

// replaceVector has iceberg-go replace the vector of the data file with an id, and leave the rest of its file.
func replaceVector(t *testing.T, tbl *testkit.Table, vectors, replacements []iceberg.DataFile, id int64) {
	path := tbl.DataFileOf(id).Path
	isOther := func(f iceberg.DataFile) bool { return *f.ReferencedDataFile() != path }
	old := slices.DeleteFunc(slices.Clone(vectors), isOther)
	tbl.Transact(func(tx *table.Transaction) error {
		return tx.NewRowDelta(nil).RemoveDeletes(old...).AddDeletes(replacements...).Commit(t.Context())
	})
}

// halfReplacedPuffinFile returns a table in which one of the two vectors of a Puffin file is
// still live, that of the data file with the id 5. The ids 3 and 5 to 9 are live.
func halfReplacedPuffinFile(t *testing.T, name string) *testkit.Table {
	tbl := threeDataFiles(t, 3)
	vectors := packVectors(t, tbl, name, 1, 4)
	replacements := packVectors(t, tbl, "later.puffin", 1, 2)
	tbl.AddDeletes(vectors...)
	replaceVector(t, tbl, vectors, replacements, 3)
	return tbl
}

func TestMinorUnpacksTheVectorsOfEarlierReleases(t *testing.T) {
	const name = "compacted-0b6f3c1e-5a57-4f0b-9c55-6f2f1f0a7d11-00001-deletes.puffin"
	tbl := halfReplacedPuffinFile(t, name)
	packed := tbl.DataFileOf(5).PositionDeletes[0].Path

	// The service does it too, where no other tier takes the data file.
	tbl.Set("sinter.compaction.major.delta-ratio", "0.99")
	tbl.Set("sinter.compaction.full.small-file-bytes", "1")
	automatic, err := procedures.Automatic(tbl.Name, "minor").Plan(t.Context(), tbl.Env())
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(automatic.Explain().Rows), "in a shared file")

	require.EqualValues(t, 1, tbl.Compact("minor", "").Replaced)
	require.NotContains(t, deleteFilePaths(tbl), packed)
	require.Equal(t, table.OpReplace, tbl.Metadata().CurrentSnapshot().Summary.Operation)
	require.Contains(t, tbl.Compact("minor", "").Message, "Nothing to do")
	tbl.RequireIDs(3, 5, 6, 7, 8, 9)
}
