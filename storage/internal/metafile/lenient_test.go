package metafile

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const firstVersion = `{"format-version":1,"location":"/t","last-updated-ms":1,"last-column-id":3,` +
	`"schema":{"type":"struct","fields":[{"id":1,"name":"A","required":true,"type":"fixed[2]"},{"id":2,"name":"b",` +
	`"required":true,"type":{"type":"list","element-id":3,"element-required":true,"element":"long"}}]},` +
	`"partition-spec":[{"name":"A","transform":"identity","source-id":1,"field-id":1000}],` +
	`"sort-orders":[{"order-id":1,"fields":[{"transform":"identity","source-id":1,` +
	`"direction":"desc","null-order":"nulls-last"}]}],"default-sort-order-id":1,` +
	`"refs":{"type":{"snapshot-id":7,"type":"tag"}},"snapshots":[{"snapshot-id":7,"timestamp-ms":1,"manifests":[]}]}`

// setOwner returns the text of the version after a property has been set.
func setOwner(t *testing.T, m table.Metadata) []byte {
	next, err := Update(m, []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{"owner": "me"})}, "/t/0.json")
	require.NoError(t, err)
	text, err := Encode(next)
	require.NoError(t, err)
	return text
}

func TestFormsThatJavaAcceptsMeanTheSame(t *testing.T) {
	want, err := table.ParseMetadataString(firstVersion)
	require.NoError(t, err)
	for _, c := range [][2]string{
		{`{"format`, "\ufeff" + `{"format`},
		{`"fixed[2]"`, `"FIXED[ 2 ]"`},
		{`"long"`, `"Long"`},
		{`"desc"`, `"DESC"`},
		{`"nulls-last"`, `"NULLS-LAST"`},
		{`"tag"`, `"TAG"`},
		{`"source-id":1,`, `"source-id":1,"source-ids":[1],`},
		{`,"field-id":1000}]`, `}],"last-partition-id":1000`},
		{`"location"`, `"last-sequence-number":0,"next-row-id":0,"current-schema-id":5,"location"`},
	} {
		require.Contains(t, firstVersion, c[0])
		got, err := Parse([]byte(strings.Replace(firstVersion, c[0], c[1], 1)))
		require.NoError(t, err, c[1])
		require.True(t, got.Equals(want), c[1])

		next, err := Parse(setOwner(t, got))
		require.NoError(t, err, c[1])
		require.True(t, next.CurrentSchema().Equals(want.CurrentSchema()), c[1])
	}
}

func TestAbsentSortOrderMeansUnsorted(t *testing.T) {
	m, err := Parse([]byte(strings.Replace(firstVersion, `"default-sort-order-id":1`, `"default-sort-order-id":3`, 1)))
	require.NoError(t, err)
	require.True(t, m.SortOrder().IsUnsorted())

	// Java could not write to a table whose current order is not among its orders.
	next := gjson.ParseBytes(setOwner(t, m))
	require.Equal(t, "0", next.Get("default-sort-order-id").Raw)
	require.True(t, next.Get("sort-orders.#(order-id==0)").Exists())
}

func TestTableIDKeepsItsText(t *testing.T) {
	for _, id := range []string{"", `"9C12D441-03FE-4693-9A96-A0705DDF69C1"`} {
		text := firstVersion
		if id != "" {
			text = strings.Replace(text, `"location"`, `"table-uuid":`+id+`,"location"`, 1)
		}
		m, err := Parse([]byte(text))
		require.NoError(t, err)
		require.Equal(t, id, gjson.GetBytes(setOwner(t, m), uuidKey).Raw)
	}
}

func TestTimesNeverGoBackBehindAClockThatIsAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ahead := time.Now().Add(time.Hour).UnixMilli()
		m, err := Parse(longHistory(3))
		require.NoError(t, err)
		step := func(updates ...table.Update) {
			before := m
			m, err = Update(before, updates, "/t/0.json")
			require.NoError(t, err)
			text, err := Encode(m)
			require.NoError(t, err)
			reread, err := table.ParseMetadataBytes(text)
			require.NoError(t, err)
			requireSame(t, reread, m)
			previous := table.MetadataLogEntry{MetadataFile: "/t/0.json", TimestampMs: before.LastUpdatedMillis()}
			require.Equal(t, append(slices.Collect(before.PreviousFiles()), previous), slices.Collect(m.PreviousFiles()))
		}
		addSnapshot := func(id, millis int64) {
			s := &table.Snapshot{SnapshotID: id, SequenceNumber: m.LastSequenceNumber() + 1, TimestampMs: millis}
			step(table.NewAddSnapshotUpdate(s), table.NewSetSnapshotRefUpdate("main", id, table.BranchRef, 0, 0, 0))
		}

		addSnapshot(1, ahead)
		step(table.NewSetPropertiesUpdate(iceberg.Properties{"owner": "me"}))
		addSnapshot(2, ahead+1)
		step(table.NewSetSnapshotRefUpdate("main", 1, table.BranchRef, 0, 0, 0))
		step(table.NewRemoveSnapshotsUpdate([]int64{idOf(0)}, false))

		require.Equal(t, ahead+3, m.LastUpdatedMillis())
		require.Equal(t, []table.SnapshotLogEntry{
			{SnapshotID: idOf(1), TimestampMs: now + 1},
			{SnapshotID: idOf(2), TimestampMs: now + 2},
			{SnapshotID: 1, TimestampMs: ahead},
			{SnapshotID: 2, TimestampMs: ahead + 1},
			{SnapshotID: 1, TimestampMs: ahead + 2},
		}, slices.Collect(m.SnapshotLogs()))
	})
}
