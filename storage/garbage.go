package storage

import (
	"context"

	"github.com/sinter/sinter/storage/internal/cleanup"
)

// Garbage is a file that the table does not need.
type Garbage struct {
	Kind     GarbageKind
	Location string
	Size     int64
}

// A GarbageKind is the part that an unneeded file once played.
type GarbageKind string

// The kinds of garbage.
const (
	GarbageData            = GarbageKind(cleanup.Data)
	GarbagePositionDeletes = GarbageKind(cleanup.PositionDelete)
	GarbageEqualityDeletes = GarbageKind(cleanup.EqualityDelete)
	GarbageManifest        = GarbageKind(cleanup.Manifest)
	GarbageManifestList    = GarbageKind(cleanup.ManifestList)
	GarbageStatistics      = GarbageKind(cleanup.Statistics)
	GarbageMetadata        = GarbageKind(cleanup.Metadata)
	GarbageOrphan          = GarbageKind(cleanup.Orphan)
	GarbageTrashed         = GarbageKind(cleanup.InTrash)
)

func wrapGarbage(f cleanup.File) Garbage {
	return Garbage{Kind: GarbageKind(f.Kind), Location: f.Location, Size: f.Size}
}

// unwrapFilter adapts a caller's test of which files may go. Without one, all may.
func unwrapFilter(mayGo func(Garbage) bool) func(cleanup.File) bool {
	if mayGo == nil {
		return nil
	}
	return func(f cleanup.File) bool { return mayGo(wrapGarbage(f)) }
}

// A GarbageList has any number of files. A long one is kept in the temporary directory. The zero value is empty.
type GarbageList struct {
	// Tally counts the files. Like First it is a report, and editing it changes nothing.
	Tally
	// First is the first file, if there is one.
	First Garbage

	list *cleanup.List
}

func wrapList(list *cleanup.List) GarbageList {
	if list == nil {
		return GarbageList{}
	}
	tally := Tally{Files: list.Len(), Bytes: list.Bytes()}
	return GarbageList{Tally: tally, First: wrapGarbage(list.First()), list: list}
}

// Each calls visit for each file, in order, and stops at the first error.
func (l GarbageList) Each(ctx context.Context, visit func(Garbage) error) error {
	if l.list == nil {
		return nil
	}
	return l.list.Each(ctx, func(f cleanup.File) error { return visit(wrapGarbage(f)) })
}

// A Disposal is what became of some garbage.
type Disposal struct {
	// Gone counts the files that were removed, and Kinds counts them by kind.
	Gone  Tally
	Kinds map[GarbageKind]int
	// Left counts the files that could not be removed.
	Left int
	// Err is why the first of those is left. FirstLeft is its location, if that is known.
	Err       error
	FirstLeft string
}

func wrapDisposal(d cleanup.Disposal) Disposal {
	wrapped := Disposal{Kinds: map[GarbageKind]int{}, Left: d.Left, Err: d.Err, FirstLeft: d.FirstLeft}
	wrapped.Gone.Bytes = d.Bytes
	for kind, count := range d.Gone {
		wrapped.Kinds[GarbageKind(kind)] = count
		wrapped.Gone.Files += count
	}
	return wrapped
}

// CheckDeletable refuses a table whose properties or catalog forbid deleting its files.
// It makes no request, so a cleanup may still find a reason of its own to refuse.
func (t *Table) CheckDeletable() error { return t.loaded.Guard().CheckSettings() }

// CheckUnclaimed is CheckDeletable, and also refuses a table that the catalog has under
// a second name, or that shares its folder with another table format.
func (t *Table) CheckUnclaimed(ctx context.Context) error { return t.loaded.Guard().Check(ctx) }

// KeepsDeleted reports whether the table's store only tags or leaves the files that it is
// asked to delete, as S3 does with s3.delete-enabled=false.
func (t *Table) KeepsDeleted() bool { return t.loaded.KeepsDeleted() }

// Purge drops the table and then deletes the files that its metadata reaches. It does
// neither if anyone else may need one of them, or, with ErrConflict, if the table has
// changed since t was loaded. A REST catalog's server deletes the files itself, in its
// own time, so then the disposal is empty.
func (t *Table) Purge(ctx context.Context) (Disposal, error) {
	disposal, err := t.catalog.warehouse.Purge(ctx, t.loaded)
	return wrapDisposal(disposal), err
}
