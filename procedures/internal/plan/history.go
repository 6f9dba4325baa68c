package plan

import (
	"iter"
	"time"

	"github.com/apache/iceberg-go/table"
)

// History is what an expiry chooses from.
type History struct {
	Snapshots  []table.Snapshot
	Refs       map[string]table.SnapshotRef
	Properties map[string]string
	// MainMoved is when main last moved. ChangedSince is the table's first change after that, or zero.
	MainMoved, ChangedSince time.Time
}

// byID indexes the snapshots.
func (h History) byID() map[int64]table.Snapshot {
	byID := make(map[int64]table.Snapshot, len(h.Snapshots))
	for _, s := range h.Snapshots {
		byID[s.SnapshotID] = s
	}
	return byID
}

// ancestors yields a snapshot and then its parents, as far as they are retained.
func ancestors(byID map[int64]table.Snapshot, id int64) iter.Seq[table.Snapshot] {
	return func(yield func(table.Snapshot) bool) {
		s, ok := byID[id]
		// The bound on the walk guards against a cycle in damaged metadata.
		for n := 0; ok && n < len(byID) && yield(s) && s.ParentSnapshotID != nil; n++ {
			s, ok = byID[*s.ParentSnapshotID]
		}
	}
}
