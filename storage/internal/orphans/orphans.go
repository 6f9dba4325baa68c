package orphans

import (
	"cmp"
	"context"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/warehouse"
)

// Options say where to look for orphans, and what counts as one.
type Options struct {
	Location string // default: the table's
	// WritePaths, without a Location, adds the table's write.data.path and write.metadata.path.
	WritePaths bool
	// OlderThan spares files modified at or after it. It must leave time for the
	// longest write, whose files no snapshot has yet.
	OlderThan time.Time
	// Only, if not nil, has the only files that may be removed, hidden ones too,
	// each with the time to take for its last modification.
	Only map[string]time.Time
	// TrashDays, if above 0, moves orphans to the table's trash for that long.
	// With 0 they are deleted.
	TrashDays int64
	// LeastTrashDays keeps what is in the trash beyond the days that it was put there for.
	LeastTrashDays int64
	// MayRemove, if not nil, spares the orphans and the files in the trash that it rejects.
	MayRemove func(cleanup.Garbage) bool
	// Now is when files enter the trash, and what their age is measured from.
	Now      time.Time
	Matching cleanup.Matching
}

// Removal is a plan to delete files that no version of a table refers to.
type Removal struct {
	Garbage []cleanup.Garbage
	// Recent are unreferenced too, but not older than the limit.
	Recent []cleanup.Garbage
	// Purge are the files that have had their time in the trash.
	Purge []cleanup.Garbage
	// Wanted are the original locations of trashed files that the table refers to.
	// They are never purged.
	Wanted []string
	// Ignored are the paths of Only that are not files in the location.
	Ignored []string
	Listed  int

	table   *loaded.Table
	opts    Options
	walker  *cleanup.Walker
	trash   *cleanup.Trash
	trashed []cleanup.Trashed
	files   []fileio.Info   // those not yet known to be needed
	spared  map[string]bool // those that opts.Only leaves out
	checked string          // the metadata file that they were checked against
}

// PlanOrphans lists a location and finds the files in it that are not needed. It
// refuses a location that another table uses.
func Find(ctx context.Context, w *warehouse.Warehouse, t *loaded.Table, opts Options) (_ *Removal, err error) {
	m := t.State.Metadata
	guard := t.Guard().At(m)
	if err := guard.CheckSettings(); err != nil {
		return nil, err
	}
	roots := []string{cmp.Or(opts.Location, m.Location())}
	if opts.WritePaths && opts.Location == "" {
		roots = cleanup.Roots(m)
	}
	opts.Now = cmp.Or(opts.Now, time.Now())
	o := &Removal{table: t, opts: opts, walker: cleanup.NewWalker(t.State.Files), trash: cleanup.NewTrash(t.State.Files, m)}
	for _, root := range roots {
		if err := checkOwns(ctx, w, t, root); err != nil {
			return nil, err
		}
	}
	if err := guard.Check(ctx, roots...); err != nil {
		return nil, err
	}
	stop := o.readAhead(ctx)
	err = o.list(ctx, roots)
	stop()
	if err != nil {
		return nil, err
	}
	if o.trashed, err = o.trash.List(ctx); err != nil {
		return nil, err
	}
	if err := o.check(ctx); err != nil {
		return nil, err
	}
	if err := cleanup.CheckForeign(ctx, t.State, o.files); err != nil {
		return nil, err
	}
	// A table that once wrote to a directory, or imported files from it, has no property that says so.
	return o, guard.CheckUnshared(ctx, cleanup.OutsideLocation(m, o.Garbage), "so nothing was removed")
}

// checkOwns refuses a directory that may hold files of anyone else's.
func checkOwns(ctx context.Context, w *warehouse.Warehouse, t *loaded.Table, dir string) error {
	// A relative one would depend on where each writer was started.
	if u := fileio.Parse(dir); !path.IsAbs(u.Path) && dir != t.State.Metadata.Location() {
		return fault.Errorf(fault.ErrRefused, "%q is not an absolute location, so nothing was removed", dir)
	}
	return w.CheckOwns(ctx, t.Name(), dir, "removed")
}

// readAhead has the walker read the table's manifests until stop is called. What it
// fails to read, check reads again, and reports.
func (o *Removal) readAhead(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(progress.With(ctx, nil))
	var reading sync.WaitGroup
	m := o.table.State.Metadata
	reading.Go(func() { _, _ = o.walker.Reach(ctx, m, m.Snapshots()) })
	return func() {
		cancel()
		reading.Wait()
	}
}

