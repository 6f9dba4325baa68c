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

// AsGarbage marks files as unneeded.
func AsGarbage(files []File) []Garbage {
	var garbage []Garbage
	for _, f := range files {
		garbage = append(garbage, Garbage{Kind: f.Kind, Location: f.Location, Size: f.Size})
	}
	return garbage
}

// Locations returns the location of each file.
func Locations(garbage []Garbage) []string {
	locations := make([]string, len(garbage))
	for i, g := range garbage {
		locations[i] = g.Location
	}
	return locations
}

// OutsideLocation returns the locations of the files that are not under a table's location.
func OutsideLocation(m table.Metadata, garbage []Garbage) []string {
	var paths fileio.Resolver
	own := paths.Dir(m.Location())
	inside := func(location string) bool { return own.Contains(paths.File(location)) }
	return slices.DeleteFunc(Locations(garbage), inside)
}

// A Remover is fileio.FS.RemoveMany, or something that takes its place.
type Remover = func(ctx context.Context, locations []string, parallel int, done func()) map[string]error

// Dispose removes files, parallel at a time (0 for the default), and records each failure in its Err.
func Dispose(ctx context.Context, garbage []Garbage, parallel int, remove Remover) {
	done := progress.Start(ctx, progress.CleanUp, len(garbage))
	failed := remove(ctx, Locations(garbage), parallel, done)
	for i, g := range garbage {
		garbage[i].Err = failed[g.Location]
	}
}
