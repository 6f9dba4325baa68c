package rest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// landed reports whether a change to base has reached the table, which is now at a
// later version. It fails if it cannot tell.
//
// The change's snapshot may have landed and expired again. If the table hints at
// that, the versions in between are searched for it.
func (ch *change) landed(ctx context.Context, base, now catalog.State) (bool, error) {
	switch {
	case now.Metadata.TableUUID() != base.Metadata.TableUUID():
		return false, errors.New("another table has taken its name")
	case ch.isIn(now.Metadata):
		return true, nil
	case ch.snapshot == nil || !ch.mayHaveExpired(now.Metadata):
		return false, nil
	}

	between, err := catalog.Between(ctx, base, now)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(between, func(s catalog.State) bool { return ch.isIn(s.Metadata) }), nil
}

// mayHaveExpired reports whether m shows that a snapshot, which may be the change's,
// has come and gone since the change was worked out.
func (ch *change) mayHaveExpired(m table.Metadata) bool {
	// Each snapshot takes the next sequence number. Ours may be the one that is used up and gone.
	if n := ch.snapshot.SequenceNumber; n > 0 {
		hasNumber := func(s table.Snapshot) bool { return s.SequenceNumber == n }
		return m.LastSequenceNumber() >= n && !slices.ContainsFunc(history.Stubs(m), hasNumber)
	}

	// Format version 1 has no sequence numbers. There the sign is a new snapshot whose parent is unknown.
	before := history.Stubs(ch.base)
	now := history.Stubs(m)
	known := map[int64]bool{}
	for _, s := range slices.Concat(before, now) {
		known[s.SnapshotID] = true
	}
	return slices.ContainsFunc(now, func(s table.Snapshot) bool {
		hasUnknownParent := s.ParentSnapshotID != nil && !known[*s.ParentSnapshotID]
		return hasUnknownParent && ch.base.SnapshotByID(s.SnapshotID) == nil
	})
}

// isIn reports whether a version of the table has the change. A change with a snapshot
// is proved by that snapshot, or by a child of it. For any other change it is enough
// that all its effects are there, whoever made them.
func (ch *change) isIn(m table.Metadata) bool {
	if m.TableUUID() != ch.base.TableUUID() {
		return false
	}
	if ch.snapshot != nil {
		id := ch.snapshot.SnapshotID
		return slices.ContainsFunc(history.Stubs(m), func(s table.Snapshot) bool {
			isChild := s.ParentSnapshotID != nil && *s.ParentSnapshotID == id
			return s.SnapshotID == id || isChild
		})
	}

	before := facts(ch.base)
	want := facts(ch.next)
	got := facts(m)
	// A fact that the change removes is only in before, and one that it adds is only in want.
	for _, side := range []map[fact]string{before, want} {
		for f := range side {
			changed := before[f] != want[f]
			if changed && got[f] != want[f] {
				return false
			}
		}
	}
	return true
}

// A fact is one thing about a table that an update can change, such as one property.
type fact struct {
	kind string
	key  any // which one of its kind; nil for the table's only or current one
}

// facts returns the value of each fact of a table, as a text. No text is empty, so
// none equals that of a fact which is absent.
func facts(m table.Metadata) map[fact]string {
	all := map[fact]string{}
	set := func(kind string, key, value any) {
		text, _ := json.Marshal(value) // It came from JSON, so this cannot fail.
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
	for _, s := range history.Stubs(m) {
		set("snapshot", s.SnapshotID, true)
	}
	for name, ref := range m.Refs() {
		set("ref", name, ref)
	}
	for key, value := range m.Properties() {
		set("property", key, value)
	}
	for f := range m.Statistics() {
		set("statistics", f.SnapshotID, f.StatisticsPath)
	}
	for f := range m.PartitionStatistics() {
		set("partition statistics", f.SnapshotID, f.StatisticsPath)
	}
	return all
}
