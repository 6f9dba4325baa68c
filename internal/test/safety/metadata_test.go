package safety

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
)

func metadataText(t *testing.T, tbl *testkit.Table) (location, text string) {
	require.NoError(t, tbl.DB.QueryRow(`SELECT metadata_location FROM iceberg_tables`).Scan(&location))
	data, err := os.ReadFile(location)
	require.NoError(t, err)
	return location, string(data)
}

func TestCommitKeepsWhatOthersWroteInTheMetadata(t *testing.T) {
	tbl := testkit.New(t).Create("t", 3)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	columns := `{"id":4,"name":"d","required":false,"type":"double","initial-default":0.0},` +
		`{"id":5,"name":"n","required":false,"type":"long","write-default":9007199254740993},`
	statistics := fmt.Sprintf(`{"snapshot-id":%d,"statistics-path":"/s","file-size-in-bytes":1,"file-footer-size-in-bytes":1,`+
		`"blob-metadata":[{"type":"apache-datasketches-theta-v1","snapshot-id":1,"sequence-number":1,"fields":[1]}]}`, tbl.Head())
	location, text := metadataText(t, tbl)
	text = strings.NewReplacer(
		`"last-column-id":3`, `"last-column-id":5,"statistics":[`+statistics+`]`,
		`"manifest-list"`, `"from-the-future":1.50,"manifest-list"`,
	).Replace(strings.Replace(text, `"fields":[{`, `"fields":[`+columns+`{`, 1))
	require.NoError(t, os.WriteFile(location, []byte(text), 0o666))
	tbl.Catalog = tbl.Open()

	tbl.Compact("full", "")
	_, text = metadataText(t, tbl)
	require.Contains(t, text, columns)
	require.Contains(t, text, statistics)
	require.Equal(t, 2, strings.Count(text, `"from-the-future":1.50`))
	for _, path := range tbl.OnDisk() {
		if strings.HasSuffix(path, ".avro") {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NotContains(t, string(data), "-default")
		}
	}
}

func TestRewriteAfterAnUpgradeKeepsRowIDs(t *testing.T) {
	tbl := threePartitions(t)
	tbl.Set("format-version", "3")
	var overtaken []testkit.Row
	r, err := tbl.TryCall(testkit.Racing(func() {}, func() {
		tbl.Insert("east", 6)
		overtaken = tbl.Rows()
	}), "rewrite_data_files", testkit.Options("rewrite-all", "true", "partial-progress.enabled", "true"))
	require.NoError(t, err)
	require.Empty(t, r.Warnings)
	require.Equal(t, int32(6), r.Rows[0][0])
	require.NotNil(t, overtaken[0][iceberg.RowIDFieldID])
	require.Equal(t, overtaken, tbl.Rows())
}

func TestDamagedDeleteFileThatArrivesMeanwhileDropsOnlyItsGroup(t *testing.T) {
	tbl := threePartitions(t)
	var mend func()
	r, err := tbl.TryCompact(testkit.Racing(func() {
		tbl.Delete(0)
		_, deleteFiles := tbl.Files()
		mend = spoil(t, deleteFiles[0].Path, truncate)
	}), "full", "")
	require.NoError(t, err)
	require.EqualValues(t, 4, r.Replaced)
	require.Contains(t, r.Warnings[0], "damaged")
	mend()
	tbl.RequireIDs(1, 2, 3, 4, 5)
}

// CREATE OR REPLACE keeps a column's id by its name, whatever its new type.
func TestCleanupOfAReplacedTable(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Insert("not a date", 1)
	tbl.Update(table.NewRemoveSnapshotRefUpdate("main"), table.NewAddSchemaUpdate(iceberg.NewSchema(1,
		iceberg.NestedField{ID: testkit.PartField, Name: "part", Type: iceberg.PrimitiveTypes.Date})), table.NewSetCurrentSchemaUpdate(-1))
	require.Empty(t, tbl.Strays())
	require.Equal(t, int64(1), tbl.Call("expire_snapshots", testkit.AllHistory()).Rows[0][0])
}

func TestMissingStatisticsOfAnUnknownSnapshotAreAWarning(t *testing.T) {
	tbl := fragmented(t, 2)
	tbl.Update(table.NewSetStatisticsUpdate(table.StatisticsFile{SnapshotID: 42, StatisticsPath: tbl.Dir + "/gone", BlobMetadata: []table.BlobMetadata{}}))
	require.Equal(t, "warning missing "+tbl.Dir+"/gone", findings(tbl, false)[0])
}

func TestExpirySaysThatItKeepsFlinksLastCommit(t *testing.T) {
	tbl := fragmented(t, 2)
	again := tbl.DataFile(tbl.DataFileOf(3).Path)
	tbl.Compact("full", "")
	tbl.Transact(func(tx *table.Transaction) error {
		return tx.NewRowDelta(iceberg.Properties{"flink.max-committed-checkpoint-id": "7"}).AddRows(again).Commit(t.Context())
	})
	require.Empty(t, tbl.Call("expire_snapshots", testkit.AllHistory()).Warnings)
	tbl.Insert("a", 11)
	require.Contains(t, tbl.Call("expire_snapshots", testkit.AllHistory()).Message, "the Flink job can find its last commit")
	require.Len(t, tbl.Metadata().Snapshots(), 2)
}
