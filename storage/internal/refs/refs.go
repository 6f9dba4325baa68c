package refs

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Update sets tags and branches in one commit, and drops those that change
// maps to nil. It calls change again whenever the table has changed, so change
// can make sure of whatever it relies on.
func Update(ctx context.Context, t *loaded.Table, change func(table.Metadata) (map[string]*table.SnapshotRef, error)) error {
	return t.Committer.Do(ctx, t.State, func(_ context.Context, m table.Metadata) (updates []table.Update, _ error) {
		changes, err := change(m)
		if err != nil {
			return nil, err
		}
		refs := maps.Collect(m.Refs())
		for _, name := range slices.Sorted(maps.Keys(changes)) {
			switch old, exists := refs[name]; {
			case changes[name] == nil && name == table.MainBranch:
				return nil, fault.Errorf(fault.ErrRefused, "the branch main cannot be dropped")
			case changes[name] == nil && exists:
				updates = append(updates, table.NewRemoveSnapshotRefUpdate(name))
			case changes[name] == nil, exists && old.Equals(*changes[name]):
			case m.SnapshotByID(changes[name].SnapshotID) == nil:
				return nil, fault.Errorf(fault.ErrInvalid, "%s has no snapshot %d; see its snapshots table", t.Name(), changes[name].SnapshotID)
			default:
				updates = append(updates, snapshot.SetRef(name, *changes[name]))
			}
		}
		return updates, nil
	})
}

// CreateEmptyBranch creates a branch at a new snapshot that has no files and no
// parent. Of ref it takes the retention settings.
func CreateEmptyBranch(ctx context.Context, t *loaded.Table, name string, ref table.SnapshotRef) error {
	_, err := t.Committer.Snapshot(ctx, t.State, nil, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		if _, exists := maps.Collect(m.Refs())[name]; exists {
			return snapshot.Pending{}, fault.Errorf(fault.ErrConflict, "another writer created %q meanwhile", name)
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
