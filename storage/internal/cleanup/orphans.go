package cleanup

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A Mismatch says what to do with a file that the table knows by the same path
// under another scheme or authority.
type Mismatch int

// The choices for a mismatch.
const (
	Refuse Mismatch = iota
	Keep
	Delete
)

// Matching says how listed files are matched to the table's.
type Matching struct {
	// Schemes and Authorities map a name to the one that it is equal to.
	Schemes, Authorities map[string]string
	Mismatch             Mismatch
}

// Hidden returns the test for names that listings skip: those that begin with
// "_" or ".", but for the directories of partition fields so named.
func Hidden(m table.Metadata) func(name string) bool {
	var prefixes []string
	for _, spec := range m.PartitionSpecs() {
		for _, f := range spec.Fields() {
			prefixes = append(prefixes, f.Name+"=")
		}
	}
	return func(name string) bool {
		return (strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".")) &&
			!slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
	}
}

// Roots returns the directories whose listings cover the table's location, its
// write.data.path and its write.metadata.path, and no file twice.
func Roots(m table.Metadata) (roots []string) {
	var paths fileio.Resolver
	hidden := Hidden(m)
	covers := func(outer, inner string) bool {
		o := paths.Dir(outer)
		i := paths.Dir(inner)
		return o.Contains(i) && !slices.ContainsFunc(strings.Split(strings.TrimPrefix(i.Path, o.Path), "/"), hidden)
	}
	for _, dir := range []string{m.Location(), m.Properties()[table.WriteDataPathKey], m.Properties()[table.WriteMetadataPathKey]} {
		if dir != "" && !slices.ContainsFunc(roots, func(root string) bool { return covers(root, dir) }) {
			roots = append(slices.DeleteFunc(roots, func(root string) bool { return covers(dir, root) }), dir)
		}
	}
	return roots
}

// needed returns the location of every file that the table reaches.
func (w *Walker) needed(ctx context.Context, state catalog.State) ([]string, error) {
	m := state.Metadata
	files, err := w.Reach(ctx, m, m.Snapshots())
	if err != nil {
		return nil, err
	}
	locations := []string{state.Location, fileio.Join(m.Location(), "metadata", catalog.HintFile)}
	for _, f := range files {
		locations = append(locations, f.Location)
	}
	for entry := range m.PreviousFiles() {
		locations = append(locations, entry.MetadataFile)
	}
	for _, f := range StatisticsFiles(m) {
		locations = append(locations, f.Location)
	}
	return locations, nil
}

// Unreferenced returns the listed files that the table does not reach. The state
// must be newer than the listing, or a file committed in between would be lost.
func (w *Walker) Unreferenced(ctx context.Context, state catalog.State, listed []fileio.Info, match Matching) ([]fileio.Info, error) {
	locations, err := w.needed(ctx, state)
	if err != nil {
		return nil, err
	}
	isStone, err := steppingStones(ctx, state)
	if err != nil {
		return nil, err
	}
	schemes := map[string]string{}
	for from, to := range match.Schemes {
		schemes[fileio.Scheme(from)] = fileio.Scheme(to)
	}
	match.Schemes = schemes
	var paths fileio.Resolver
	byPath := map[string][]fileio.URI{}
	for _, location := range locations {
		for _, u := range paths.Needs(location) {
			byPath[u.Path] = append(byPath[u.Path], u)
			if !u.Local() {
				// The caller may declare this scheme to be the local disk.
				local := paths.File(u.Path).Path
				byPath[local] = append(byPath[local], u)
			}
		}
	}
	var orphans []fileio.Info
	for _, f := range listed {
		u := paths.File(f.Location)
		known := byPath[u.Path]
		switch {
		case slices.ContainsFunc(known, func(k fileio.URI) bool { return match.equal(k, u) }):
		case isStone(f) && path.Dir(u.Path) == path.Dir(paths.File(state.Location).Path):
		case len(known) == 0 || match.Mismatch == Delete:
			orphans = append(orphans, f)
		case match.Mismatch == Refuse:
			return nil, fault.Errorf(fault.ErrRefused,
				"cannot tell whether %s is needed: the table has the same path under scheme %q and authority %q; "+
					"say whether they are the same with equal_schemes and equal_authorities, or set prefix_mismatch_mode to 'IGNORE' or 'DELETE'",
				f.Location, known[0].Scheme, known[0].Authority)
		}
	}
	return orphans, nil
}

func (m Matching) equal(known, listed fileio.URI) bool {
	return sameName(m.Schemes, known.Scheme, listed.Scheme) && sameName(m.Authorities, known.Authority, listed.Authority)
}

// sameName lets a name that the table leaves out match any.
func sameName(equal map[string]string, known, listed string) bool {
	canonical := func(name string) string {
		if to, ok := equal[name]; ok {
			return to
		}
		return name
	}
	return known == "" || canonical(known) == canonical(listed)
}
