package metafile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/internal/test/seeded"
)

// requireSame checks that got answers every question about the history as iceberg-go's own metadata does.
func requireSame(t require.TestingT, want, got table.Metadata) {
	requireSameList(t, want.Snapshots(), got.Snapshots())
	requireSameList(t, slices.Collect(want.SnapshotLogs()), slices.Collect(got.SnapshotLogs()))
	requireSameList(t, history.WithKey(want, history.WAPKey), history.WithKey(got, history.WAPKey))
	require.Equal(t, want.CurrentSnapshot(), got.CurrentSnapshot())
	require.Equal(t, maps.Collect(want.Refs()), maps.Collect(got.Refs()))
	for _, name := range []string{"main", "a.b", "c"} {
		require.Equal(t, want.SnapshotByName(name), got.SnapshotByName(name))
	}

	require.Equal(t, want.SnapshotByID(404), got.SnapshotByID(404))
	stubs := history.Stubs(got)
	require.Len(t, stubs, len(want.Snapshots()))
	for i, s := range want.Snapshots() {
		require.Equal(t, &s, got.SnapshotByID(s.SnapshotID))
		require.Equal(t, table.Snapshot{
			SnapshotID: s.SnapshotID, ParentSnapshotID: s.ParentSnapshotID,
			SequenceNumber: s.SequenceNumber, TimestampMs: s.TimestampMs,
		}, stubs[i])
	}

	written, err := Encode(got)
	require.NoError(t, err)
	reread, err := table.ParseMetadataBytes(written)
	require.NoError(t, err)
	require.Equal(t, canonical(t, want), canonical(t, reread))
}

// canonical returns iceberg-go's own JSON of its metadata.
func canonical(t require.TestingT, m table.Metadata) string {
	text, err := json.Marshal(m)
	require.NoError(t, err)
	return string(text)
}

// requireSameList takes nil for an empty list.
func requireSameList[T any](t require.TestingT, want, got []T) {
	require.Equal(t, append([]T{}, want...), append([]T{}, got...))
}

// updateInFull applies updates with iceberg-go alone, and reads the result back as the next load would.
func updateInFull(m table.Metadata, updates []table.Update, location string) (table.Metadata, error) {
	next, err := table.UpdateTableMetadata(m, updates, location)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(next)
	if err != nil {
		return nil, err
	}
	return table.ParseMetadataBytes(text)
}

// itemsOf maps the ids of the items of one of a file's lists to their text.
func itemsOf(t require.TestingT, text []byte, list, idKey string) map[int64]string {
	var members object
	require.NoError(t, json.Unmarshal(text, &members))
	items := map[int64]string{}
	for _, item := range gjson.ParseBytes(members[list]).Array() {
		items[item.Get(idKey).Int()] = item.Raw
	}
	return items
}

// requireCopied checks that each snapshot and schema that was in a file is in the next as it was written.
func requireCopied(t require.TestingT, before, after []byte) {
	for list, idKey := range map[string]string{"snapshots": "snapshot-id", "schemas": "schema-id"} {
		old := itemsOf(t, before, list, idKey)
		for id, text := range itemsOf(t, after, list, idKey) {
			addedAgain := strings.Contains(text, "new.avro")
			if old[id] != "" && !addedAgain {
				require.Equal(t, old[id], text)
			}
		}
	}
}

func TestUpdatesAgreeWithIcebergGo(outer *testing.T) {
	committed, refused := 0, 0
	seeded.Check(outer, 200, func(t *rapid.T) {
		text := drawText(t, drawTable(t))
		want, err := table.ParseMetadataBytes(text)
		require.NoError(t, err)
		got, err := Parse(text)
		require.NoError(t, err)
		requireSame(t, want, got)

		for version := range 3 {
			updates := drawUpdates(t, want)
			location := fmt.Sprintf("/t/%d.json", version+1)
			var (
				wantNext, gotNext table.Metadata
				wantErr, gotErr   error
			)
			// The bubble stops the clock, which both read.
			synctest.Test(outer, func(*testing.T) {
				wantNext, wantErr = updateInFull(want, updates, location)
				gotNext, gotErr = Update(got, updates, location)
			})
			if wantErr != nil {
				require.Error(t, gotErr, "iceberg-go says: %v", wantErr)
				requireSame(t, want, got)
				refused++
				continue
			}
			require.NoError(t, gotErr)
			requireSame(t, wantNext, gotNext)
			requireSame(t, want, got) // A version never changes.
			require.True(t, gotNext.Equals(wantNext))
			require.Equal(t, canonical(t, want) == canonical(t, wantNext), gotNext.Equals(got))
			committed++

			written, err := Encode(gotNext)
			require.NoError(t, err)
			requireCopied(t, text, written)
			want = wantNext
			got = gotNext
			text = written
			if rapid.Bool().Draw(t, "reload") {
				got, err = Parse(written)
				require.NoError(t, err)
				requireSame(t, want, got)
			}
		}
	})
	require.Greater(outer, committed, refused)
	require.Positive(outer, refused)
}

