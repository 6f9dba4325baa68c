package cleanup

import (
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// CheckForeign refuses unreferenced files among which is the metadata of another
// table, which some other catalog may know.
func CheckForeign(ctx context.Context, state catalog.State, unreferenced []fileio.Info) error {
	var candidates []fileio.Info
	for _, f := range unreferenced {
		if isMetadata(f.Location) {
			candidates = append(candidates, f)
		}
	}
	owners, err := identifyAll(ctx, state.Files, candidates)
	if err != nil {
		return err
	}

	var paths fileio.Resolver
	own := state.Metadata
	ownMetadataDir := paths.Dir(catalog.MetadataDir(own))
	for i, f := range candidates {
		owner := owners[i]
		// A file without an id is a torn write or litter. It cannot be a live table's.
		if owner.UUID == "" {
			continue
		}

		sameID := strings.EqualFold(owner.UUID, own.TableUUID().String())
		// A copy of the table has its id, but a location and a metadata directory of its own.
		livesElsewhere := !ownMetadataDir.Contains(paths.File(f.Location)) &&
			paths.Dir(owner.Location) != paths.Dir(own.Location())
		if !sameID || livesElsewhere {
			return fault.Errorf(fault.ErrRefused,
				"%s is the metadata of another table (uuid %s, at %s), so nothing was removed; "+
					"move that table away, or delete its metadata files if it is dead",
				f.Location, owner.UUID, owner.Location)
		}

		if inHadoopCatalog(state) && nonHadoopName.MatchString(path.Base(f.Location)) {
			return fault.Errorf(fault.ErrRefused,
				"%s shows that another kind of catalog has committed to %s, so nothing was removed; "+
					"use that catalog, or delete its metadata files if the table has left it", f.Location, state.Name)
		}
	}
	return nil
}

// nonHadoopName matches the names that all catalogs but Hadoop's give to metadata files: a number and a UUID.
var nonHadoopName = regexp.MustCompile(`^\d+(-[[:xdigit:]]+){5}\.`)

// identifyAll reads which table each metadata file belongs to.
func identifyAll(ctx context.Context, files fileio.FS, listed []fileio.Info) ([]catalog.Identity, error) {
	owners := make([]catalog.Identity, len(listed))
	identify := func(ctx context.Context, i int, f fileio.Info) (err error) {
		snapshot.MarkIO(ctx, f.Location, 0)
		owners[i], err = catalog.Identify(ctx, files, f.Location)
		return err
	}
	if err := snapshot.Each(progress.With(ctx, nil), listed, identify); err != nil {
		return nil, err
	}
	return owners, nil
}
