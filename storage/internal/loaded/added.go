package loaded

import (
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// AddedBy returns the table with only those data files that its last few snapshots have added, which
// have the given ids. All their deletes apply. Only Pieces heeds this, so the table is for scans alone.
func (t *Table) AddedBy(snapshotIDs []int64) *Table {
	with := t.clone()
	with.addedBy = map[int64]bool{}
	for _, id := range snapshotIDs {
		with.addedBy[id] = true
	}
	return with
}

// HasFile reports whether AddedBy has left a data file in the table.
func (t *Table) HasFile(f *snapshot.File) bool {
	return t.addedBy == nil || t.addedBy[f.Entry.SnapshotID]
}

// HasManifest reports whether AddedBy may have left one of a manifest's data files in the table.
func (t *Table) HasManifest(m manifest.Manifest) bool {
	// Early manifest lists do not say who wrote a manifest.
	unknown := m.SnapshotID == 0 || m.SnapshotID == manifest.Unset
	return t.addedBy == nil || unknown || t.addedBy[m.SnapshotID]
}
