package procedures_test

import (
	"encoding/json"
	"os"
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

func TestOrphanRemovalSparesAnInnerTableWithoutAnID(t *testing.T) {
	tbl := testkit.New(t).Create("t", 1)
	tbl.Insert("a", 1)
	withoutID := func(location string) []byte { return []byte(`{"format-version":1,"location":"` + location + `"}`) }
	own := tbl.Litter(tbl.Metadata().Location(), "metadata", "old.metadata.json")
	require.NoError(t, os.WriteFile(own, withoutID(tbl.Metadata().Location()), 0o666))
	inner := tbl.Litter(tbl.Metadata().Location(), "inner", "metadata", "v1.metadata.json")
	require.NoError(t, os.WriteFile(inner, withoutID(strings.TrimSuffix(inner, "/metadata/v1.metadata.json")), 0o666))
	tbl.Age()

	_, err := tbl.TryCall(t.Context(), "remove_orphan_files", nil)
	require.ErrorContains(t, err, inner+" is the metadata of another table")
	require.NoError(t, os.Remove(inner))
	tbl.Call("remove_orphan_files", nil)
	require.NoFileExists(t, own)
}

func TestClockAheadExpiresNothingEarly(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	editMetadata(t, tbl, func(m map[string]any) {
		ahead := time.Now().AddDate(1, 0, 0).UnixMilli()
		m["last-updated-ms"] = ahead
		m["snapshots"].([]any)[1].(map[string]any)["timestamp-ms"] = ahead
		m["snapshot-log"].([]any)[1].(map[string]any)["timestamp-ms"] = ahead
	})
	young := tbl.Litter(tbl.Metadata().Location(), "data", "young.parquet")

	tbl.Compact("full", "")
	tbl.Call("maintain", nil)
	require.Len(t, tbl.Metadata().Snapshots(), 3, "ages are measured by our clock")
	tbl.Call("remove_orphan_files", nil)
	require.FileExists(t, young)

	tbl.Call("expire_snapshots", procedures.Args{"older_than": time.Now().Add(time.Minute)})
	require.Len(t, tbl.Metadata().Snapshots(), 2)
	tbl.RequireIDs(1, 2)
}

func TestFilesOfAnUnknownTransformAreReadAndKept(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Repartition(iceberg.PartitionField{
		SourceIDs: []int{testkit.IDField}, FieldID: 1000, Name: "b", Transform: iceberg.BucketTransform{NumBuckets: 1},
	})
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	tbl.Repartition()
	editMetadata(t, tbl, func(m map[string]any) {
		spec := m["partition-specs"].([]any)[1].(map[string]any)
		spec["fields"].([]any)[0].(map[string]any)["transform"] = "hilbert[1]"
	})

	tbl.Insert("a", 3)
	tbl.RequireIDs(1, 2, 3)
	tbl.Call("expire_snapshots", testkit.AllHistory())
	_, err := tbl.TryCall(t.Context(), "rewrite_data_files", testkit.Options("rewrite-all", "true"))
	require.ErrorIs(t, err, storage.ErrUnsupported)
	require.ErrorContains(t, err, "unknown transform")
	tbl.RequireIDs(1, 2, 3)
}

func TestUnknownSortTransformDoesNotStopCompaction(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 2)
	tbl.Insert("a", 1)
	editMetadata(t, tbl, func(m map[string]any) {
		field := `{"source-id":1,"direction":"asc","null-order":"nulls-first","transform":`
		m["sort-orders"] = json.RawMessage(`[{"order-id":1,"fields":[` + field + `"identity"},` + field + `"hilbert"}]}]`)
		m["default-sort-order-id"] = 1
	})

	tbl.Compact("full", "")
	tbl.RequireIDs(1, 2)
	tbl.RequireFiles(1, 0)
	require.NotEqual(t, new(1), tbl.DataFile(tbl.DataFileOf(1).Path).SortOrderID(), "the file is not in that order")
}

func TestPropertiesAreReadAsByJava(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Update(table.NewSetPropertiesUpdate(iceberg.Properties{
		"commit.manifest-merge.enabled":      "0",
		"commit.manifest.min-count-to-merge": "-1",
		"commit.retry.num-retries":           "-1",
		"write.object-storage.enabled":       "yes",
		"gc.enabled":                         "1",
	}))
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	require.Len(t, manifestsOf(t, *tbl.Metadata().CurrentSnapshot()), 2)
	_, err := tbl.TryCall(t.Context(), "expire_snapshots", testkit.AllHistory())
	require.ErrorIs(t, err, storage.ErrRefused)

	// What another engine has stored does not stand in the way, but a user's slip is caught.
	require.NoError(t, tbl.Load().SetProperties(t.Context(), map[string]string{"owner": "me"}, nil))
	err = tbl.Load().SetProperties(t.Context(), map[string]string{"gc.enabled": "yes"}, nil)
	require.ErrorContains(t, err, "one of true, false")
}
