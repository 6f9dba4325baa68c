// Package cleanup tells which files a table no longer needs, and whether they may be deleted.
// Expiry, orphan removal and PURGE are built from its parts:
//
//   - A [Reach] reads manifests to find the files that snapshots reach. It stops at any
//     metadata that it cannot read, since that might be what needs a file.
//   - A [Set] has the files that might go. It is sorted by path, and spills to disk, so it can
//     be merged with any number of needed files in little memory. A [Release] does that for
//     an expiry, and [References] for orphan removal.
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

// inManifest reports whether manifests list the files of this kind.
func (k Kind) inManifest() bool { return k == Data || k == PositionDelete || k == EqualityDelete }

// A File is a file of a table, or in its directories.
type File struct {
	Kind     Kind
	Location string
	Size     int64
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
