package storage

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A PrefixMismatch says what to do with a listed file that the table knows by
// the same path under another scheme or authority.
type PrefixMismatch int

// The choices for a prefix mismatch.
const (
	MismatchError  = PrefixMismatch(cleanup.Refuse)
	MismatchIgnore = PrefixMismatch(cleanup.Keep)
	MismatchDelete = PrefixMismatch(cleanup.Delete)
)

// OrphanOptions say where to look for orphans, and what counts as one.
type OrphanOptions struct {
	Location string // default: the table's
	// OlderThan spares files modified at or after it. It must leave time for the
	// longest write, whose files no snapshot has yet.
	OlderThan time.Time
	// Only, if not nil, has the only files that may be removed, hidden ones too,
	// each with the time to take for its last modification.
	Only map[string]time.Time
	// TrashDays, if above 0, moves orphans to the table's trash for that long.
	// With 0 they are deleted, and the trash keeps the times that it was given.
	TrashDays int64
	// Now is when files enter the trash, and what their age is measured from.
	Now time.Time
	// EqualSchemes and EqualAuthorities map a name, in lower case, to its equal.
	EqualSchemes, EqualAuthorities map[string]string
	PrefixMismatch                 PrefixMismatch
}

// Orphans is a plan to delete files that no version of a table refers to.
type Orphans struct {
	Garbage []Garbage
	// Recent are unreferenced too, but not older than the limit.
	Recent []Garbage
	// Purge are the files that have had their time in the trash.
	Purge []Garbage
	// Wanted are the original locations of trashed files that the table refers to.
	// They are never purged.
	Wanted []string
	// Ignored are the paths of Only that are not files in the location.
	Ignored []string
	Listed  int

	table   *Table
	opts    OrphanOptions
	walker  *cleanup.Walker
	trash   *cleanup.Trash
	trashed []cleanup.Trashed
	files   []fileio.Info   // those not yet known to be needed
	spared  map[string]bool // those that opts.Only leaves out
	checked string          // the metadata file that they were checked against
}

// PlanOrphans lists a location and finds the files in it that are not needed. It
// refuses a location that another table uses.
func (t *Table) PlanOrphans(ctx context.Context, opts OrphanOptions) (_ *Orphans, err error) {
	c, m := t.catalog, t.state.Metadata
	if err := checkGC(t.Name(), m); err != nil {
		return nil, err
	}
	opts.Location = cmp.Or(opts.Location, m.Location())
	opts.Now = cmp.Or(opts.Now, time.Now())
	o := &Orphans{table: t, opts: opts, walker: cleanup.NewWalker(c.fs), trash: cleanup.NewTrash(c.fs, m)}
	if err := cleanup.CheckNotTrash(opts.Location); err != nil {
		return nil, err
	}
	if err := cleanup.CheckOverlap(ctx, c.tables, t.state.Name, opts.Location, "removed"); err != nil {
		return nil, err
	}
	if err := o.list(ctx); err != nil {
		return nil, err
	}
	if o.trashed, err = o.trash.List(ctx); err != nil {
		return nil, err
	}
	if err := o.check(ctx); err != nil {
		return nil, err
	}
	return o, cleanup.CheckForeign(ctx, c.fs, m, o.files)
}

// list lists the location even with opts.Only. What the listing lacks may lie
// outside or behind a link, and what Only lacks may be another table's metadata.
func (o *Orphans) list(ctx context.Context) (err error) {
	skip := cleanup.Hidden(o.table.state.Metadata)
	if o.opts.Only != nil {
		skip = cleanup.IsTrash
	}
	if o.files, err = o.table.catalog.fs.List(ctx, o.opts.Location, skip); err == nil && o.opts.Only != nil {
		o.restrict()
	}
	o.Listed = len(o.files) - len(o.spared)
	return err
}

// restrict gives the files their times from opts.Only, and spares the others.
func (o *Orphans) restrict() {
	var paths fileio.Resolver
	listed := make(map[fileio.URI]*fileio.Info, len(o.files))
	o.spared = make(map[string]bool, len(o.files))
	for i, f := range o.files {
		listed[paths.File(f.Location)], o.spared[f.Location] = &o.files[i], true
	}
	for location, modified := range o.opts.Only {
		switch f := listed[paths.File(location)]; {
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
func (o *Orphans) check(ctx context.Context) error {
	t := o.table
	state, err := t.catalog.tables.Load(ctx, catalog.Name(t.Name()))
	if err != nil || state.Location == o.checked {
		return err
	}
	if state.Metadata.TableUUID() != t.state.Metadata.TableUUID() {
		return fault.Errorf(ErrConflict, "%s was dropped and created again meanwhile", t.Name())
	}
	if err := checkGC(t.Name(), state.Metadata); err != nil {
		return err
	}
	match := cleanup.Matching{Schemes: o.opts.EqualSchemes, Authorities: o.opts.EqualAuthorities, Mismatch: cleanup.Mismatch(o.opts.PrefixMismatch)}
	if o.files, err = o.walker.Unreferenced(ctx, state, o.files, match); err != nil {
		return err
	}
	o.checked, o.Garbage, o.Recent = state.Location, nil, nil
	slices.SortFunc(o.files, func(a, b fileio.Info) int { return cmp.Compare(a.Location, b.Location) })
	for _, f := range o.files {
		g := Garbage{Kind: GarbageOrphan, Location: f.Location, Size: f.Size}
		switch {
		case o.spared[f.Location]:
		case f.Modified.Before(o.opts.OlderThan):
			o.Garbage = append(o.Garbage, g)
		default:
			o.Recent = append(o.Recent, g)
		}
	}
	return o.checkTrash(ctx, state)
}

func (o *Orphans) checkTrash(ctx context.Context, state catalog.State) error {
	if o.Purge, o.Wanted = nil, nil; len(o.trashed) == 0 {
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
		if !unwanted[f.Origin] {
			o.Wanted = append(o.Wanted, f.Origin)
		} else if int64(o.opts.Now.Sub(f.Removed)/day) >= cmp.Or(o.opts.TrashDays, f.Days) {
			o.Purge = append(o.Purge, Garbage{Kind: GarbageTrashed, Location: f.Location, Size: f.Size})
		}
	}
	return nil
}

// Run removes the garbage and purges the trash, parallel files at a time (0 for the default). It
// first spares any file that the table has come to need.
func (o *Orphans) Run(ctx context.Context, parallel int) error {
	if err := o.check(ctx); err != nil {
		return err
	}
	remove := o.table.catalog.fs.Remove
	if dispose(ctx, o.Purge, parallel, remove); len(o.Purge) > 0 {
		o.trash.Tidy(o.trashed)
	}
	if o.opts.TrashDays > 0 {
		remove = o.trash.Mover(o.opts.Now, o.opts.TrashDays)
	}
	dispose(ctx, o.Garbage, parallel, remove)
	return nil
}
