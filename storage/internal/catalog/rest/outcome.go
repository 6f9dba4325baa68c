package rest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/catalog"
)

// landed reports whether a change to base is in a later version, or was before it expired.
// It fails if it cannot tell.
func (ch *change) landed(ctx context.Context, base, now catalog.State) (bool, error) {
	switch {
	case now.Metadata.TableUUID() != base.Metadata.TableUUID():
		return false, errors.New("another table has taken its name")
	case ch.shows(now.Metadata):
		return true, nil
	case ch.snapshot == nil || !ch.hasGap(now.Metadata):
		return false, nil
	}
	between, err := catalog.Between(ctx, base, now)
	return slices.ContainsFunc(between, func(s catalog.State) bool { return ch.shows(s.Metadata) }), err
}

// hasGap reports whether some snapshot has come and gone since the base, and may be the change's.
func (ch *change) hasGap(m table.Metadata) bool {
	if n := ch.snapshot.SequenceNumber; n > 0 {
		return m.LastSequenceNumber() >= n && !slices.ContainsFunc(m.Snapshots(), func(s table.Snapshot) bool { return s.SequenceNumber == n })
	}
	// Format version 1 has no sequence numbers, so it takes a child to tell.
	known := map[int64]bool{}
	for _, s := range slices.Concat(ch.base.Snapshots(), m.Snapshots()) {
		known[s.SnapshotID] = true
	}
	return slices.ContainsFunc(m.Snapshots(), func(s table.Snapshot) bool {
		return s.ParentSnapshotID != nil && !known[*s.ParentSnapshotID] && ch.base.SnapshotByID(s.SnapshotID) == nil
	})
}

// shows reports whether a version of the table has the change. A new snapshot proves
// that. Of any other change it is enough that all its effects are there.
func (ch *change) shows(m table.Metadata) bool {
	if m.TableUUID() != ch.base.TableUUID() {
		return false
	}
	if ch.snapshot != nil {
		id := ch.snapshot.SnapshotID
		return slices.ContainsFunc(m.Snapshots(), func(s table.Snapshot) bool {
			return s.SnapshotID == id || s.ParentSnapshotID != nil && *s.ParentSnapshotID == id
		})
	}
	before := facts(ch.base)
	want := facts(ch.next)
	got := facts(m)
	for _, side := range []map[fact]string{before, want} {
		for f := range side {
			if before[f] != want[f] && got[f] != want[f] {
				return false
			}
		}
	}
	return true
}

// A fact is one thing that an update can change.
type fact struct {
	kind string
	key  any
}

// facts returns a text, never empty, for each fact of a table.
func facts(m table.Metadata) map[fact]string {
	all := map[fact]string{}
	set := func(kind string, key, value any) {
		text, _ := json.Marshal(value) // It has been JSON before.
		all[fact{kind, key}] = "=" + string(text)
	}
	set("format", nil, m.Version())
	set("location", nil, m.Location())
	set("schema", nil, m.CurrentSchema())
	set("spec", nil, new(m.PartitionSpec()))
	set("order", nil, new(m.SortOrder()))
	for _, schema := range m.Schemas() {
		set("schema", schema.ID, true)
	}
	for _, spec := range m.PartitionSpecs() {
		set("spec", spec.ID(), true)
	}
	for _, s := range m.Snapshots() {
		set("snapshot", s.SnapshotID, true)
	}
	for name, ref := range m.Refs() {
		set("ref", name, ref)
	}
	for key, value := range m.Properties() {
		set("property", key, value)
	}
	return all
}
