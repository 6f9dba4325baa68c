package orphans

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// A TrashedFile is a file that orphan removal has moved to the table's trash.
type TrashedFile struct {
	Location string // where it was
	Size     int64
	Removed  time.Time
	// Taken says that another file is, or will be, at its location, so it stays in the trash.
	Taken bool
	// Err is why the file could not be restored, once that has been tried.
	Err error
}

// A Restore is a plan to bring files back from the trash.
type Restore struct {
	Files []TrashedFile

	table   *loaded.Table
	trash   *cleanup.Trash
	trashed []cleanup.Trashed // parallel to Files
}

// PlanRestore finds the files that were trashed at or after a time. Of several
// from one location, the newest comes back.
func PlanRestore(ctx context.Context, t *loaded.Table, since time.Time) (*Restore, error) {
	r := &Restore{table: t, trash: cleanup.NewTrash(t.State.Files, t.State.Metadata)}
	all, err := r.trash.List(ctx)
	if err != nil {
		return nil, err
	}
	claimed := map[string]bool{}
	for _, f := range all {
		// The trash knows its times to the second.
		if f.Removed.Before(since.Truncate(time.Second)) {
			continue
		}
		there, err := t.State.Files.Open(ctx, f.Origin)
		if err == nil {
			claimed[f.Origin] = true
			err = there.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		r.Files = append(r.Files, TrashedFile{Location: f.Origin, Size: f.Size, Removed: f.Removed, Taken: claimed[f.Origin]})
		r.trashed = append(r.trashed, f)
		claimed[f.Origin] = true
	}
	return r, nil
}

// Run moves the files back, with a fresh modification time so that the next
// orphan removal does not take them at once. It never replaces a file.
func (r *Restore) Run(ctx context.Context) error {
	defer r.trash.Tidy(r.trashed)
	for i := range r.Files {
		if f := &r.Files[i]; !f.Taken {
			if f.Err = r.table.State.Files.Move(ctx, r.trashed[i].Location, f.Location); errors.Is(f.Err, fs.ErrExist) {
				f.Taken = true
				f.Err = nil
			}
		}
	}
	return ctx.Err()
}
