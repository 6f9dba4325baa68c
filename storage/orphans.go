package storage

import (
	"context"
	"time"

	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/orphans"
)

// OrphanOptions say where to look for orphans, and what counts as one.
type OrphanOptions struct {
	// Location is the directory to list. The default is the table's.
	Location string
	// WritePaths, without a Location, adds the table's write.data.path and write.metadata.path.
	WritePaths bool
	// OlderThan spares files modified at or after it. It must leave time for the
	// longest write, whose files no snapshot has yet.
	OlderThan time.Time
	// Only, if not nil, visits the only files that may be removed, hidden ones too, each
	// with the time to take for its last modification. Of several times, the latest counts.
	Only func(visit func(location string, modified time.Time) error) error
	// TrashDays, if above 0, moves orphans to the table's trash for that long.
	// With 0 they are deleted.
	TrashDays int64
	// LeastTrashDays keeps what is in the trash beyond the days that it was put there for.
	LeastTrashDays int64
	// MayDelete, if not nil, spares the orphans and the files in the trash that it rejects.
	MayDelete func(Garbage) bool
	// Now is when files enter the trash, and what their age is measured from.
	Now time.Time
	// EqualSchemes and EqualAuthorities map a name, in lower case, to one that means the same.
	EqualSchemes, EqualAuthorities map[string]string
	// PrefixMismatch applies where they do not settle whether two locations are the same.
	PrefixMismatch PrefixMismatch
}

// A PrefixMismatch says what to do with a listed file that the table knows by
// the same path under another scheme or authority.
type PrefixMismatch int

// The choices for a prefix mismatch.
const (
	MismatchError  = PrefixMismatch(cleanup.Refuse)
	MismatchIgnore = PrefixMismatch(cleanup.Keep)
	MismatchDelete = PrefixMismatch(cleanup.Delete)
)

// Orphans is a plan to remove the files that no version of a table refers to, such
// as those that a failed write has left.
type Orphans struct {
	// Garbage are the orphans to remove. Like the other fields it is a report, and editing it changes nothing.
	Garbage GarbageList
	// Recent are unreferenced too, but not older than the limit.
	Recent GarbageList
	// Purge are the files that have had their time in the trash.
	Purge GarbageList
	// Wanted are the original locations of trashed files that the table refers to.
	// They are never purged.
	Wanted Sample
	// Ignored are the paths of OrphanOptions.Only that are not files in the location.
	Ignored Sample
	// Listed counts the files that were considered.
	Listed int

	removal *orphans.Removal
}

// A Sample stands for any number of locations.
type Sample struct {
	Count int
	// First is one of them, if there are any.
	First string
}

// PlanOrphans lists a location and finds the files in it that are not needed. It
// refuses a location that another table uses.
func (t *Table) PlanOrphans(ctx context.Context, opts OrphanOptions) (*Orphans, error) {
	removal, err := orphans.Find(ctx, t.catalog.warehouse, t.loaded, orphans.Options{
		Location:       opts.Location,
		WritePaths:     opts.WritePaths,
		OlderThan:      opts.OlderThan,
		Only:           opts.Only,
		TrashDays:      opts.TrashDays,
		LeastTrashDays: opts.LeastTrashDays,
		MayDelete:      unwrapFilter(opts.MayDelete),
		Now:            opts.Now,
		Matching: cleanup.Matching{
			Schemes:     opts.EqualSchemes,
			Authorities: opts.EqualAuthorities,
			Mismatch:    cleanup.Mismatch(opts.PrefixMismatch),
		},
	})
	if err != nil {
		return nil, err
	}
	o := &Orphans{removal: removal}
	o.describe()
	return o, nil
}

// Run removes the garbage and purges the trash, parallel files at a time (0 for the default).
// It first spares any file that the table has come to need, so afterwards the fields say
// what it really tried.
func (o *Orphans) Run(ctx context.Context, parallel int) (removed, purged Disposal, err error) {
	outcome, err := o.removal.Run(ctx, parallel)
	if err != nil {
		return Disposal{}, Disposal{}, err
	}
	o.describe()
	return wrapDisposal(outcome.Removed), wrapDisposal(outcome.Purged), nil
}

// EachRemoved calls visit for each orphan that Run has removed, and stops at the first error.
func (o *Orphans) EachRemoved(ctx context.Context, visit func(location string) error) error {
	return o.removal.EachRemoved(ctx, visit)
}

// describe brings the exported fields up to date.
func (o *Orphans) describe() {
	o.Garbage = wrapList(o.removal.Garbage)
	o.Recent = wrapList(o.removal.Recent)
	o.Purge = wrapList(o.removal.Purge)
	o.Wanted = Sample(o.removal.Wanted)
	o.Ignored = Sample(o.removal.Ignored)
	o.Listed = o.removal.Listed
}

// A Restore is a plan to bring files back from the trash.
type Restore struct {
	restore *orphans.Restore
}

// A TrashedFile is a file that orphan removal has moved to the table's trash.
type TrashedFile struct {
	// Location is where the file was.
	Location string
	Size     int64
	Removed  time.Time
	// Taken says that another file is, or will be, at its location, so it stays in the trash.
	Taken bool
	// Err is why the file could not be restored, once that has been tried.
	Err error
}

// PlanRestore finds the files that were trashed at or after a time. Of several
// from one location, the newest comes back.
func (t *Table) PlanRestore(ctx context.Context, since time.Time) (*Restore, error) {
	restore, err := orphans.PlanRestore(ctx, t.loaded, since)
	if err != nil {
		return nil, err
	}
	return &Restore{restore: restore}, nil
}

// Len returns the number of files.
func (r *Restore) Len() int { return r.restore.Len() }

// Each calls visit for each file, and stops at the first error.
func (r *Restore) Each(ctx context.Context, visit func(TrashedFile) error) error {
	return r.restore.Each(ctx, func(f orphans.TrashedFile) error { return visit(TrashedFile(f)) })
}

// Run moves the files back, with a fresh modification time so that the next orphan removal
// does not take them at once. It never replaces a file. It tells done what became of each.
func (r *Restore) Run(ctx context.Context, done func(TrashedFile)) error {
	return r.restore.Run(ctx, func(f orphans.TrashedFile) { done(TrashedFile(f)) })
}

// EachRestored calls visit for each file that Run has brought back, and stops at the first error.
func (r *Restore) EachRestored(ctx context.Context, visit func(location string) error) error {
	return r.restore.EachRestored(ctx, visit)
}
