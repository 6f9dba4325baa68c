package cleanup

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/spill"
)

func isMetadata(name string) bool {
	return strings.HasSuffix(name, ".metadata.json") || strings.HasSuffix(name, ".metadata.json.gz")
}

// OldMetadata returns a table's earlier metadata files beyond the newest keep, oldest first.
//
// It looks only in the table's metadata directory, since the metadata log of a copied
// table names the files of the original.
func OldMetadata(ctx context.Context, state catalog.State, keep int) (*List, error) {
	earlier, err := earlierMetadata(ctx, state)
	if err != nil {
		return nil, err
	}
	defer earlier.Close()
	old := new(List)
	surplus := earlier.Len() - keep
	if surplus <= 0 {
		return old, nil
	}

	javaNeeds, err := versionsJavaNeeds(ctx, state)
	if err != nil {
		return nil, err
	}
	var paths fileio.Resolver
	current := paths.Needs(state.Location)
	err = earlier.Each(ctx, func(f fileio.Info) error {
		surplus--
		if surplus < 0 || javaNeeds(f) || slices.Contains(current, paths.File(f.Location)) {
			return nil
		}
		return old.Add(File{Kind: Metadata, Location: f.Location, Size: f.Size})
	})
	return old, err
}

// earlierMetadata returns, oldest first, the files that have left the table's metadata log, and
// then those that are in it. Of the former it takes those with the table's id and location.
func earlierMetadata(ctx context.Context, state catalog.State) (*spill.List[fileio.Info], error) {
	unlogged := spill.NewSorter(CompareVersions)
	defer unlogged.Close()
	logged, err := listMetadata(ctx, state, unlogged.Add)
	if err != nil {
		return nil, err
	}
	candidates, err := unlogged.Sorted(ctx)
	if err != nil {
		return nil, err
	}
	defer candidates.Close()

	var paths fileio.Resolver
	m := state.Metadata
	earlier := new(spill.List[fileio.Info])
	err = identifyEach(ctx, state.Files, candidates.Each, func(f fileio.Info, owner catalog.Identity) error {
		sameID := strings.EqualFold(owner.UUID, m.TableUUID().String())
		if !sameID || paths.Dir(owner.Location) != paths.Dir(m.Location()) {
			return nil
		}
		return earlier.Add(f)
	})
	if err != nil {
		return nil, err
	}

	for _, f := range logged {
		if err := earlier.Add(f); err != nil {
			return nil, err
		}
	}
	return earlier, nil
}

// listMetadata returns the files of the table's metadata directory that its log names, oldest first. It calls
// older for each other file with a version below any in the log. No commit that is under way can need those.
func listMetadata(ctx context.Context, state catalog.State, older func(fileio.Info) error) ([]fileio.Info, error) {
	var paths fileio.Resolver
	log := slices.Collect(state.Metadata.PreviousFiles())
	placeInLog := map[fileio.URI]int{}
	oldestLogged := catalog.Version(state.Location)
	for i, entry := range log {
		placeInLog[paths.File(entry.MetadataFile)] = i
		oldestLogged = min(oldestLogged, catalog.Version(entry.MetadataFile))
	}

	logged := make([]fileio.Info, len(log))
	skip := func(name string) bool { return !isMetadata(name) }
	err := state.Files.Walk(ctx, catalog.MetadataDir(state.Metadata), skip, func(f fileio.Info) error {
		if i, inLog := placeInLog[paths.File(f.Location)]; inLog {
			logged[i] = f
			return nil
		}
		// The numbers of a Hadoop catalog cannot be compared with those of another kind.
		hadoopName := catalog.FolderVersion(f.Location) >= 0
		version := catalog.Version(f.Location)
		if hadoopName != inHadoopCatalog(state) || version < 0 || version >= oldestLogged {
			return nil
		}
		return older(f)
	})
	missing := func(f fileio.Info) bool { return f.Location == "" }
	return slices.DeleteFunc(logged, missing), err
}

// CompareVersions orders metadata files from the oldest up, as Gapless needs them.
func CompareVersions(a, b *fileio.Info) int {
	oldestFirst := cmp.Compare(catalog.Version(a.Location), catalog.Version(b.Location))
	return cmp.Or(oldestFirst, cmp.Compare(a.Location, b.Location))
}
