package plan_test

import (
	"maps"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// largeTable returns a table of 1,000 rows in 1 TB. Its snapshots are 1, and then 2, 3 and so on with the given summaries.
func largeTable(t *testing.T, column iceberg.Type, f table.StatisticsFile, later ...table.Summary) table.Metadata {
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "c", Type: column})
	m, err := table.NewMetadata(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, "/t", nil)
	require.NoError(t, err)

	var updates []table.Update
	for i, summary := range append([]table.Summary{{Operation: table.OpAppend}}, later...) {
		id := int64(i + 1)
		s := &table.Snapshot{SnapshotID: id, SequenceNumber: id, TimestampMs: m.LastUpdatedMillis(), ManifestList: "/list"}
		s.Summary = &table.Summary{Operation: summary.Operation, Properties: iceberg.Properties{"total-records": "1000", "total-files-size": "1000000000000"}}
		maps.Copy(s.Summary.Properties, summary.Properties)
		if i > 0 {
			s.ParentSnapshotID = new(id - 1)
		}
		updates = append(updates, table.NewAddSnapshotUpdate(s))
	}
	updates = append(updates,
		table.NewSetSnapshotRefUpdate(table.MainBranch, int64(len(later)+1), table.BranchRef, -1, -1, -1),
		table.NewSetStatisticsUpdate(f))
	m, err = table.UpdateTableMetadata(m, updates, "")
	require.NoError(t, err)
	return m
}

func TestSketchesLag(t *testing.T) {
	type props = iceberg.Properties
	commit := func(operation table.Operation, counts props) table.Summary {
		return table.Summary{Operation: operation, Properties: counts}
	}
	appended := commit(table.OpAppend, props{"added-records": "5"})
	replaced := commit(table.OpReplace, props{"added-records": "900", "deleted-records": "900"})
	deleted := commit(table.OpDelete, props{"added-position-deletes": "560", "removed-position-deletes": "500"})
	all := storage.SketchRequest{Fields: []int{1}}
	merging := func(removed int64, snapshots ...int64) storage.SketchRequest {
		return storage.SketchRequest{Fields: []int{1}, AddedBy: snapshots, RemovedRows: removed}
	}

	for name, test := range map[string]struct {
		later      []table.Summary
		owner      int64 // of the file, whose sketch is of snapshot 1
		uuid       bool
		properties props
		want       storage.SketchRequest
	}{
		"a rewrite":                 {later: []table.Summary{replaced}, want: storage.SketchRequest{Unchanged: []int{1}}},
		"rewrites around an append": {later: []table.Summary{replaced, appended, replaced}, want: merging(0, 3, 4)},
		"few deletes":               {later: []table.Summary{deleted}, want: merging(60, 2)},
		"many deletes":              {later: []table.Summary{deleted, deleted}, want: all},
		"deletes add up":            {later: []table.Summary{deleted}, properties: props{storage.RemovedRowsKey: "50"}, want: all},
		"deletes are remembered":    {later: []table.Summary{appended}, properties: props{storage.RemovedRowsKey: "50"}, want: merging(50, 2)},
		"a small table":             {later: []table.Summary{commit(table.OpOverwrite, props{"added-equality-deletes": "1", "total-files-size": "9"})}, want: all},
		"no counts":                 {later: []table.Summary{commit(table.OpOverwrite, props{"total-records": ""}), appended}, want: all},
		"Spark's UUIDs":             {later: []table.Summary{appended}, uuid: true, want: all},
		"our UUIDs":                 {later: []table.Summary{appended}, uuid: true, properties: props{storage.UUIDBytesKey: "true"}, want: merging(0, 2)},
		"handed on though outdated": {later: []table.Summary{appended, replaced}, owner: 3, want: merging(0, 2, 3)},
	} {
		sketch := table.BlobMetadata{Type: table.BlobTypeApacheDatasketchesThetaV1, SnapshotID: 1, Fields: []int32{1}, Properties: test.properties}
		f := table.StatisticsFile{SnapshotID: max(test.owner, 1), StatisticsPath: "/s", BlobMetadata: []table.BlobMetadata{sketch}}
		var column iceberg.Type = iceberg.PrimitiveTypes.Int32
		if test.uuid {
			column = iceberg.PrimitiveTypes.UUID
		}
		lag, got := plan.SketchesLag(largeTable(t, column, f, test.later...))
		require.True(t, lag.Stale, name)
		test.want.Snapshot = int64(len(test.later) + 1)
		test.want.Earlier = &f
		test.want.Yield = true
		require.Equal(t, test.want, got, name)
	}
}
