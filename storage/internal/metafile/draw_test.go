package metafile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"pgregory.net/rapid"
)

// now is the time in a synctest bubble, in milliseconds.
const now = 946_684_800_000

type (
	fields = map[string]any
	list   = []any
	// A literal is JSON that is written as it is.
	literal string
)

func oneOf[T any](t *rapid.T, options ...T) T { return rapid.SampledFrom(options).Draw(t, "option") }

// rarely is true about once in n times. rapid prefers the ends of a range, so it takes the middle.
func rarely(t *rapid.T, n int) bool { return rapid.IntRange(0, n).Draw(t, "rarely") == n/2+1 }

// idOf returns the id of the nth snapshot. A float64 cannot tell neighbours apart.
func idOf(n int) int64 { return 1<<62 + int64(n) }

// drawTable returns valid metadata as decoded JSON.
func drawTable(t *rapid.T) fields {
	version := oneOf(t, 1, 2, 3)
	count := rapid.IntRange(0, 8).Draw(t, "snapshots")
	column := fields{"id": 1, "name": "x", "type": "double", "required": false}
	m := fields{
		"format-version": version, "table-uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1", "location": "/t",
		"last-updated-ms": now - 1, "last-column-id": 1, "last-partition-id": 999,
		"current-schema-id": 0, "schemas": list{fields{"type": "struct", "schema-id": 0, "fields": list{column}}},
		"default-spec-id": 0, "partition-specs": list{fields{"spec-id": 0, "fields": list{}}},
		"default-sort-order-id": 0, "sort-orders": list{fields{"order-id": 0, "fields": list{}}},
		"properties":   fields{"write.metadata.previous-versions-max": "2", "note": `"snapshots":[]`},
		"metadata-log": list{fields{"metadata-file": "/t/0.json", "timestamp-ms": now - 9}},
	}
	if version >= 2 {
		m["last-sequence-number"] = count
	}
	if version >= 3 {
		m["next-row-id"] = count
		column["initial-default"] = literal("0.0")
	}
	if version == 1 {
		m["schema"] = m["schemas"].(list)[0]
		m["partition-spec"] = list{}
	}
	if version == 1 && rarely(t, 2) {
		for _, key := range []string{"schemas", "current-schema-id", "partition-specs", "default-spec-id", "sort-orders"} {
			delete(m, key)
		}
	}
	if rarely(t, 3) {
		m["unknown"] = fields{"snapshots": list{1, nil}}
	}
	if count == 0 {
		m["snapshots"] = oneOf[any](t, nil, list{})
		m["snapshot-log"] = oneOf[any](t, nil, list{})
		m["current-snapshot-id"] = oneOf[any](t, nil, -1)
		return m
	}
	drawHistory(t, m, version, count)
	return m
}

func drawHistory(t *rapid.T, m fields, version, count int) {
	var snapshots, log list
	for n := range count {
		snapshots = append(snapshots, drawSnapshot(t, version, n))
		if rarely(t, 8) {
			log = append(log, fields{"snapshot-id": 77, "timestamp-ms": now - 100, "expired": true})
		}
		if n == count-1 || !rarely(t, 4) {
			log = append(log, fields{"snapshot-id": idOf(n), "timestamp-ms": now - 100 + n})
		}
	}
	m["snapshots"] = snapshots
	m["snapshot-log"] = log
	m["current-snapshot-id"] = idOf(count - 1)

	anyID := func() int64 { return idOf(rapid.IntRange(0, count-1).Draw(t, "snapshot")) }
	if rarely(t, 2) {
		m["statistics"] = list{fields{
			"snapshot-id": anyID(), "statistics-path": "/t/s.puffin",
			"file-size-in-bytes": 9, "file-footer-size-in-bytes": 4, "blob-metadata": list{},
		}}
	}
	if !rarely(t, 4) {
		m["refs"] = fields{
			"main": fields{"snapshot-id": idOf(count - 1), "type": "branch"},
			"a.b":  fields{"snapshot-id": anyID(), "type": oneOf(t, "tag", "branch"), "max-ref-age-ms": 5},
		}
	}
}

