package cleanup

import (
	"context"
	"path"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A Listed is a file in a directory that is searched for orphans.
type Listed struct {
	fileio.Info
	// Spared says that it must stay even if nothing refers to it.
	Spared bool
}

// References are the files that some versions of a table refer to. All
// versions must be added before the first search. After an error they are of no use.
type References struct {
	reach  Reach
	needed *needs
}

// NewReferences returns the references of no version. They will leave out the files of known, which
// the caller has dealt with before. The resolver must be that of the sets which are to be searched.
func NewReferences(resolver *fileio.Resolver, known Reach) *References {
	return &References{reach: known, needed: newNeeds(resolver, nil)}
}

// Reach returns what was known at the start, and what has been added since.
func (r *References) Reach() Reach { return r.reach }

// Close frees their disk space at once.
func (r *References) Close() { r.needed.close() }

// Add adds a version of the table. It reads only the manifest lists and manifests that are new.
func (r *References) Add(ctx context.Context, state catalog.State) error {
	m := state.Metadata
	unseen, err := r.reach.Beyond(ctx, m, m.Snapshots())
	if err != nil {
		return err
	}
	r.reach = r.reach.Plus(unseen)

	others := metadataFiles(state)
	others = append(others, File{Location: fileio.Join(m.Location(), "metadata", catalog.HintFile)})
	// A statistics file may have outlived its snapshot.
	for _, f := range StatisticsFiles(m) {
		others = append(others, f)
	}
	return unseen.Plus(Reach{files: others}).Walk(ctx, r.addFile)
}

func (r *References) addFile(f File) error {
	paths := r.needed.resolver
	for _, u := range paths.Needs(f.Location) {
		if err := r.needed.sorter.Add(need{URI: u}); err != nil {
			return err
		}
		if u.Local() {
			continue
		}

		// The caller may declare this scheme to be the local disk, where links change the path.
		local := paths.File(u.Path).Path
		if local == u.Path {
			continue
		}
		u.Path = local
		if err := r.needed.sorter.Add(need{URI: u}); err != nil {
			return err
		}
	}
	return nil
}

// Unreferenced returns the listed files that are not referred to. state is the newest version
// that was added. It must be newer than the listing, or a file committed in between would be lost.
func (r *References) Unreferenced(
	ctx context.Context, state catalog.State, listed *Set[Listed], match Matching,
) (*Set[Listed], error) {
	javaNeeds, err := r.neededVersions(ctx, state)
	if err != nil {
		return nil, err
	}
	match = match.normalized()

	return listed.subset(ctx, r.needed, func(m member[Listed], samePath []need) (bool, error) {
		sameStore := func(n need) bool { return match.sameStore(n.URI, m.URI) }
		switch {
		case slices.ContainsFunc(samePath, sameStore), javaNeeds(m.URI, m.Item.Info):
			return false, nil
		case len(samePath) == 0, match.Mismatch == Delete:
			return true, nil
		case match.Mismatch == Keep:
			return false, nil
		}
		known := samePath[0].URI
		return false, fault.Errorf(fault.ErrRefused,
			"cannot tell whether %s is needed: the table has the same path under scheme %q and authority %q; "+
				"say whether they are the same with equal_schemes and equal_authorities, "+
				"or set prefix_mismatch_mode to 'IGNORE' or 'DELETE'",
			m.Item.Location, known.Scheme, known.Authority)
	})
}

// Unwanted returns the trashed files whose origins are not referred to, in any store. It
// calls wanted for each of the others. state is the newest version that was added.
func (r *References) Unwanted(
	ctx context.Context, state catalog.State, trashed *Set[Trashed], wanted func(Trashed),
) (*Set[Trashed], error) {
	if trashed.Len() == 0 {
		return trashed, nil
	}
	javaNeeds, err := r.neededVersions(ctx, state)
	if err != nil {
		return nil, err
	}

	return trashed.subset(ctx, r.needed, func(m member[Trashed], samePath []need) (bool, error) {
		if len(samePath) == 0 && !javaNeeds(m.URI, fileio.Info{Location: m.Item.Origin}) {
			return true, nil
		}
		wanted(m.Item)
		return false, nil
	})
}

// neededVersions is versionsJavaNeeds for files in any directory.
func (r *References) neededVersions(
	ctx context.Context, state catalog.State,
) (func(fileio.URI, fileio.Info) bool, error) {
	javaNeeds, err := versionsJavaNeeds(ctx, state)
	if err != nil {
		return nil, err
	}
	metadataDir := path.Dir(r.needed.resolver.File(state.Location).Path)
	return func(u fileio.URI, f fileio.Info) bool { return javaNeeds(f) && path.Dir(u.Path) == metadataDir }, nil
}
