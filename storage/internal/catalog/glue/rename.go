package glue

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
)

// renamedKey is the only parameter of an entry that Rename has retired. It holds the table's new name.
const renamedKey = "renamed_to"

// Rename implements catalog.Directory. Glue cannot rename, so it takes three steps:
// copy the entry to the new name, retire the old entry, and delete that. Retiring is a
// conditional update. Without it, a commit to the old name since the copy would be lost.
func (r *registry) Rename(ctx context.Context, moves [][2]catalog.Name) error {
	from, to, err := hivetable.OneMove(moves)
	if err != nil {
		return err
	}
	t, err := r.table(ctx, from)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // Half a rename is worse than a late one.

	err = r.create(ctx, to, asInput(t))
	if catalog.IsRejected(err) {
		return err
	}
	if err != nil {
		return unfinishedRename(from, to, err)
	}

	err = r.retire(ctx, from, t, renamedKey, to.String())
	if errors.Is(err, fault.ErrUnknownOutcome) {
		return unfinishedRename(from, to, err)
	}
	if err != nil {
		return r.undoRename(ctx, from, to, pointer(t), err)
	}

	if err := r.remove(ctx, from); err != nil {
		return fmt.Errorf("%s is now %s, but an empty entry is left under the old name; delete that in Glue: %w",
			from, to, err)
	}
	return nil
}

// undoRename drops the copy of an entry that could not be retired, unless the copy has moved
// on from location. It returns the error of the rename, for which cause is the reason.
func (r *registry) undoRename(ctx context.Context, from, to catalog.Name, location string, cause error) error {
	if errors.Is(cause, catalog.ErrStale) {
		cause = fault.Errorf(fault.ErrConflict, "%s changed meanwhile, so it was not renamed; try again", from)
	}
	if err := r.DropAt(ctx, catalog.State{Name: to, Location: location}); err != nil {
		return unfinishedRename(from, to, errors.Join(cause, err))
	}
	return cause
}

// unfinishedRename returns the error of a rename that may have left the table under both names.
func unfinishedRename(from, to catalog.Name, cause error) error {
	return fault.Errorf(fault.ErrUnknownOutcome,
		"the rename of %s to %s was not finished; if both are now tables, drop %[2]s without PURGE: %[3]s",
		from, to, cause.Error())
}
