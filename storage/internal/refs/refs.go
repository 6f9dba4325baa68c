// Package refs changes a table's refs: the tags and branches that give names to
// snapshots. It also cherry-picks, which applies one snapshot's changes to main.
package refs

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Changes maps the name of a ref to its new value, or to nil if it is to be dropped.
type Changes = map[string]*table.SnapshotRef

// Update sets and drops refs in one commit. It calls change on each version that it tries to commit onto.
func Update(ctx context.Context, t *loaded.Table, change func(table.Metadata) (Changes, error)) error {
	return t.Commit(ctx, func(_ context.Context, m table.Metadata) ([]table.Update, error) {
		changes, err := change(m)
		if err != nil {
			return nil, err
		}
		return updatesFor(t.Name(), m, changes)
	})
}

// updatesFor returns the updates for those of the changes that have an effect on m.
func updatesFor(tableName catalog.Name, m table.Metadata, changes Changes) ([]table.Update, error) {
	existing := maps.Collect(m.Refs())
	var updates []table.Update
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		ref := changes[name]
		old, exists := existing[name]

		if ref == nil {
			if name == table.MainBranch {
				return nil, fault.Errorf(fault.ErrRefused, "the branch main cannot be dropped")
			}
			if exists {
				updates = append(updates, table.NewRemoveSnapshotRefUpdate(name))
			}
			continue
		}

		if exists && old.Equals(*ref) {
			continue
		}
		if m.SnapshotByID(ref.SnapshotID) == nil {
			return nil, fault.Errorf(fault.ErrInvalid,
				"%s has no snapshot %d; see its snapshots table", tableName, ref.SnapshotID)
		}
		updates = append(updates, snapshot.SetRef(name, *ref))
	}
	return updates, nil
}

// CreateEmptyBranch creates a branch at a new snapshot that has no files and no
// parent. It takes only the retention settings from ref.
func CreateEmptyBranch(ctx context.Context, t *loaded.Table, name string, ref table.SnapshotRef) error {
	produce := func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		existing := maps.Collect(m.Refs())
		if _, exists := existing[name]; exists {
			return snapshot.Pending{}, fault.Errorf(fault.ErrConflict, "another writer created %q meanwhile", name)
		}

		empty, err := snapshot.NewView(fs, m)
		if err != nil {
			return snapshot.Pending{}, err
		}
		empty.Branch = name
		pending, err := empty.Write(ctx, fs, snapshot.Edit{Operation: table.OpAppend})
		if err != nil {
			return snapshot.Pending{}, err
		}

		ref.SnapshotID = pending.ID
		ref.SnapshotRefType = table.BranchRef
		pending.Updates = append(pending.Updates, snapshot.SetRef(name, ref))
		return pending, nil
	}
	_, err := t.CommitSnapshot(ctx, produce)
	return err
}
