package cleanup

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// CheckUnshared refuses files that another table of the catalog uses. It reads the manifests of
// all other tables, since an import leaves no other trace. Its error ends in the words of outcome.
func (g Guard) CheckUnshared(ctx context.Context, ours *Set[File], outcome string) error {
	if ours.Len() == 0 {
		return nil
	}
	theirs := &claims{files: newNeeds(ours.resolver, ours.paths), folders: map[fileio.URI]int{}}
	defer theirs.files.close()

	for other, loadErr := range g.Catalog.Others(ctx, g.Table.Name) {
		err := g.addClaims(ctx, theirs, other, loadErr)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			// Only the text is kept, so that the other table's damage is not taken for this one's.
			return RefusalAbout(other,
				"cannot tell whether %s shares files with %s (%s), %s", other.Name, g.Table.Name, err.Error(), outcome)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}

	return ours.match(ctx, theirs.files, func(m member[File], samePath []need) error {
		name, claimed := theirs.claimant(m.URI, samePath)
		if !claimed {
			return nil
		}
		return RefusalAbout(catalog.State{Name: name}, "%s also uses %s, %s", name, m.Item.Location, outcome)
	})
}

// claims are what other tables use. Files and folders name their table by its index in tables.
type claims struct {
	tables  []catalog.Name
	files   *needs
	folders map[fileio.URI]int
}

// addClaims adds what another table uses. loadErr is the error of loading that table.
func (g Guard) addClaims(ctx context.Context, c *claims, other catalog.State, loadErr error) error {
	index := len(c.tables)
	c.tables = append(c.tables, other.Name)
	switch {
	case loadErr == nil:
		return WalkTable(ctx, other, func(f File) error { return c.files.add(f.Location, index) })
	case errors.Is(loadErr, catalog.ErrOtherFormat):
		// A table of another format has no list of files that we can read, so it may use any in its folder.
		c.folders[c.files.resolver.Dir(other.Location)] = index
		return nil
	case other.Location == "":
		return loadErr
	case errors.Is(loadErr, fs.ErrNotExist):
		return nil // The table is gone.
	case inOtherStore(other.Location, loadErr, Roots(g.Table.Metadata)...):
		return nil
	default:
		return loadErr
	}
}

// claimant returns a table that uses a file, given the needs that have the file's path.
func (c *claims) claimant(file fileio.URI, samePath []need) (catalog.Name, bool) {
	if n, found := needOf(file, samePath); found {
		return c.tables[n.By], true
	}
	for folder := file; len(c.folders) > 0; folder.Path = path.Dir(folder.Path) {
		if index, found := c.folders[folder]; found {
			return c.tables[index], true
		}
		if path.Dir(folder.Path) == folder.Path {
			break
		}
	}
	return catalog.Name{}, false
}
