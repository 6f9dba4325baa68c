package relocate

import (
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
)

// An increment tells what has come to a table after the version of an earlier copy.
type increment struct {
	start table.Metadata
	// snapshots has the ids of the later snapshots, even of those that have expired again.
	snapshots map[int64]bool
	// parents are those of the later snapshots.
	parents []int64
	// all says that old files cannot be told from new ones.
	all bool
}

// add notes the snapshots of a later version.
func (i *increment) add(m table.Metadata) {
	for _, s := range history.Stubs(m) {
		if _, seen := i.snapshots[s.SnapshotID]; seen {
			continue
		}
		isLater := i.start.SnapshotByID(s.SnapshotID) == nil
		i.snapshots[s.SnapshotID] = isLater
		if isLater && s.ParentSnapshotID != nil {
			i.parents = append(i.parents, *s.ParentSnapshotID)
		}
	}
}

// hasGap reports whether there was a later snapshot that no version shows, as
// after a transaction that has both added and expired it.
func (i *increment) hasGap() bool {
	return slices.ContainsFunc(i.parents, func(id int64) bool {
		return !i.snapshots[id] && i.start.SnapshotByID(id) == nil
	})
}

// isNew reports whether an earlier copy lacks what a snapshot added. Version 1 has no sequence
// numbers, and its manifest lists may have no snapshot ids. A file is then copied again.
func (i *increment) isNew(snapshotID, sequence int64) bool {
	return i == nil || i.all || i.snapshots[snapshotID] || snapshotID == 0 || sequence > i.start.LastSequenceNumber()
}
