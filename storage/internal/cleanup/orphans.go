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
// under another scheme or authority. That may or may not be the same file.
type Mismatch int

// The choices for a mismatch.
const (
	Refuse Mismatch = iota
	Keep
	Delete
)

// Matching says how listed files are matched to the table's.
type Matching struct {
	// Schemes and Authorities map a name to one that means the same.
	Schemes, Authorities map[string]string
	Mismatch             Mismatch
}

// normalized spells the schemes as fileio.Parse does.
func (m Matching) normalized() Matching {
	schemes := map[string]string{}
	for from, to := range m.Schemes {
		schemes[fileio.Scheme(from)] = fileio.Scheme(to)
	}
	m.Schemes = schemes
	return m
}

// sameStore reports whether a listed file has the scheme and authority of one that the table knows.
func (m Matching) sameStore(known, listed fileio.URI) bool {
	return sameName(m.Schemes, known.Scheme, listed.Scheme) &&
		sameName(m.Authorities, known.Authority, listed.Authority)
}

// sameName compares two schemes or two authorities. One that the table leaves out matches any.
func sameName(equal map[string]string, known, listed string) bool {
	canonical := func(name string) string {
		if to, ok := equal[name]; ok {
			return to
		}
		return name
	}
	return known == "" || canonical(known) == canonical(listed)
}

// Hidden returns the test for the names that listings skip: those that begin with
// "_" or ".", except the directories of partition fields whose names begin so.
func Hidden(m table.Metadata) func(name string) bool {
	var partitionPrefixes []string
	for _, spec := range m.PartitionSpecs() {
		for _, f := range spec.Fields() {
			partitionPrefixes = append(partitionPrefixes, f.Name+"=")
		}
	}
	return func(name string) bool {
		if !strings.HasPrefix(name, "_") && !strings.HasPrefix(name, ".") {
			return false
		}
		begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		return !slices.ContainsFunc(partitionPrefixes, begins)
	}
}

// Roots returns the directories whose listings cover the table's location, its
// write.data.path and its write.metadata.path, and no file twice.
func Roots(m table.Metadata) []string {
	var paths fileio.Resolver
	hidden := Hidden(m)
	// A listing of one directory covers another inside it, unless a hidden directory lies on the way.
	covers := func(outer, inner string) bool {
		o := paths.Dir(outer)
		i := paths.Dir(inner)
		way := strings.Split(strings.TrimPrefix(i.Path, o.Path), "/")
		return o.Contains(i) && !slices.ContainsFunc(way, hidden)
	}

	props := m.Properties()
	var roots []string
	for _, dir := range []string{m.Location(), props[table.WriteDataPathKey], props[table.WriteMetadataPathKey]} {
		coversDir := func(root string) bool { return covers(root, dir) }
		if dir == "" || slices.ContainsFunc(roots, coversDir) {
			continue
		}
		roots = slices.DeleteFunc(roots, func(root string) bool { return covers(dir, root) })
		roots = append(roots, dir)
	}
	return roots
}

// Unreferenced returns the listed files that the table does not reach. The state
// must be newer than the listing, or a file committed in between would be lost.
func (w *Walker) Unreferenced(
	ctx context.Context, state catalog.State, listed []fileio.Info, match Matching,
) ([]fileio.Info, error) {
	needed, err := w.needed(ctx, state)
	if err != nil {
		return nil, err
	}
	javaNeeds, err := versionsJavaNeeds(ctx, state)
	if err != nil {
		return nil, err
	}
	match = match.normalized()

	var paths fileio.Resolver
	byPath := indexByPath(&paths, needed)
	metadataDir := path.Dir(paths.File(state.Location).Path)

	var orphans []fileio.Info
	for _, f := range listed {
		u := paths.File(f.Location)
		known := byPath[u.Path]
		if slices.ContainsFunc(known, func(k fileio.URI) bool { return match.sameStore(k, u) }) {
			continue
		}
		if javaNeeds(f) && path.Dir(u.Path) == metadataDir {
			continue
		}

		switch {
		case len(known) == 0 || match.Mismatch == Delete:
			orphans = append(orphans, f)
		case match.Mismatch == Refuse:
			return nil, fault.Errorf(fault.ErrRefused,
				"cannot tell whether %s is needed: the table has the same path under scheme %q and authority %q; "+
					"say whether they are the same with equal_schemes and equal_authorities, "+
					"or set prefix_mismatch_mode to 'IGNORE' or 'DELETE'",
				f.Location, known[0].Scheme, known[0].Authority)
		}
	}
	return orphans, nil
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

// indexByPath groups the files that it takes to open locations by their paths, whatever their stores.
func indexByPath(paths *fileio.Resolver, locations []string) map[string][]fileio.URI {
	byPath := map[string][]fileio.URI{}
	for _, location := range locations {
		for _, u := range paths.Needs(location) {
			byPath[u.Path] = append(byPath[u.Path], u)
			if !u.Local() {
				// The caller may declare this scheme to be the local disk, where links change the path.
				local := paths.File(u.Path).Path
				byPath[local] = append(byPath[local], u)
			}
		}
	}
	return byPath
}