// requireSameVerdict checks that a text is refused if iceberg-go refuses it, and else is read alike.
func requireSameVerdict(t require.TestingT, text []byte) {
	want, wantErr := table.ParseMetadataBytes(text)
	got, err := Parse(text)
	if wantErr != nil && strings.Contains(wantErr.Error(), "default-sort-order-id") {
		return // Java is more lenient here: see TestAbsentSortOrderMeansUnsorted.
	}
	if wantErr != nil {
		require.Error(t, err, "iceberg-go says: %v\n%s", wantErr, text)
		return
	}
	require.NoError(t, err, "%s", text)
	requireSame(t, want, got)
}

func TestWrongValuesAreJudgedAsByIcebergGo(t *testing.T) {
	seeded.Check(t, 400, func(t *rapid.T) {
		m := drawTable(t)
		targets := []fields{m}
		for _, key := range []string{snapshotsKey, logKey} {
			items, _ := m[key].(list)
			for _, item := range items {
				targets = append(targets, item.(fields))
				if summary, ok := item.(fields)["summary"].(fields); ok {
					targets = append(targets, summary)
				}
			}
		}
		target := oneOf(t, targets...)
		key := oneOf(t, append(slices.Sorted(maps.Keys(target)), "first-row-id", "sequence-number")...)
		target[key] = oneOf[any](t, idOf(0), -1, 99, now+100_000, nil, "", "1", true, list{}, list{nil}, fields{},
			literal("1.0"), literal("1e2"), literal("01"), literal("-"), literal("-0"), literal("9223372036854775808"))
		if rarely(t, 5) {
			delete(target, key)
		}
		requireSameVerdict(t, drawText(t, m))
	})
}

