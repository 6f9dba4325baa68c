package cleanup

import (
	"cmp"
	"context"
	"slices"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/spill"
)

// A need is a file that must not be deleted. The fields are exported for package spill.
type need struct {
	URI fileio.URI
	// By numbers the table that needs the file, where there are several.
	By int
}

// needOf returns the first of needs that is for a file.
func needOf(file fileio.URI, needs []need) (need, bool) {
	i := slices.IndexFunc(needs, func(n need) bool { return n.URI == file })
	if i < 0 {
		return need{}, false
	}
	return needs[i], true
}

// needs collects needed files, to be matched with a Set. None may be added after the first match.
type needs struct {
	resolver *fileio.Resolver // that of the set
	// among, if not nil, drops at once most of the needs that the set does not have.
	among  *pathFilter
	sorter *spill.Sorter[need]
	sorted *spill.List[need] // nil until the first match
}

func newNeeds(resolver *fileio.Resolver, among *pathFilter) *needs {
	sorter := spill.NewSorter(func(a, b *need) int {
		return cmp.Or(compareURIs(&a.URI, &b.URI), cmp.Compare(a.By, b.By))
	})
	return &needs{resolver: resolver, among: among, sorter: sorter}
}

// add adds every file that it takes to open a location. It is safe for concurrent use.
func (n *needs) add(location string, by int) error {
	for _, u := range n.resolver.Needs(location) {
		if n.among != nil && !n.among.mayHave(u.Path) {
			continue
		}
		if err := n.sorter.Add(need{URI: u, By: by}); err != nil {
			return err
		}
	}
	return nil
}

// addReach adds the files that a reach has.
func (n *needs) addReach(ctx context.Context, r Reach) error {
	return r.Walk(ctx, func(f File) error { return n.add(f.Location, 0) })
}

// sort returns the needs in order of path.
func (n *needs) sort(ctx context.Context) (_ *spill.List[need], err error) {
	if n.sorted == nil {
		n.sorted, err = n.sorter.Sorted(ctx)
	}
	return n.sorted, err
}

// close frees the disk space at once.
func (n *needs) close() {
	n.sorter.Close()
	if n.sorted != nil {
		n.sorted.Close()
	}
}

// FirstNeeded returns the first file of a set that a reach needs.
func FirstNeeded(ctx context.Context, files *Set[File], r Reach) (location string, found bool, err error) {
	needed := newNeeds(files.resolver, files.paths)
	defer needed.close()
	if err := needed.addReach(ctx, r); err != nil {
		return "", false, err
	}
	err = files.match(ctx, needed, func(m member[File], samePath []need) error {
		if _, ok := needOf(m.URI, samePath); ok && !found {
			location = m.Item.Location
			found = true
		}
		return nil
	})
	return location, found, err
}
