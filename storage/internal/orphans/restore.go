package orphans

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/spill"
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
	store fileio.FS
	trash *cleanup.Trash
	moves spill.List[move]
	// restored has the places in moves of the files that Run has brought back.
	restored roaring64.Bitmap
}

// A move brings one file back. The fields are exported for package spill.
type move struct {
	From  cleanup.Trashed
	Taken bool
}

func (m move) describe() TrashedFile {
	return TrashedFile{Location: m.From.Origin, Size: m.From.Size, Removed: m.From.Removed, Taken: m.Taken}
}

// PlanRestore finds the files that were trashed at or after a time. Of several
// from one location, the newest comes back.
func PlanRestore(ctx context.Context, t *loaded.Table, since time.Time) (*Restore, error) {
	r := &Restore{store: t.State.Files, trash: cleanup.NewTrash(t.State.Files, t.Metadata())}
	trashed, err := r.trash.List(ctx, new(fileio.Resolver))
	if err != nil {
		return nil, err
	}
	defer trashed.Close()

	since = since.Truncate(time.Second) // The trash knows its times only to the second.
	claimed := ""                       // the origin of the file before
	err = trashed.Each(ctx, func(f cleanup.Trashed) error {
		if f.Removed.Before(since) {
			return nil
		}
		occupied, err := cleanup.Exists(ctx, r.store, f.Origin)
		if err != nil {
			return err
		}
		taken := occupied || f.Origin == claimed
		claimed = f.Origin
		return r.moves.Add(move{From: f, Taken: taken})
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Len returns the number of files.
func (r *Restore) Len() int { return r.moves.Len() }

// Each calls visit for each file.
func (r *Restore) Each(ctx context.Context, visit func(TrashedFile) error) error {
	return r.moves.Each(ctx, func(m move) error { return visit(m.describe()) })
}

// Run moves the files back, and tells done what became of each. It never replaces a file.
func (r *Restore) Run(ctx context.Context, done func(TrashedFile)) error {
	defer r.trash.Tidy()
	var place uint64
	return r.moves.Each(ctx, func(m move) error {
		f := m.describe()
		if !f.Taken {
			f.Err = r.store.Move(ctx, m.From.Location, f.Location)
		}
		if errors.Is(f.Err, fs.ErrExist) {
			f.Taken = true
			f.Err = nil
		}
		if !f.Taken && f.Err == nil {
			r.restored.Add(place)
		}
		place++
		done(f)
		return ctx.Err()
	})
}

// EachRestored calls visit for each file that Run has brought back.
func (r *Restore) EachRestored(ctx context.Context, visit func(location string) error) error {
	return eachAt(ctx, r.moves.Each, &r.restored, func(m move) error { return visit(m.From.Origin) })
}