func TestWrongBytesAreJudgedAsByIcebergGo(t *testing.T) {
	seeded.Check(t, 100, func(t *rapid.T) {
		text := drawText(t, drawTable(t))
		for range 10 {
			// The product spreads the places, where rapid would prefer the first few.
			at := rapid.IntRange(0, 1<<20).Draw(t, "at") * 7919 % len(text)
			wrong := oneOf(t, "", `"`, `\`, ",", ":", "{", "}", "[", "]", "0", "9", "-", ".", " ", "\x00", "\n", "\xff")
			resume := oneOf(t, at, at+1, len(text))
			requireSameVerdict(t, slices.Concat(text[:at], []byte(wrong), text[resume:]))
		}
	})
}

// longHistory returns the metadata file of a table with n snapshots such as Spark writes.
func longHistory(n int) []byte {
	var snapshots, log []string
	for i := range n {
		log = append(log, fmt.Sprintf(`{"timestamp-ms":%d,"snapshot-id":%d}`, now+i, idOf(i)))
		snapshots = append(snapshots, fmt.Sprintf(`{"sequence-number":%d,"snapshot-id":%d,"parent-snapshot-id":%d,`+
			`"timestamp-ms":%d,"summary":{"operation":"append","spark.app.id":"local-1700000000000",`+
			`"added-data-files":"1","added-records":"100","added-files-size":"4096","changed-partition-count":"1",`+
			`"total-records":"100","total-files-size":"4096","total-data-files":"1","total-delete-files":"0",`+
			`"total-position-deletes":"0","total-equality-deletes":"0","engine-name":"spark"},"manifest-list":`+
			`"s3://lake/db/t/metadata/snap-%[2]d-1-9c12d441-03fe-4693-9a96-a0705ddf69c1.avro","schema-id":0}`,
			i+1, idOf(i), idOf(i-1), now+i))
	}
	return fmt.Appendf(nil, `{"format-version":2,"table-uuid":"9c12d441-03fe-4693-9a96-a0705ddf69c1","location":"/t",`+
		`"last-sequence-number":%d,"last-updated-ms":%d,"last-column-id":0,"current-schema-id":0,`+
		`"schemas":[{"type":"struct","schema-id":0,"fields":[]}],"default-spec-id":0,"last-partition-id":999,`+
		`"partition-specs":[{"spec-id":0,"fields":[]}],"default-sort-order-id":0,"sort-orders":[{"order-id":0,"fields":[]}],`+
		`"current-snapshot-id":%d,"snapshots":[%s],"snapshot-log":[%s]}`,
		n, now+n, idOf(n-1), strings.Join(snapshots, ","), strings.Join(log, ","))
}

func TestDamageInAnOldSnapshotIsNamed(t *testing.T) {
	text := strings.Replace(string(longHistory(3)), `"format-version":2`, `"format-version":3,"next-row-id":0`, 1)
	for _, c := range []struct{ old, wrong, want string }{
		{`"added-records":"100"`, `"added-records":100`, `in "snapshots": the value at byte`},
		{`"sequence-number":1,`, `"first-row-id":-1,`, "negative first-row-id"},
		{`"operation":"append"`, `"operation":""`, "empty operation"},
		{`"sequence-number":1,`, `"sequence-number":4,`, "above the table's last, 3"},
		{fmt.Sprintf(`"snapshot-id":%d`, idOf(0)), fmt.Sprintf(`"snapshot-id":%d`, idOf(1)), "listed twice"},
		{`[{"timestamp-ms":9`, `[{"timestamp-ms":99`, "log goes back in time"},
		{`"snapshots":[`, `"snapshots":[null,`, "snapshot-id is absent"},
		{`"snapshots":[`, `"snapshots":[{"x":` + strings.Repeat("[", 1<<20), "exceeded max depth"},
		{`}],"snapshot-log"`, `}]},"snapshot-log"`, "expected the end"},
		{text[len(text)/2:], "", "unexpected EOF"},
	} {
		_, err := Parse([]byte(strings.Replace(text, c.old, c.wrong, 1)))
		require.ErrorIs(t, err, table.ErrInvalidMetadata)
		require.ErrorContains(t, err, c.want)
	}
}

// appendTo returns the updates that commit one more snapshot.
func appendTo(m table.Metadata) []table.Update {
	s := m.CurrentSnapshot()
	s.ParentSnapshotID = new(s.SnapshotID)
	s.SnapshotID++
	s.SequenceNumber++
	moveMain := table.NewSetSnapshotRefUpdate(table.MainBranch, s.SnapshotID, table.BranchRef, 0, 0, 0)
	return []table.Update{table.NewAddSnapshotUpdate(s), moveMain}
}

func commit(t testing.TB, m table.Metadata, updates []table.Update) {
	next, err := Update(m, updates, "/t/0.json")
	require.NoError(t, err)
	_, err = Encode(next)
	require.NoError(t, err)
}

func TestCommitDecodesNoOldSnapshot(t *testing.T) {
	allocations := func(snapshots int) float64 {
		m, err := Parse(longHistory(snapshots))
		require.NoError(t, err)
		return testing.AllocsPerRun(3, func() { commit(t, m, appendTo(m)) })
	}
	require.Less(t, allocations(2000), allocations(2)+200)
}

func BenchmarkHistory(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		text := longHistory(n)
		m, err := Parse(text)
		require.NoError(b, err)
		expire := []table.Update{table.NewRemoveSnapshotsUpdate([]int64{idOf(0)}, false)}
		steps := map[string]func(){
			"parse":  func() { _, _ = Parse(text) },
			"append": func() { commit(b, m, appendTo(m)) },
			"expire": func() { commit(b, m, expire) },
			"decode": func() { m.Snapshots() },
		}
		for _, name := range slices.Sorted(maps.Keys(steps)) {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					steps[name]()
				}
			})
		}
	}
}
