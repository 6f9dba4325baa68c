// Package cleanup tells which files a table no longer needs, and whether they may be deleted.
// Expiry, orphan removal and PURGE are built from its parts:
//
//   - A [Walker] reads manifests to find the files that snapshots reach. It stops at any
//     metadata that it cannot read, since that might be what needs a file.
//   - A [Guard] and the Check functions refuse if another table, catalog or table format may
//     have a claim to the files. Nothing in Iceberg's metadata records such claims, so
//     each check looks for the traces of one kind.
//   - [Dispose] deletes the files, or moves them to a [Trash], from which they can be restored.
package cleanup

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// A Kind is the part that a file plays in a table.
type Kind string

// The kinds of file.
const (
	Data           Kind = "data file"
	PositionDelete Kind = "position delete file"
	EqualityDelete Kind = "equality delete file"
	Manifest       Kind = "manifest"
	ManifestList   Kind = "manifest list"
	Statistics     Kind = "statistics file"
	Metadata       Kind = "metadata file"
	Orphan         Kind = "orphan file"
	InTrash        Kind = "trashed file"
)

var kindsByContent = [...]Kind{
	manifest.Data:            Data,
	manifest.PositionDeletes: PositionDelete,
	manifest.EqualityDeletes: EqualityDelete,
}

// KindOf returns the kind of a data file or delete file.
func KindOf(e *manifest.Entry) Kind { return kindsByContent[e.Content] }

// A File is a file that a table's metadata reaches.
type File struct {
	Kind     Kind
	Location string
	Size     int64
}

// A FileSet holds locations, and recognizes them in any spelling. It is not safe for concurrent use.
type FileSet struct {
	paths fileio.Resolver
	has   map[fileio.URI]bool
}

// NewFileSet returns a set of the given files.
func NewFileSet(locations []string) *FileSet {
	s := &FileSet{has: make(map[fileio.URI]bool, len(locations))}
	for _, location := range locations {
		s.has[s.paths.File(location)] = true
	}
	return s
}

// FirstNeeded returns the first of files that could not be read if the set's files were deleted.
func (s *FileSet) FirstNeeded(files []File) (location string, found bool) {
	for _, f := range files {
		for _, u := range s.paths.Needs(f.Location) {
			if s.has[u] {
				return f.Location, true
			}
		}
	}
	return "", false
}

// Exists reports whether there is a file at a location.
func Exists(ctx context.Context, files fileio.FS, location string) (bool, error) {
	f, err := files.Open(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, f.Close()
}
