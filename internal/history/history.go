// Package history walks the ancestry of a table's snapshots.
//
// A snapshot is one version of a table's rows. Each names the snapshot that it was made
// from as its parent, and has a summary: keys and values that its writer left.
package history

import (
	"iter"
	"slices"

	"github.com/apache/iceberg-go/table"
)

// In write-audit-publish (WAP), a writer stages a snapshot on no branch, and publishes
// it later if it passes an audit. These summary keys hold the id that ties the two together.
const (
	WAPKey          = "wap.id"           // in the staged snapshot
	PublishedWAPKey = "published-wap-id" // in the snapshot that publishes it
)

// An Index is metadata that keeps its snapshots as text, as that of a loaded table does.
// Its Snapshots method decodes them all, which these methods spare a caller.
type Index interface {
	// Stubs implements the function Stubs.
	Stubs() []table.Snapshot
	// WithKey implements the function WithKey.
	WithKey(key string) []table.Snapshot
}

// Stubs returns all snapshots, but promises only their ids, parents, sequence numbers and times.
func Stubs(m table.Metadata) []table.Snapshot {
	if index, ok := m.(Index); ok {
		return index.Stubs()
	}
	return m.Snapshots()
}

// WithKey returns the snapshots whose summary has a value for a key.
func WithKey(m table.Metadata, key string) []table.Snapshot {
	if index, ok := m.(Index); ok {
		return index.WithKey(key)
	}
	return slices.DeleteFunc(m.Snapshots(), func(s table.Snapshot) bool { return Summary(&s, key) == "" })
}

// Ancestors yields a snapshot and then its parents, as far as they have not expired.
// It yields nothing for a nil snapshot.
func Ancestors(m table.Metadata, start *table.Snapshot) iter.Seq[*table.Snapshot] {
	return func(yield func(*table.Snapshot) bool) {
		// Damaged metadata could have a cycle.
		seen := map[int64]bool{}
		s := start
		for s != nil && !seen[s.SnapshotID] {
			seen[s.SnapshotID] = true
			if !yield(s) || s.ParentSnapshotID == nil {
				return
			}
			s = m.SnapshotByID(*s.ParentSnapshotID)
		}
	}
}

// IsAncestor reports whether id is that of the snapshot of, or of one of its ancestors.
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
