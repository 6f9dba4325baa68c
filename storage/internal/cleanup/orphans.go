package cleanup

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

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
