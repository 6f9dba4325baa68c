package procedures

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/storage"
)

// A RefChange is an ALTER TABLE statement that creates, replaces or drops a tag or branch.
type RefChange struct {
	Table storage.Name
	Name  string
	Tag   bool // or else a branch

	// Create and Replace together are CREATE OR REPLACE. Drop goes alone.
	Create, Replace, Drop bool
	// Optional is IF NOT EXISTS with Create, and IF EXISTS with Drop.
	Optional bool

	Snapshot *int64 // default: the current one
	// A retention setting of 0 is left as it is. The last two are for branches.
	MaxRefAgeMs, MaxSnapshotAgeMs int64
	MinSnapshotsToKeep            int
}

// errNoSnapshot says that a new branch needs a snapshot of its own.
var errNoSnapshot = errors.New("the table has no current snapshot")

// ChangeRef carries out a RefChange. Its result has only a message.
func ChangeRef(ctx context.Context, env Env, c RefChange) (r Result, _ error) {
	if err := c.check(); err != nil {
		return r, err
	}
	t, err := env.Catalog.Table(ctx, c.Table)
	if err != nil {
		return r, err
	}
	err = t.UpdateRefs(ctx, func(m table.Metadata) (changes map[string]*table.SnapshotRef, err error) {
		// Replacing a newer head would discard a commit that the caller never saw.
		if (c.Replace || c.Drop) && headOf(m, c.Name) != headOf(t.Metadata(), c.Name) {
			return nil, fault.Errorf(fault.ErrConflict, "another writer changed %s meanwhile, so it was left alone; run the statement again to change it all the same", c.label())
		}
		changes, r.Message, err = c.apply(m)
		return changes, err
	})
	if errors.Is(err, errNoSnapshot) {
		r.Message = fmt.Sprintf("Created %s at a new, empty snapshot", c.label())
		err = t.CreateEmptyBranch(ctx, c.Name, c.withRetention(table.SnapshotRef{}))
	}
	if err != nil {
		return Result{}, err
	}
	return r, nil
}

func (c RefChange) kind() table.RefType {
	if c.Tag {
		return table.TagRef
	}
	return table.BranchRef
}

func (c RefChange) label() string { return fmt.Sprintf("%s %q", c.kind(), c.Name) }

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

// apply returns what the statement changes in one version of the table, and says so.
func (c RefChange) apply(m table.Metadata) (changes map[string]*table.SnapshotRef, message string, err error) {
	ref, exists := maps.Collect(m.Refs())[c.Name]
	onlyCreate := c.Create && !c.Replace
	switch {
	case exists && onlyCreate && c.Optional:
		return nil, fmt.Sprintf("Nothing to do: %s %q exists", ref.SnapshotRefType, c.Name), nil
	case exists && onlyCreate:
		return nil, "", fault.Errorf(fault.ErrInvalid, "%s %q already exists; use CREATE OR REPLACE, or another name", ref.SnapshotRefType, c.Name)
	case exists && ref.SnapshotRefType != c.kind():
		return nil, "", fault.Errorf(fault.ErrInvalid, "%q is a %s, not a %s", c.Name, ref.SnapshotRefType, c.kind())
	case !exists && c.Drop && c.Optional:
		return nil, "Nothing to do: there is no " + c.label(), nil
	case !exists && !c.Create:
		_, err := refByName(m, c.Name)
		return nil, "", err
	case c.Drop:
		return map[string]*table.SnapshotRef{c.Name: nil}, fmt.Sprintf("Dropped %s, which was at snapshot %d", c.label(), ref.SnapshotID), nil
	}
	to, err := c.target(m, exists)
	if err != nil {
		return nil, "", err
	}
	message = fmt.Sprintf("Created %s at snapshot %d", c.label(), to.SnapshotID)
	if exists {
		message = fmt.Sprintf("Replaced %s, which was at snapshot %d and is at %d", c.label(), ref.SnapshotID, to.SnapshotID)
	}
	ref.SnapshotID = to.SnapshotID
	ref.SnapshotRefType = c.kind()
	return map[string]*table.SnapshotRef{c.Name: new(c.withRetention(ref))}, message, nil
}

func (c RefChange) target(m table.Metadata, exists bool) (*table.Snapshot, error) {
	switch {
	case c.Snapshot != nil:
		return snapshotByID(m, *c.Snapshot)
	case m.CurrentSnapshot() != nil:
		return m.CurrentSnapshot(), nil
	case c.Tag || exists:
		return nil, fault.Errorf(fault.ErrInvalid, "main has no snapshot for %s to point to; give one with AS OF VERSION", c.label())
	}
	return nil, errNoSnapshot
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

func snapshotByID(m table.Metadata, id int64) (*table.Snapshot, error) {
	if s := m.SnapshotByID(id); s != nil {
		return s, nil
	}
	return nil, fault.Errorf(fault.ErrInvalid, "there is no snapshot %d; see the table's snapshots", id)
}

func refByName(m table.Metadata, name string) (table.SnapshotRef, error) {
	refs := maps.Collect(m.Refs())
	if ref, ok := refs[name]; ok {
		return ref, nil
	}
	names := slices.Sorted(maps.Keys(refs))
	return table.SnapshotRef{}, fault.Errorf(fault.ErrInvalid, "there is no tag or branch %q%s; the table has: %s", name, suggest.Nearest(name, names), strings.Join(names, ", "))
}

func headOf(m table.Metadata, ref string) any {
	if s := m.SnapshotByName(ref); s != nil {
		return s.SnapshotID
	}
	return nil
}
