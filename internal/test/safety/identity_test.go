package safety

import (
	"os"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
)

// misfiled returns a table with the ids 1 to 4, whose two data files hold the part
// "stored", with bounds to match, but are listed in the partition "listed".
func misfiled(t *testing.T, version int) *testkit.Table {
	world := testkit.New(t)
	source := world.Create("source", version)
	source.Insert("stored", 1, 2)
	source.Insert("stored", 3, 4)
	tbl := world.Create("t", version, testkit.ByPart)
	bound := map[int][]byte{testkit.PartField: []byte("stored")}
	files, _ := source.Files()
	for _, f := range files {
		path := f.Path + ".link"
		require.NoError(t, os.Link(f.Path, path))
		b, err := iceberg.NewDataFileBuilder(tbl.Metadata().PartitionSpec(), iceberg.EntryContentData, path, iceberg.ParquetFile,
			map[int]any{1000: "listed"}, nil, nil, f.Rows, f.Size)
		require.NoError(t, err)
		entry := b.LowerBoundValues(bound).UpperBoundValues(bound).Build()
		tbl.Transact(func(tx *table.Transaction) error { return tx.NewRowDelta(nil).AddRows(entry).Commit(t.Context()) })
	}
	return tbl
}

func TestScanTakesTheIdentityPartitionValue(t *testing.T) {
	tbl := misfiled(t, 2)
	filter := iceberg.EqualTo(iceberg.Reference("part"), "listed")
	var parts []any
	for record, err := range tbl.Load().Scan(t.Context(), []int{testkit.PartField}, filter) {
		require.NoError(t, err)
		parts = append(parts, record.Row[0])
	}
	require.Equal(t, []any{"listed", "listed", "listed", "listed"}, parts)
	require.Contains(t, findings(tbl, true)[0], "error wrong bounds")
}

func TestRewriteStoresTheIdentityPartitionValue(t *testing.T) {
	sorted := testkit.Options("rewrite-all", "true")
	sorted["strategy"] = "sort"
	sorted["sort_order"] = "part, id DESC"
	byPrefix := iceberg.PartitionField{SourceIDs: []int{testkit.PartField}, FieldID: 1001, Name: "prefix", Transform: iceberg.TruncateTransform{Width: 1}}
	for name, c := range map[string]struct {
		rewrite planner
		spec    []iceberg.PartitionField
	}{
		"major":             {rewrite: tier("major")},
		"full":              {rewrite: tier("full")},
		"into no partition": {rewrite: binpack},
		"into another spec": {rewrite: binpack, spec: []iceberg.PartitionField{byPrefix}},
		"sort":              {rewrite: call("rewrite_data_files", sorted)},
	} {
		t.Run(name, func(t *testing.T) {
			eachVersion(t, func(t *testing.T, version int) {
				tbl := misfiled(t, version)
				tbl.Set("sinter.compaction.verify", "checksum")
				tbl.Delete(1, 3)
				tbl.Repartition(c.spec...)
				_, err := c.rewrite.run(testkit.Quick(), tbl)
				require.NoError(t, err)

				tbl.RequireIDs(2, 4)
				for _, row := range tbl.Rows() {
					require.Equal(t, "listed", row[testkit.PartField])
				}
				tbl.Call("expire_snapshots", testkit.AllHistory())
				tbl.RequireWhole(true)
			})
		})
	}
}

func TestEqualityDeleteMatchesTheIdentityPartitionValue(t *testing.T) {
	type key struct {
		ID   int64  `parquet:"id,id(1)"`
		Part string `parquet:"part,dict,id(2)"`
	}
	eachRewrite(t, func(t *testing.T, version int, rewrite planner) {
		tbl := misfiled(t, version)
		tbl.Repartition()
		testkit.DeleteBy(tbl, []int{testkit.IDField, testkit.PartField}, []key{{1, "listed"}, {2, "stored"}})
		_, err := rewrite.run(testkit.Quick(), tbl)
		require.NoError(t, err)
		tbl.RequireIDs(2, 3, 4)
	})
}
