package cleanup

import (
	"cmp"
	"context"
	"iter"
	"maps"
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
// It looks only in the table's metadata directory, since the metadata log of a copied
// table names the files of the original.
func OldMetadata(ctx context.Context, state catalog.State, keep int) ([]fileio.Info, error) {
	skip := func(name string) bool { return !isMetadata(name) }
	listed, err := state.Files.List(ctx, catalog.MetadataDir(state.Metadata), skip)
	if err != nil || len(listed) == 0 {
		return nil, err
	}
	earlier, err := earlierMetadata(ctx, state, listed)
	if err != nil || len(earlier) <= keep {
		return nil, err
	}

	javaNeeds, err := versionsJavaNeeds(ctx, state)
	if err != nil {
		return nil, err
	}
	var paths fileio.Resolver
	current := paths.Needs(state.Location)
	stays := func(f fileio.Info) bool {
		return javaNeeds(f) || slices.Contains(current, paths.File(f.Location))
	}
	return slices.DeleteFunc(earlier[keep:], stays), nil
}

// earlierMetadata returns, newest first, the listed files that are in the table's
// metadata log, and then those that have left it.
func earlierMetadata(ctx context.Context, state catalog.State, listed []fileio.Info) ([]fileio.Info, error) {
	var paths fileio.Resolver
	unlogged := map[fileio.URI]fileio.Info{}
	for _, f := range listed {
		unlogged[paths.File(f.Location)] = f
	}

	var logged []fileio.Info
	oldestLogged := catalog.Version(state.Location)
	log := slices.Collect(state.Metadata.PreviousFiles())
	for _, entry := range slices.Backward(log) {
		u := paths.File(entry.MetadataFile)
		if f, ok := unlogged[u]; ok {
			logged = append(logged, f)
		}
		delete(unlogged, u)
		oldestLogged = min(oldestLogged, catalog.Version(entry.MetadataFile))
	}

	older, err := olderThanLog(ctx, state, maps.Values(unlogged), oldestLogged)
	if err != nil {
		return nil, err
	}
	return append(logged, older...), nil
}

// olderThanLog returns, newest first, the metadata files that have the table's id and location,
// and a version below any in its log. No commit that is under way can need those.
func olderThanLog(
	ctx context.Context, state catalog.State, unlogged iter.Seq[fileio.Info], oldestLogged int,
) ([]fileio.Info, error) {
	var candidates []fileio.Info
	for f := range unlogged {
		// The numbers of a Hadoop catalog cannot be compared with those of another kind.
		hadoopName := catalog.FolderVersion(f.Location) >= 0
		if hadoopName != inHadoopCatalog(state) {
			continue
		}
		if version := catalog.Version(f.Location); version >= 0 && version < oldestLogged {
			candidates = append(candidates, f)
		}
	}
	owners, err := identifyAll(ctx, state.Files, candidates)
	if err != nil {
		return nil, err
	}

	var paths fileio.Resolver
	m := state.Metadata
	var older []fileio.Info
	for i, f := range candidates {
		sameID := strings.EqualFold(owners[i].UUID, m.TableUUID().String())
		if sameID && paths.Dir(owners[i].Location) == paths.Dir(m.Location()) {
			older = append(older, f)
		}
	}
	slices.SortFunc(older, func(a, b fileio.Info) int {
		newestFirst := cmp.Compare(catalog.Version(b.Location), catalog.Version(a.Location))
		return cmp.Or(newestFirst, cmp.Compare(a.Location, b.Location))
	})
	return older, nil
}
