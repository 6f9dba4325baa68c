package cleanup

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

func isMetadata(name string) bool {
	return strings.HasSuffix(name, ".metadata.json") || strings.HasSuffix(name, ".metadata.json.gz")
}

// OldMetadata returns a table's earlier metadata files beyond the newest keep.
//
// It looks only in the table's metadata directory, since the log of a copied table
// names the files of the original.
func OldMetadata(ctx context.Context, state catalog.State, keep int) ([]fileio.Info, error) {
	files := state.Files
	listed, err := files.List(ctx, catalog.MetadataDir(state.Metadata), func(name string) bool { return !isMetadata(name) })
	if err != nil || len(listed) == 0 {
		return nil, err
	}
	earlier, err := earlierMetadata(ctx, files, state, listed)
	if err != nil || len(earlier) <= keep {
		return nil, err
	}
	isStone, err := steppingStones(ctx, state)
	if err != nil {
		return nil, err
	}
	var paths fileio.Resolver
	current := paths.Needs(state.Location)
	stays := func(f fileio.Info) bool { return isStone(f) || slices.Contains(current, paths.File(f.Location)) }
	return slices.DeleteFunc(earlier[keep:], stays), nil
}

// earlierMetadata returns, newest first, the listed files that are in the table's
// log, and then those that have left it. The latter have the table's id and
// location, and a version below the log's, so no commit under way can need them.
func earlierMetadata(ctx context.Context, files fileio.FS, state catalog.State, listed []fileio.Info) (earlier []fileio.Info, _ error) {
	var paths fileio.Resolver
	unlogged := map[fileio.URI]fileio.Info{}
	for _, f := range listed {
		unlogged[paths.File(f.Location)] = f
	}
	m := state.Metadata
	oldest := catalog.Version(state.Location)
	for _, entry := range slices.Backward(slices.Collect(m.PreviousFiles())) {
		u := paths.File(entry.MetadataFile)
		if f, ok := unlogged[u]; ok {
			earlier = append(earlier, f)
		}
		delete(unlogged, u)
		oldest = min(oldest, catalog.Version(entry.MetadataFile))
	}
	logged := len(earlier)
	var older []fileio.Info
	for _, f := range unlogged {
		// The numbers of a Hadoop catalog cannot be compared with those of another kind.
		alike := (catalog.FolderVersion(f.Location) < 0) == (catalog.FolderVersion(state.Location) < 0)
		if v := catalog.Version(f.Location); v >= 0 && v < oldest && alike {
			older = append(older, f)
		}
	}
	owners, err := identifyAll(ctx, files, older)
	if err != nil {
		return nil, err
	}
	for i, f := range older {
		if strings.EqualFold(owners[i].UUID, m.TableUUID().String()) && paths.Dir(owners[i].Location) == paths.Dir(m.Location()) {
			earlier = append(earlier, f)
		}
	}
	slices.SortFunc(earlier[logged:], func(a, b fileio.Info) int {
		return cmp.Or(cmp.Compare(catalog.Version(b.Location), catalog.Version(a.Location)), cmp.Compare(a.Location, b.Location))
	})
	return earlier, nil
}
