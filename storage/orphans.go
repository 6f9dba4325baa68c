package storage

import (
	"cmp"
	"context"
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
	// EqualSchemes and EqualAuthorities map a name, in lower case, to its equal.
	EqualSchemes, EqualAuthorities map[string]string
	PrefixMismatch                 PrefixMismatch
}

// Orphans is a plan to delete files that no version of a table refers to.
type Orphans struct {
	Garbage []Garbage
	// Recent are unreferenced too, but not older than the limit.
	Recent []Garbage
	Listed int

	table   *Table
	opts    OrphanOptions
	walker  *cleanup.Walker
	files   []fileio.Info // those not yet known to be needed
	checked string        // the metadata file that they were checked against
}

// PlanOrphans lists a location and finds the files in it that are not needed. It
// refuses a location that another table uses.
func (t *Table) PlanOrphans(ctx context.Context, opts OrphanOptions) (_ *Orphans, err error) {
	c, m := t.catalog, t.state.Metadata
	if err := checkGC(t.Name(), m); err != nil {
		return nil, err
	}
	opts.Location = cmp.Or(opts.Location, m.Location())
	o := &Orphans{table: t, opts: opts, walker: cleanup.NewWalker(c.fs)}
	if err := cleanup.CheckOverlap(ctx, c.tables, t.state.Name, opts.Location); err != nil {
		return nil, err
	}
	if o.files, err = c.fs.List(ctx, opts.Location, cleanup.Hidden(m)); err != nil {
		return nil, err
	}
	o.Listed = len(o.files)
	if err := o.check(ctx); err != nil {
		return nil, err
	}
	return o, cleanup.CheckForeign(ctx, c.fs, m, o.files)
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
		if f.Modified.Before(o.opts.OlderThan) {
			o.Garbage = append(o.Garbage, g)
		} else {
			o.Recent = append(o.Recent, g)
		}
	}
	return nil
}

// Run deletes the garbage, parallel files at a time (0 for the default). It
// first spares any file that the table has come to need.
func (o *Orphans) Run(ctx context.Context, parallel int) error {
	if err := o.check(ctx); err != nil {
		return err
	}
	dispose(ctx, o.Garbage, parallel, o.table.catalog.fs.Remove)
	return nil
}
