package procedures

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage"
)

// A RefChange is an ALTER TABLE statement that creates, replaces or drops a ref, which is a tag or a branch.
type RefChange struct {
	Table storage.Name
	Name  string
	Tag   bool // or else a branch

	// Create and Replace together are CREATE OR REPLACE. Drop goes alone.
	Create  bool
	Replace bool
	Drop    bool
	// Optional is IF NOT EXISTS with Create, and IF EXISTS with Drop.
	Optional bool

	// Snapshot is what the ref is to point to. The default is the current one.
	Snapshot *int64
	// A retention setting of 0 is left as it is. The last two are for branches.
	MaxRefAgeMs        int64
	MaxSnapshotAgeMs   int64
	MinSnapshotsToKeep int
}

// errNoSnapshot says that a new branch needs a snapshot of its own.
var errNoSnapshot = errors.New("the table has no current snapshot")

// ChangeRef carries out a RefChange. Its result has only a message.
func ChangeRef(ctx context.Context, env Env, c RefChange) (Result, error) {
	if err := c.check(); err != nil {
		return Result{}, err
	}
	t, err := env.Catalog.Table(ctx, c.Table)
	if err != nil {
		return Result{}, err
	}

	seen := headOf(t.Metadata(), c.Name)
	var message string
	err = t.UpdateRefs(ctx, func(m table.Metadata) (changes refChanges, err error) {
		// Replacing a newer head would discard a commit that the caller never saw.
		if (c.Replace || c.Drop) && headOf(m, c.Name) != seen {
			return nil, fault.Errorf(fault.ErrConflict,
				"another writer changed %s meanwhile, so it was left alone; "+
					"run the statement again to change it all the same",
				c.label())
		}
		changes, message, err = c.apply(m)
		return changes, err
	})
	if errors.Is(err, errNoSnapshot) {
		message = fmt.Sprintf("Created %s at a new, empty snapshot", c.label())
		err = t.CreateEmptyBranch(ctx, c.Name, c.withRetention(table.SnapshotRef{}))
	}
	if err != nil {
		return Result{}, err
	}
	return Result{Message: message}, nil
}

func (c RefChange) kind() table.RefType {
	if c.Tag {
		return table.TagRef
	}
	return table.BranchRef
}

func (c RefChange) label() string { return fmt.Sprintf("%s %q", c.kind(), c.Name) }

// check refuses a change that would be wrong on any table.
func (c RefChange) check() error {
	switch {
	case c.Name == "":
		return fault.Errorf(fault.ErrInvalid, "the name of the %s is empty", c.kind())
	case c.Drop == (c.Create || c.Replace):
		return fault.Errorf(fault.ErrInvalid, "%s must be either dropped, or created or replaced", c.label())
	case min(c.MaxRefAgeMs, c.MaxSnapshotAgeMs, int64(c.MinSnapshotsToKeep)) < 0:
		return fault.Errorf(fault.ErrInvalid, "the retention of %s must be above 0", c.label())
	case c.Tag && (c.MaxSnapshotAgeMs != 0 || c.MinSnapshotsToKeep != 0):
		return fault.Errorf(fault.ErrInvalid, "a tag keeps one snapshot, so it takes no SNAPSHOT RETENTION; use RETAIN")
	case c.Name == table.MainBranch && c.Tag:
		return fault.Errorf(fault.ErrInvalid, "main is the table's own branch, and cannot be a tag")
	case c.Name == table.MainBranch && c.Drop:
		return fault.Errorf(fault.ErrRefused, "the branch main cannot be dropped")
	}
	return nil
}

// apply returns what the statement changes in one version of the table, and a message that says so.
func (c RefChange) apply(m table.Metadata) (changes refChanges, message string, err error) {
	ref, exists := findRef(m, c.Name)
	if exists {
		return c.applyToExisting(m, ref)
	}
	switch {
	case c.Drop && c.Optional:
		return nil, "Nothing to do: there is no " + c.label(), nil
	case !c.Create:
		_, err := refByName(m, c.Name)
		return nil, "", err
	case !c.Tag && c.Snapshot == nil && m.CurrentSnapshot() == nil:
		return nil, "", errNoSnapshot
	}

	ref, err = c.pointed(m, ref)
	if err != nil {
		return nil, "", err
	}
	return refChanges{c.Name: &ref}, fmt.Sprintf("Created %s at snapshot %d", c.label(), ref.SnapshotID), nil
}

// applyToExisting is apply for a table that has a ref of the name.
func (c RefChange) applyToExisting(m table.Metadata, old table.SnapshotRef) (refChanges, string, error) {
	onlyCreate := c.Create && !c.Replace
	switch {
	case onlyCreate && c.Optional:
		return nil, fmt.Sprintf("Nothing to do: %s %q exists", old.SnapshotRefType, c.Name), nil
	case onlyCreate:
		return nil, "", fault.Errorf(fault.ErrInvalid,
			"%s %q already exists; use CREATE OR REPLACE, or another name", old.SnapshotRefType, c.Name)
	case old.SnapshotRefType != c.kind():
		return nil, "", fault.Errorf(fault.ErrInvalid, "%q is a %s, not a %s", c.Name, old.SnapshotRefType, c.kind())
	case c.Drop:
		message := fmt.Sprintf("Dropped %s, which was at snapshot %d", c.label(), old.SnapshotID)
		return refChanges{c.Name: nil}, message, nil
	}

	ref, err := c.pointed(m, old)
	if err != nil {
		return nil, "", err
	}
	message := fmt.Sprintf("Replaced %s, which was at snapshot %d and is at %d",
		c.label(), old.SnapshotID, ref.SnapshotID)
	return refChanges{c.Name: &ref}, message, nil
}

// pointed returns ref with the statement's snapshot, kind and retention.
func (c RefChange) pointed(m table.Metadata, ref table.SnapshotRef) (table.SnapshotRef, error) {
	to, err := c.target(m)
	if err != nil {
		return table.SnapshotRef{}, err
	}
	ref.SnapshotID = to.SnapshotID
	ref.SnapshotRefType = c.kind()
	return c.withRetention(ref), nil
}

// target returns the snapshot that the ref is to point to.
func (c RefChange) target(m table.Metadata) (*table.Snapshot, error) {
	if c.Snapshot != nil {
		return snapshotByID(m, *c.Snapshot)
	}
	if m.CurrentSnapshot() == nil {
		return nil, fault.Errorf(fault.ErrInvalid,
			"main has no snapshot for %s to point to; give one with AS OF VERSION", c.label())
	}
	return m.CurrentSnapshot(), nil
}

func (c RefChange) withRetention(ref table.SnapshotRef) table.SnapshotRef {
	if c.MaxRefAgeMs > 0 {
		ref.MaxRefAgeMs = &c.MaxRefAgeMs
	}
	if c.MaxSnapshotAgeMs > 0 {
		ref.MaxSnapshotAgeMs = &c.MaxSnapshotAgeMs
	}
	if c.MinSnapshotsToKeep > 0 {
		ref.MinSnapshotsToKeep = &c.MinSnapshotsToKeep
	}
	return ref
}
