package cleanup

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// Garbage is a file that the table does not need.
type Garbage struct {
	Kind     Kind
	Location string
	Size     int64
	// Err is why the file could not be deleted, once that has been tried.
	Err error
}

func AsGarbage(files []File) (garbage []Garbage) {
	for _, f := range files {
		garbage = append(garbage, Garbage{Kind: f.Kind, Location: f.Location, Size: f.Size})
	}
	return garbage
}

func Locations(garbage []Garbage) []string {
	locations := make([]string, len(garbage))
	for i, g := range garbage {
		locations[i] = g.Location
	}
	return locations
}

// outsideLocation returns the files that are not under a table's location.
func OutsideLocation(m table.Metadata, garbage []Garbage) []string {
	var paths fileio.Resolver
	own := paths.Dir(m.Location())
	return slices.DeleteFunc(Locations(garbage), func(location string) bool { return own.Contains(paths.File(location)) })
}

// dispose removes the files and records the failures.
func Dispose(ctx context.Context, garbage []Garbage, parallel int, remove Remover) {
	failed := remove(ctx, Locations(garbage), parallel, progress.Start(ctx, progress.CleanUp, len(garbage)))
	for i, g := range garbage {
		garbage[i].Err = failed[g.Location]
	}
}

// At returns the guard of another version of the same table.
func (g Guard) At(m table.Metadata) Guard {
	g.Table.Metadata = m
	return g
}
