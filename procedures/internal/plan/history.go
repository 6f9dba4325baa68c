package plan

import (
	"iter"
	"time"

	"github.com/apache/iceberg-go/table"
)

// History is what an expiry chooses from.
type History struct {
	Snapshots []table.Snapshot
	// Refs are the table's branches and tags, by name. Each points to a snapshot.
	Refs       map[string]table.SnapshotRef
	Properties map[string]string
	// MainMoved is when the branch main last moved.
	MainMoved time.Time
	// ChangedSince is the time of the table's first change after that, or zero.
	ChangedSince time.Time
}

// byID indexes the snapshots.
func (h History) byID() map[int64]table.Snapshot {
	byID := make(map[int64]table.Snapshot, len(h.Snapshots))
	for _, s := range h.Snapshots {
		byID[s.SnapshotID] = s
	}
	return byID
}

// ancestors yields a snapshot and then its parents, as far as the table still has them.
func ancestors(byID map[int64]table.Snapshot, id int64) iter.Seq[table.Snapshot] {
	return func(yield func(table.Snapshot) bool) {
		next := id
		// The bound on the walk guards against a cycle in damaged metadata.
		for range len(byID) {
			s, ok := byID[next]
			if !ok {
				return
			}
			if !yield(s) || s.ParentSnapshotID == nil {
				return
			}
			next = *s.ParentSnapshotID
		}
	}
}