// list lists the location even with opts.Only. What the listing lacks may lie
// outside or behind a link, and what Only lacks may be another table's metadata.
func (o *Removal) list(ctx context.Context, roots []string) error {
	hidden := cleanup.Hidden(o.table.State.Metadata)
	skip := func(name string) bool { return hidden(name) && !cleanup.IsFormatDir(name) }
	if o.opts.Only != nil {
		skip = cleanup.IsTrash
	}
	for _, root := range roots {
		files, err := o.table.State.Files.List(ctx, root, skip)
		if err != nil {
			return err
		}
		o.files = append(o.files, files...)
	}
	if err := cleanup.CheckListedFormats(o.files); err != nil {
		return err
	}
	if o.opts.Only != nil {
		o.restrict()
	}
	o.Listed = len(o.files) - len(o.spared)
	return nil
}

// restrict gives the files their times from opts.Only, and spares the others.
func (o *Removal) restrict() {
	var paths fileio.Resolver
	listed := make(map[fileio.URI]*fileio.Info, len(o.files))
	o.spared = make(map[string]bool, len(o.files))
	for i, f := range o.files {
		listed[paths.Exact(f.Location)] = &o.files[i]
		o.spared[f.Location] = true
	}
	for location, modified := range o.opts.Only {
		switch f := listed[paths.Exact(location)]; {
		case f == nil || !path.IsAbs(fileio.Parse(location).Path):
			o.Ignored = append(o.Ignored, location)
		case o.spared[f.Location] || modified.After(f.Modified):
			f.Modified = modified
			delete(o.spared, f.Location)
		}
	}
	slices.Sort(o.Ignored)
}

// check narrows the files to those that the table does not need now.
func (o *Removal) check(ctx context.Context) error {
	t := o.table
	state, err := t.Catalog().Load(ctx, t.Name())
	if err != nil || state.Version() == o.checked {
		return err
	}
	if state.Metadata.TableUUID() != t.State.Metadata.TableUUID() {
		return fault.Errorf(fault.ErrConflict, "%s was dropped and created again meanwhile", t.Name())
	}
	if err := t.Guard().At(state.Metadata).CheckSettings(); err != nil {
		return err
	}
	match := o.opts.Matching
	if o.files, err = o.walker.Unreferenced(ctx, state, o.files, match); err != nil {
		return err
	}
	o.checked = state.Version()
	o.Garbage = nil
	o.Recent = nil
	slices.SortFunc(o.files, func(a, b fileio.Info) int { return cmp.Compare(a.Location, b.Location) })
	foreign := naming.Foreign(t.State.Metadata)
	for _, f := range o.files {
		g := cleanup.Garbage{Kind: cleanup.Orphan, Location: f.Location, Size: f.Size}
		switch {
		case o.spared[f.Location], o.opts.Only == nil && foreign(f.Location):
		case !o.mayRemove(g):
		case f.Modified.Before(o.opts.OlderThan):
			o.Garbage = append(o.Garbage, g)
		default:
			o.Recent = append(o.Recent, g)
		}
	}
	return o.checkTrash(ctx, state)
}

func (o *Removal) checkTrash(ctx context.Context, state catalog.State) error {
	o.Purge = nil
	o.Wanted = nil
	if len(o.trashed) == 0 {
		return nil
	}
	origins := make([]fileio.Info, len(o.trashed))
	for i, f := range o.trashed {
		origins[i].Location = f.Origin
	}
	origins, err := o.walker.Unreferenced(ctx, state, origins, cleanup.Matching{Mismatch: cleanup.Keep})
	if err != nil {
		return err
	}
	unwanted := map[string]bool{}
	for _, f := range origins {
		unwanted[f.Location] = true
	}
	const day = 24 * time.Hour
	for _, f := range o.trashed {
		g := cleanup.Garbage{Kind: cleanup.InTrash, Location: f.Location, Size: f.Size}
		daysThere := int64(o.opts.Now.Sub(f.Removed) / day)
		if !unwanted[f.Origin] {
			o.Wanted = append(o.Wanted, f.Origin)
		} else if daysThere >= max(f.Days, o.opts.LeastTrashDays) && o.mayRemove(g) {
			o.Purge = append(o.Purge, g)
		}
	}
	return nil
}

func (o *Removal) mayRemove(g cleanup.Garbage) bool {
	return o.opts.MayRemove == nil || o.opts.MayRemove(g)
}

// Run removes the garbage and purges the trash, parallel files at a time (0 for the default). It
// first spares any file that the table has come to need.
func (o *Removal) Run(ctx context.Context, parallel int) error {
	if err := o.check(ctx); err != nil {
		return err
	}
	remove := o.table.State.Files.RemoveMany
	cleanup.Dispose(ctx, o.Purge, parallel, remove)
	if len(o.Purge) > 0 {
		o.trash.Tidy(o.trashed)
	}
	if o.opts.TrashDays > 0 {
		remove = o.trash.Mover(o.opts.Now, o.opts.TrashDays)
	}
	cleanup.Dispose(ctx, o.Garbage, parallel, cleanup.Gapless(o.table.State, remove))
	return nil
}
