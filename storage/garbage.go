package storage

import (
	"context"
	"slices"

	"github.com/sinter/sinter/storage/internal/cleanup"
)

// Garbage is a file that the table does not need.
type Garbage struct {
	Kind     GarbageKind
	Location string
	Size     int64
	// Err is why the file could not be deleted, once that has been tried.
	Err error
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

func wrapOneGarbage(g cleanup.Garbage) Garbage {
	return Garbage{Kind: GarbageKind(g.Kind), Location: g.Location, Size: g.Size, Err: g.Err}
}

// wrapGarbage returns a copy, so nothing that a caller does to it can change what is deleted.
func wrapGarbage(files []cleanup.Garbage) []Garbage {
	garbage := slices.Grow([]Garbage(nil), len(files))
	for _, g := range files {
		garbage = append(garbage, wrapOneGarbage(g))
	}
	return garbage
}

// unwrapFilter adapts a caller's test of which files may go. Without one, all may.
func unwrapFilter(mayGo func(Garbage) bool) func(cleanup.Garbage) bool {
	if mayGo == nil {
		return nil
	}
	return func(g cleanup.Garbage) bool { return mayGo(wrapOneGarbage(g)) }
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

// Purge drops the table and then deletes the files that its metadata reaches, which
// it returns. It does neither if anyone else may need one of them, or, with
// ErrConflict, if the table has changed since t was loaded. A REST catalog's server
// deletes the files itself, in its own time, so then Purge returns none.
func (t *Table) Purge(ctx context.Context) ([]Garbage, error) {
	garbage, err := t.catalog.warehouse.Purge(ctx, t.loaded)
	return wrapGarbage(garbage), err
}
