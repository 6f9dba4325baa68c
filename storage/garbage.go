package storage

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
)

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

// Garbage is a file that the table does not need.
type Garbage struct {
	Kind     GarbageKind
	Location string
	Size     int64
	// Err is why the file could not be deleted, once that has been tried.
	Err error
}

func asGarbage(files []cleanup.File) (garbage []Garbage) {
	for _, f := range files {
		garbage = append(garbage, Garbage{Kind: GarbageKind(f.Kind), Location: f.Location, Size: f.Size})
	}
	return garbage
}

func locationsOf(garbage []Garbage) []string {
	locations := make([]string, len(garbage))
	for i, g := range garbage {
		locations[i] = g.Location
	}
	return locations
}

// outsideLocation returns the files that are not under a table's location.
func outsideLocation(m table.Metadata, garbage []Garbage) []string {
	var paths fileio.Resolver
	own := paths.Dir(m.Location())
	return slices.DeleteFunc(locationsOf(garbage), func(location string) bool { return own.Contains(paths.File(location)) })
}

// guard returns the guard of a version of the table, which is t's or a later one.
func (t *Table) guard(m table.Metadata) cleanup.Guard {
	state := t.state
	state.Metadata = m
	return cleanup.Guard{Catalog: t.catalog.tables, Table: state}
}

// CheckDeletable refuses a table whose properties or catalog forbid deleting its files.
// It makes no request, so a cleanup may still find a reason of its own to refuse.
func (t *Table) CheckDeletable() error { return t.guard(t.state.Metadata).CheckSettings() }

// CheckUnclaimed is CheckDeletable, and also refuses a table that has a second name or shares its folder with another format.
func (t *Table) CheckUnclaimed(ctx context.Context) error {
	return t.guard(t.state.Metadata).Check(ctx)
}

// KeepsDeleted reports whether the table's store only tags or leaves the files that it is
// asked to delete, as S3 does with s3.delete-enabled=false.
func (t *Table) KeepsDeleted() bool { return t.state.Files.KeepsDeleted(t.state.Metadata.Location()) }

// dispose removes the files and records the failures.
func dispose(ctx context.Context, garbage []Garbage, parallel int, remove cleanup.Remover) {
	failed := remove(ctx, locationsOf(garbage), parallel, progress.Start(ctx, progress.CleanUp, len(garbage)))
	for i, g := range garbage {
		garbage[i].Err = failed[g.Location]
	}
}
