// Package orphans removes the files in a table's directories that no version of the table
// refers to, and restores them from the trash.
//
// [Find] lists the directories first and loads the table afterwards, so that a file which
// is committed during the listing is seen to be needed. The result is a [Plan].
// [Removal.Run] loads the table once more, plans again among the same files if the table has
// changed, and only then removes anything. The files of a write that is still under way
// look like orphans, and only their age protects them.
package orphans

import (
	"cmp"
	"context"
	"path"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/warehouse"
)

// Options say where to look for orphans, and what counts as one. storage.OrphanOptions describes them.
type Options struct {
	Location       string
	WritePaths     bool
	OlderThan      time.Time
	Only           FileList
	TrashDays      int64
	LeastTrashDays int64
	MayDelete      func(cleanup.File) bool
	Now            time.Time
	Matching       cleanup.Matching
}

// roots returns the directories to list.
func (o Options) roots(m table.Metadata) []string {
	switch {
	case o.Location != "":
		return []string{o.Location}
	case o.WritePaths:
		return cleanup.Roots(m)
	default:
		return []string{m.Location()}
	}
}

func (o Options) mayRemove(f cleanup.File) bool { return o.MayDelete == nil || o.MayDelete(f) }

// A Removal is a plan, and the means to bring it up to date and carry it out.
type Removal struct {
	Plan
	// Ignored are the paths of Options.Only that are not files in the location.
	Ignored Sample
	// Listed counts the files that were considered.
	Listed int

	table *loaded.Table
	opts  Options
	trash *cleanup.Trash
	// paths resolves both the files that might go and those that are needed.
	paths fileio.Resolver
	// removed has the places in Garbage of the files that Run has removed.
	removed roaring64.Bitmap
}

// Find lists a location and plans to remove the files in it that the table does not need.
// It refuses a location that may hold the files of anyone else.
func Find(ctx context.Context, w *warehouse.Warehouse, t *loaded.Table, opts Options) (*Removal, error) {
	m := t.Metadata()
	roots := opts.roots(m)
	if err := checkRoots(ctx, w, t, roots); err != nil {
		return nil, err
	}

	opts.Now = cmp.Or(opts.Now, time.Now())
	r := &Removal{table: t, opts: opts, trash: cleanup.NewTrash(t.State.Files, m)}
	listed, references, err := r.listAndRead(ctx, roots)
	if err != nil {
		return nil, err
	}
	defer references.Close()
	defer listed.files.Close()
	r.Ignored = listed.ignored
	r.Listed = listed.considered

	trashed, err := r.trash.List(ctx, &r.paths)
	if err != nil {
		return nil, err
	}
	r.Plan, err = r.replan(ctx, Plan{unreferenced: listed.files, unwanted: trashed}, references)
	if err != nil {
		return nil, err
	}

	if err := cleanup.CheckForeign(ctx, t.State, r.unreferenced); err != nil {
		return nil, err
	}
	if err := r.checkUnshared(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// checkUnshared refuses garbage outside the table's location that another table uses. A table
// that once wrote to a directory, or imported files from it, has no property that says so.
func (r *Removal) checkUnshared(ctx context.Context) error {
	outside := cleanup.OutsideLocation(r.table.Metadata())
	doubtful, err := cleanup.FileSet(ctx, func(add func(cleanup.File) error) error {
		return r.Garbage.Each(ctx, func(f cleanup.File) error {
			if !outside(f.Location) {
				return nil
			}
			return add(f)
		})
	})
	if err != nil {
		return err
	}
	defer doubtful.Close()
	return r.table.Guard().CheckUnshared(ctx, doubtful, "so nothing was removed")
}

// checkRoots refuses a table whose files may not be deleted, and directories that are not its alone.
func checkRoots(ctx context.Context, w *warehouse.Warehouse, t *loaded.Table, roots []string) error {
	guard := t.Guard()
	if err := guard.CheckSettings(); err != nil {
		return err
	}
	for _, root := range roots {
		// What a relative path means depends on where each writer was started.
		relative := !path.IsAbs(fileio.Parse(root).Path)
		if relative && root != t.Metadata().Location() {
			return fault.Errorf(fault.ErrRefused, "%q is not an absolute location, so nothing was removed", root)
		}
		if err := w.CheckOwns(ctx, t.Name(), root, "removed"); err != nil {
			return err
		}
	}
	return guard.Check(ctx, roots...)
}

// listAndRead lists the roots, and meanwhile reads the references of the table as it was loaded.
func (r *Removal) listAndRead(ctx context.Context, roots []string) (listing, *cleanup.References, error) {
	nothing := cleanup.NewReach(r.table.State.Files)
	references := cleanup.NewReferences(&r.paths, nothing)
	readCtx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	var reading errgroup.Group
	reading.Go(func() (err error) {
		defer fault.Recover(&err)
		return references.Add(readCtx, r.table.State)
	})

	listed, err := list(ctx, r.table, &r.paths, roots, r.opts.Only)
	if err != nil {
		stopReading()
	}
	// An expiry may have deleted a manifest meanwhile. If the newest version needs
	// what could not be read, replan fails to read it too, and reports the error.
	if readErr := reading.Wait(); readErr != nil || err != nil {
		references.Close()
		references = cleanup.NewReferences(&r.paths, nothing)
	}
	return listed, references, err
}

// An Outcome is what became of the garbage of a plan, and of the files that had had their time in the trash.
type Outcome struct {
	Removed, Purged cleanup.Disposal
}

// Run purges the trash and removes the garbage, parallel files at a time (0 for the default).
// It first spares any file that the table has come to need.
func (r *Removal) Run(ctx context.Context, parallel int) (Outcome, error) {
	references := cleanup.NewReferences(&r.paths, r.seen)
	defer references.Close()
	plan, err := r.replan(ctx, r.Plan, references)
	if err != nil {
		return Outcome{}, err
	}
	r.Plan = plan

	var outcome Outcome
	remove := r.table.State.Files.RemoveMany
	outcome.Purged = cleanup.Dispose(ctx, r.Purge, parallel, remove)
	if r.Purge.Len() > 0 {
		r.trash.Tidy()
	}

	if r.opts.TrashDays > 0 {
		remove = r.trash.Mover(r.opts.Now, r.opts.TrashDays)
	}
	remove = cleanup.Gapless(r.table.State, remove)
	outcome.Removed = cleanup.Dispose(ctx, r.Garbage, parallel, r.recording(remove))
	return outcome, nil
}

// recording returns a Remover for all of Garbage, in order, that records which files remove has removed.
func (r *Removal) recording(remove cleanup.Remover) cleanup.Remover {
	var place uint64
	return func(ctx context.Context, locations []string, parallel int, done func()) map[string]error {
		failed := remove(ctx, locations, parallel, done)
		for _, location := range locations {
			if failed[location] == nil {
				r.removed.Add(place)
			}
			place++
		}
		return failed
	}
}

// EachRemoved calls visit for each orphan that Run has removed.
func (r *Removal) EachRemoved(ctx context.Context, visit func(location string) error) error {
	return eachAt(ctx, r.Garbage.Each, &r.removed, func(f cleanup.File) error { return visit(f.Location) })
}

// eachAt calls visit for those items of a list that are at the given places. A run records
// places, and makes no second list, so that a full disk cannot cost it the record of what it did.
func eachAt[T any](
	ctx context.Context, each func(context.Context, func(T) error) error, places *roaring64.Bitmap, visit func(T) error,
) error {
	var place uint64
	return each(ctx, func(item T) error {
		wanted := places.Contains(place)
		place++
		if !wanted {
			return nil
		}
		return visit(item)
	})
}
