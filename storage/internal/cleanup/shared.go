package cleanup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// CheckUnique refuses a table that the catalog has under another name. It loads every table.
func CheckUnique(ctx context.Context, cat catalog.Catalog, state catalog.State) error {
	for other, err := range cat.Others(ctx, state.Name) {
		switch {
		case err != nil && other.Location == "":
			return err
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fault.ErrDamaged), errors.Is(err, catalog.ErrOtherFormat):
			// A table that cannot be loaded cannot be cleaned up either.
		case err != nil && catalog.SameDir(other.Location, state.Location):
			return cmp.Or(ctx.Err(), refusal(other, "cannot tell whether the catalog already has this table as %s; try again: %s", other.Name, err.Error()))
		case err != nil:
		case sameTable(other.Metadata, state.Metadata):
			return refusal(other, "the catalog already has this table as %s, and cleaning up under one name would delete files that the other needs; drop %[1]s first", other.Name)
		}
	}
	return ctx.Err()
}

// refusal is an error that names another table, which not every user may know of.
func refusal(other catalog.State, format string, args ...any) error {
	return fault.About(other.Name.Namespace, other.Name.Table, fault.Errorf(fault.ErrRefused, format, args...))
}

func sameTable(a, b table.Metadata) bool { return a.TableUUID() == b.TableUUID() && sharesFiles(a, b) }

// sharesFiles tells two versions of one table, which may have moved between them,
// from a table and its copy.
func sharesFiles(a, b table.Metadata) bool {
	var paths fileio.Resolver
	shared := map[fileio.URI]bool{}
	for _, s := range a.Snapshots() {
		shared[paths.File(s.ManifestList)] = true
	}
	for entry := range a.PreviousFiles() {
		shared[paths.File(entry.MetadataFile)] = true
	}
	for entry := range b.PreviousFiles() {
		if shared[paths.File(entry.MetadataFile)] {
			return true
		}
	}
	return paths.Dir(a.Location()) == paths.Dir(b.Location()) ||
		slices.ContainsFunc(b.Snapshots(), func(s table.Snapshot) bool { return shared[paths.File(s.ManifestList)] })
}

// CheckUnshared refuses files that another table of the catalog uses. It reads the manifests of
// all of them, since an import leaves no other trace. Its error ends in the words of outcome.
func (g Guard) CheckUnshared(ctx context.Context, locations []string, outcome string) error {
	if len(locations) == 0 {
		return nil
	}
	var paths fileio.Resolver
	own := make(map[fileio.URI]bool, len(locations))
	for _, location := range locations {
		own[paths.File(location)] = true
	}
	for other, err := range g.Catalog.Others(ctx, g.Table.Name) {
		var theirs []File
		switch {
		case err == nil:
			theirs, err = AllFiles(ctx, other)
		case errors.Is(err, catalog.ErrOtherFormat):
			// It has no list of files, so it may use any in its folder.
			dir := paths.Dir(other.Location)
			if i := slices.IndexFunc(locations, func(location string) bool { return dir.Contains(paths.File(location)) }); i >= 0 {
				theirs = []File{{Location: locations[i]}}
			}
			err = nil
		case other.Location != "" && (errors.Is(err, fs.ErrNotExist) || Elsewhere(other.Location, err, Roots(g.Table.Metadata)...)):
			continue // It is gone, or on another store.
		}
		if err != nil {
			// Only the text is kept, so that the other table's damage does not pass for this one's.
			return cmp.Or(ctx.Err(), refusal(other, "cannot tell whether %s shares files with %s (%s), %s", other.Name, g.Table.Name, err.Error(), outcome))
		}
		for _, f := range theirs {
			if slices.ContainsFunc(paths.Needs(f.Location), func(u fileio.URI) bool { return own[u] }) {
				return refusal(other, "%s also uses %s, %s", other.Name, f.Location, outcome)
			}
		}
	}
	return nil
}

// AllFiles returns every file of a table. With an error, it returns those that it has found.
func AllFiles(ctx context.Context, state catalog.State) ([]File, error) {
	files, err := NewWalker(state.Files).Reach(ctx, state.Metadata, state.Metadata.Snapshots())
	for entry := range state.Metadata.PreviousFiles() {
		files = append(files, File{Kind: Metadata, Location: entry.MetadataFile})
	}
	return append(files, File{Kind: Metadata, Location: state.Location}), err
}
