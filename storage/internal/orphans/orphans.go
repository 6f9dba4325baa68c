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
	"sync"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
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
	Only           map[string]time.Time
	TrashDays      int64
	LeastTrashDays int64
	MayDelete      func(cleanup.Garbage) bool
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

func (o Options) mayRemove(g cleanup.Garbage) bool { return o.MayDelete == nil || o.MayDelete(g) }

// A Removal is a plan, and the means to bring it up to date and carry it out.
type Removal struct {
	Plan
	// Ignored are the paths of Options.Only that are not files in the location.
	Ignored []string
	// Listed counts the files that were considered.
	Listed int

	table   *loaded.Table
	opts    Options
	walker  *cleanup.Walker
	spared  map[string]bool // the listed files that Options.Only leaves out
	trash   *cleanup.Trash
	trashed []cleanup.Trashed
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
	r := &Removal{
		table:  t,
		opts:   opts,
		walker: cleanup.NewWalker(t.State.Files),
		trash:  cleanup.NewTrash(t.State.Files, m),
	}

	stop := r.readAhead(ctx)
	listed, err := list(ctx, t, roots, opts.Only)
	stop()
	if err != nil {
		return nil, err
	}
	r.spared = listed.spared
	r.Ignored = listed.ignored
	r.Listed = len(listed.files) - len(listed.spared)

	r.trashed, err = r.trash.List(ctx)
	if err != nil {
		return nil, err
	}
	r.Plan, err = r.replan(ctx, Plan{unreferenced: listed.files})
	if err != nil {
		return nil, err
	}

	if err := cleanup.CheckForeign(ctx, t.State, r.unreferenced); err != nil {
		return nil, err
	}
	// Another table that once wrote to a directory, or imported files from it, has no property that says so.
	outside := cleanup.OutsideLocation(m, r.Garbage)
	if err := t.Guard().CheckUnshared(ctx, outside, "so nothing was removed"); err != nil {
		return nil, err
	}
	return r, nil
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

// readAhead has the walker read the table's manifests in the background, until stop is
// called. Whatever it fails to read, replan reads again, and reports the error.
func (r *Removal) readAhead(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(progress.With(ctx, nil))
	m := r.table.Metadata()
	var reading sync.WaitGroup
	reading.Go(func() {
		_, _ = r.walker.Reach(ctx, m, m.Snapshots())
	})
	return func() {
		cancel()
		reading.Wait()
	}
}

// Run purges the trash and removes the garbage, parallel files at a time (0 for the
// default). It first spares any file that the table has come to need.
func (r *Removal) Run(ctx context.Context, parallel int) error {
	plan, err := r.replan(ctx, r.Plan)
	if err != nil {
		return err
	}
	r.Plan = plan

	remove := r.table.State.Files.RemoveMany
	cleanup.Dispose(ctx, r.Purge, parallel, remove)
	if len(r.Purge) > 0 {
		r.trash.Tidy(r.trashed)
	}

	if r.opts.TrashDays > 0 {
		remove = r.trash.Mover(r.opts.Now, r.opts.TrashDays)
	}
	cleanup.Dispose(ctx, r.Garbage, parallel, cleanup.Gapless(r.table.State, remove))
	return nil
}
