package cleanup

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/spill"
)

// CheckForeign refuses unreferenced files among which is the metadata of another
// table, which some other catalog may know.
func CheckForeign(ctx context.Context, state catalog.State, unreferenced *Set[Listed]) error {
	eachMetadataFile := func(ctx context.Context, visit func(fileio.Info) error) error {
		return unreferenced.Each(ctx, func(f Listed) error {
			if !isMetadata(f.Location) {
				return nil
			}
			return visit(f.Info)
		})
	}

	var paths fileio.Resolver
	own := state.Metadata
	ownMetadataDir := paths.Dir(catalog.MetadataDir(own))
	return identifyEach(ctx, state.Files, eachMetadataFile, func(f fileio.Info, owner catalog.Identity) error {
		// Such a file is a torn write or litter. It cannot be a live table's.
		if owner == (catalog.Identity{}) {
			return nil
		}

		// A table of version 1 may have no id, or have got it later. Then only the location tells.
		sameID := owner.UUID == "" || strings.EqualFold(owner.UUID, own.TableUUID().String())
		// A copy of the table has its id, but a location and a metadata directory of its own.
		livesElsewhere := !ownMetadataDir.Contains(paths.File(f.Location)) &&
			paths.Dir(owner.Location) != paths.Dir(own.Location())
		if !sameID || livesElsewhere {
			return fault.Errorf(fault.ErrRefused,
				"%s is the metadata of another table (uuid %s, at %s), so nothing was removed; "+
					"move that table away, or delete its metadata files if it is dead",
				f.Location, cmp.Or(owner.UUID, "none"), owner.Location)
		}

		if inHadoopCatalog(state) && nonHadoopName.MatchString(path.Base(f.Location)) {
			return fault.Errorf(fault.ErrRefused,
				"%s shows that another kind of catalog has committed to %s, so nothing was removed; "+
					"use that catalog, or delete its metadata files if the table has left it", f.Location, state.Name)
		}
		return nil
	})
}

// nonHadoopName matches the names that all catalogs but Hadoop's give to metadata files: a number and a UUID.
var nonHadoopName = regexp.MustCompile(`^\d+(-[[:xdigit:]]+){5}\.`)

// identifiedAtOnce is how many metadata files identifyEach works on at a time.
const identifiedAtOnce = 1024

// identifyEach reads which table each metadata file belongs to, and tells visit, in order.
func identifyEach(
	ctx context.Context, files fileio.FS,
	each func(context.Context, func(fileio.Info) error) error,
	visit func(fileio.Info, catalog.Identity) error,
) error {
	return spill.InBatches(ctx, each, identifiedAtOnce, func(batch []fileio.Info) error {
		owners := make([]catalog.Identity, len(batch))
		identify := func(ctx context.Context, i int, f fileio.Info) (err error) {
			snapshot.MarkIO(ctx, f.Location, 0)
			owners[i], err = catalog.Identify(ctx, files, f.Location)
			return err
		}
		if err := snapshot.Each(progress.With(ctx, nil), batch, identify); err != nil {
			return err
		}

		for i, f := range batch {
			if err := visit(f, owners[i]); err != nil {
				return err
			}
		}
		return nil
	})
}