func drawSnapshot(t *rapid.T, version, n int) fields {
	summary := fields{"operation": oneOf(t, "append", "replace", "new"), "added-records": "1"}
	if rarely(t, 2) {
		summary[oneOf(t, "wap.id", "snapshot-id", "", "é\"")] = oneOf[any](t,
			"x", "", "wap.id", `{"0":1}\`, "<é😀\n\x7f", nil, literal(`"\ud800"`), literal("\"\xff\""))
	}
	if rarely(t, 10) {
		delete(summary, "operation")
	}

	s := fields{
		"snapshot-id": idOf(n), "timestamp-ms": now - 100 + n, "schema-id": 0,
		"manifest-list": fmt.Sprintf("/t/snap-%d.avro", n), "summary": summary,
	}
	if n > 0 {
		s["parent-snapshot-id"] = idOf(rapid.IntRange(-1, n-1).Draw(t, "parent"))
	}
	if version >= 2 {
		s["sequence-number"] = n + 1
	}
	if version >= 3 {
		s["first-row-id"] = n
		s["added-rows"] = 1
	}
	if version == 1 && rarely(t, 4) {
		s["manifests"] = list{"/t/m.avro"}
		delete(s, oneOf(t, "manifest-list", "summary"))
	}
	if rarely(t, 6) {
		s[oneOf(t, "parent-snapshot-id", "schema-id", "summary", "key-id", "Added-Rows")] = nil
	}
	if rarely(t, 8) {
		s["unknown"] = list{literal("0.0"), fields{"snapshot-id": 1}, "]}"}
	}
	return s
}

// A printer writes JSON, with random white space, key order and escapes if it is odd.
type printer struct {
	strings.Builder
	t   *rapid.T
	odd bool
}

func drawText(t *rapid.T, v any) []byte {
	p := &printer{t: t, odd: rapid.Bool().Draw(t, "odd")}
	p.print(v)
	return []byte(p.String())
}

func (p *printer) space() {
	if p.odd {
		p.WriteString(oneOf(p.t, "", " ", "\r\n\t "))
	}
}

func (p *printer) print(v any) {
	p.space()
	switch v := v.(type) {
	case fields:
		p.printObject(v)
	case list:
		p.WriteByte('[')
		for i, item := range v {
			p.WriteString(","[:min(i, 1)])
			p.print(item)
		}
		p.space()
		p.WriteByte(']')
	case literal:
		p.WriteString(string(v))
	case string:
		p.printString(v)
	default:
		text, _ := json.Marshal(v)
		p.Write(text)
	}
	p.space()
}

func (p *printer) printObject(object fields) {
	keys := slices.Sorted(maps.Keys(object))
	if p.odd {
		keys = rapid.Permutation(keys).Draw(p.t, "keys")
	}
	p.WriteByte('{')
	for i, key := range keys {
		p.WriteString(","[:min(i, 1)])
		p.print(key)
		p.WriteByte(':')
		p.print(object[key])
	}
	p.space()
	p.WriteByte('}')
}

func (p *printer) printString(s string) {
	if !p.odd || !rarely(p.t, 6) {
		text, _ := json.Marshal(s)
		p.Write(text)
		return
	}
	p.WriteByte('"')
	for _, unit := range utf16.Encode([]rune(s)) {
		fmt.Fprintf(p, `\u%04X`, unit)
	}
	p.WriteByte('"')
}

// drawUpdates returns updates of m, most of them valid.
func drawUpdates(t *rapid.T, m table.Metadata) []table.Update {
	ids := []int64{}
	for _, s := range m.Snapshots() {
		ids = append(ids, s.SnapshotID)
	}
	anyID := func() int64 {
		if len(ids) == 0 || rarely(t, 20) {
			return 404
		}
		return oneOf(t, ids...)
	}
	setRef := func(id int64) table.Update {
		return table.NewSetSnapshotRefUpdate(oneOf(t, "main", "a.b", "c"), id, table.BranchRef, 0, 0, 0)
	}

	var updates []table.Update
	for n := range int64(rapid.IntRange(0, 4).Draw(t, "updates")) {
		switch oneOf(t, "commit", "stage", "remove", "move", "drop", "set", "schema", "upgrade") {
		case "commit":
			s := drawAdded(t, m, n, anyID)
			ids = append(ids, s.SnapshotID)
			updates = append(updates, table.NewAddSnapshotUpdate(s), setRef(s.SnapshotID))
		case "stage":
			updates = append(updates, table.NewAddSnapshotUpdate(drawAdded(t, m, n, anyID)))
		case "remove":
			updates = append(updates, table.NewRemoveSnapshotsUpdate([]int64{anyID(), anyID()}, false))
		case "move":
			updates = append(updates, setRef(anyID()))
		case "drop":
			updates = append(updates, table.NewRemoveSnapshotRefUpdate(oneOf(t, "main", "a.b")))
		case "set":
			updates = append(updates, table.NewSetPropertiesUpdate(iceberg.Properties{"k": "<\"v"}))
		case "schema":
			column := iceberg.NestedField{ID: m.LastColumnID() + 1, Name: "y", Type: iceberg.PrimitiveTypes.Int32}
			schema := iceberg.NewSchema(len(m.Schemas()), column)
			updates = append(updates, table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(-1))
		case "upgrade":
			updates = append(updates, table.NewUpgradeFormatVersionUpdate(min(m.Version()+1, 3)))
		}
	}
	return updates
}

// drawAdded returns a snapshot for the nth update of m. Some repeat an id, or are behind the table.
func drawAdded(t *rapid.T, m table.Metadata, n int64, anyID func() int64) *table.Snapshot {
	s := &table.Snapshot{
		SnapshotID:   rapid.Int64Min(0).Draw(t, "id"),
		TimestampMs:  now + n,
		ManifestList: "/t/new.avro",
		Summary:      &table.Summary{Operation: table.OpAppend, Properties: iceberg.Properties{"wap.id": "<w>"}},
	}
	if rapid.Bool().Draw(t, "parent") {
		s.ParentSnapshotID = new(anyID())
	}
	if m.Version() >= 2 {
		s.SequenceNumber = m.LastSequenceNumber() + n + 1
	}
	if m.Version() >= 3 {
		s.FirstRowID = new(m.NextRowID() + n)
		s.AddedRows = new(int64(1))
	}
	switch {
	case rarely(t, 8):
		s.SnapshotID = anyID()
	case rarely(t, 15):
		s.TimestampMs -= 100_000
	case rarely(t, 14):
		s.SequenceNumber = 0
	}
	return s
}
