// Package history walks the ancestry of a table's snapshots.
package history

import (
	"iter"

	"github.com/apache/iceberg-go/table"
)

// The summary keys of write-audit-publish: that of a staged snapshot, and that of the commit that publishes it.
const (
	WAPKey          = "wap.id"
	PublishedWAPKey = "published-wap-id"
)

// Ancestors yields a snapshot and then its parents, as far as they are retained.
func Ancestors(m table.Metadata, s *table.Snapshot) iter.Seq[*table.Snapshot] {
	return func(yield func(*table.Snapshot) bool) {
		// Damaged metadata could have a cycle.
		seen := map[int64]bool{}
		for s := s; s != nil && !seen[s.SnapshotID]; s = m.SnapshotByID(*s.ParentSnapshotID) {
			seen[s.SnapshotID] = true
			if !yield(s) || s.ParentSnapshotID == nil {
				return
			}
		}
	}
}

// IsAncestor reports whether id is a snapshot or one of its ancestors.
func IsAncestor(m table.Metadata, id int64, of *table.Snapshot) bool {
	for s := range Ancestors(m, of) {
		if s.SnapshotID == id {
			return true
		}
	}
	return false
}

// Summary returns one value of a snapshot's summary, or "".
func Summary(s *table.Snapshot, key string) string {
	if s.Summary == nil {
		return ""
	}
	return s.Summary.Properties[key]
}
