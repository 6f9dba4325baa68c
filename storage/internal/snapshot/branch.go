package snapshot

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
)

// Head returns the snapshot at the head of a branch. Only main can have none, and Head then returns nil.
func Head(m table.Metadata, branch string) (*table.Snapshot, error) {
	if branch == table.MainBranch {
		return m.CurrentSnapshot(), nil
	}
	refs := maps.Collect(m.Refs())
	maps.DeleteFunc(refs, func(_ string, ref table.SnapshotRef) bool {
		return ref.SnapshotRefType != table.BranchRef
	})
	if ref, ok := refs[branch]; ok {
		return m.SnapshotByID(ref.SnapshotID), nil
	}

	refs[table.MainBranch] = table.SnapshotRef{} // An empty table has no ref for main.
	names := slices.Sorted(maps.Keys(refs))
	return nil, fault.Errorf(fault.ErrInvalid, "there is no branch %q%s; the branches are %s",
		branch, suggest.Nearest(branch, names), strings.Join(names, ", "))
}

// SetRef returns the update that sets a tag or branch.
func SetRef(name string, ref table.SnapshotRef) table.Update {
	return table.NewSetSnapshotRefUpdate(name, ref.SnapshotID, ref.SnapshotRefType,
		orZero(ref.MaxRefAgeMs), orZero(ref.MaxSnapshotAgeMs), orZero(ref.MinSnapshotsToKeep))
}

// MoveBranch returns the update that points a branch at a snapshot and keeps its retention settings.
func MoveBranch(m table.Metadata, branch string, id int64) table.Update {
	ref := maps.Collect(m.Refs())[branch]
	ref.SnapshotID = id
	ref.SnapshotRefType = table.BranchRef
	return SetRef(branch, ref)
}
