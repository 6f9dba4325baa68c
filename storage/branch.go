package storage

import (
	"context"
	"maps"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// CreateEmptyBranch creates a branch at a new snapshot that has no files and no
// parent. Of ref it takes the retention settings.
func (t *Table) CreateEmptyBranch(ctx context.Context, name string, ref table.SnapshotRef) error {
	_, err := t.catalog.committer.Snapshot(ctx, t.state, nil, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		if _, exists := maps.Collect(m.Refs())[name]; exists {
			return snapshot.Pending{}, fault.Errorf(ErrConflict, "another writer created %q meanwhile", name)
		}
		empty, err := snapshot.NewView(fs, m)
		if err != nil {
			return snapshot.Pending{}, err
		}
		empty.Branch = name
		pending, err := empty.Write(ctx, fs, snapshot.Edit{Operation: table.OpAppend})
		ref.SnapshotID = pending.ID
		ref.SnapshotRefType = table.BranchRef
		pending.Updates = append(pending.Updates, snapshot.SetRef(name, ref))
		return pending, err
	})
	return err
}
