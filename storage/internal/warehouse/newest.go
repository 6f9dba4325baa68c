package warehouse

import (
	"context"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// NewestMetadata returns the metadata file with the highest number in a directory. Of two with
// that number, one belongs to a commit that failed, and only the table's former catalog knows which.
func (w *Warehouse) NewestMetadata(ctx context.Context, dir string) (string, error) {
	var newest []string
	highest := 0
	skip := func(name string) bool {
		return fileio.IsSidecar(name) || strings.HasPrefix(name, catalog.StagingPrefix)
	}
	err := w.files.Walk(ctx, dir, skip, func(f fileio.Info) error {
		isMetadata := slices.ContainsFunc(catalog.FolderExtensions, func(extension string) bool {
			return strings.HasSuffix(f.Location, extension)
		})
		version := catalog.Version(f.Location)
		switch {
		case !isMetadata:
		case version > highest:
			highest = version
			newest = []string{f.Location}
		case version == highest && !slices.Contains(newest, f.Location):
			newest = append(newest, f.Location)
		}
		return nil
	})
	switch {
	case err != nil:
		return "", err
	case len(newest) == 0:
		return "", fault.Errorf(fault.ErrInvalid, "%s has no numbered metadata file; name the file", dir)
	case len(newest) > 1:
		return "", fault.Errorf(fault.ErrInvalid,
			"%s and %s have the same number; name the one that the table's catalog last had", newest[0], newest[1])
	}
	return newest[0], nil
}
