package orphans

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// A TrashedFile is a file in the table's trash. It has the fields of storage.TrashedFile, which describes them.
type TrashedFile struct {
	Location string
	Size     int64
	Removed  time.Time
	Taken    bool
	Err      error
}

// A Restore is a plan to bring files back from the trash.
type Restore struct {
	Files []TrashedFile

	store   fileio.FS
	trash   *cleanup.Trash
	trashed []cleanup.Trashed // one for each of Files
}

// PlanRestore finds the files that were trashed at or after a time. Of several
// from one location, the newest comes back.
func PlanRestore(ctx context.Context, t *loaded.Table, since time.Time) (*Restore, error) {
	r := &Restore{store: t.State.Files, trash: cleanup.NewTrash(t.State.Files, t.Metadata())}
	newestFirst, err := r.trash.List(ctx)
	if err != nil {
		return nil, err
	}

	since = since.Truncate(time.Second) // The trash knows its times only to the second.
	claimed := map[string]bool{}
	for _, f := range newestFirst {
		if f.Removed.Before(since) {
			continue
		}
		occupied, err := cleanup.Exists(ctx, r.store, f.Origin)
		if err != nil {
			return nil, err
		}
		r.Files = append(r.Files, TrashedFile{
			Location: f.Origin,
			Size:     f.Size,
			Removed:  f.Removed,
			Taken:    occupied || claimed[f.Origin],
		})
		r.trashed = append(r.trashed, f)
		claimed[f.Origin] = true
	}
	return r, nil
}

// Run moves the files back, and records each outcome in Files. It never replaces a file.
func (r *Restore) Run(ctx context.Context) error {
	defer r.trash.Tidy(r.trashed)
	for i := range r.Files {
		f := &r.Files[i]
		if f.Taken {
			continue
		}
		f.Err = r.store.Move(ctx, r.trashed[i].Location, f.Location)
		if errors.Is(f.Err, fs.ErrExist) {
			f.Taken = true
			f.Err = nil
		}
	}
	return ctx.Err()
}
