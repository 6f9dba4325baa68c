package cleanup

import (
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
	for other, loadErr := range cat.Others(ctx, state.Name) {
		if loadErr != nil {
			if err := checkUnreadable(ctx, state, other, loadErr); err != nil {
				return err
			}
			continue
		}
		if sameTable(other.Metadata, state.Metadata) {
			return RefusalAbout(other, "the catalog already has this table as %s, "+
				"and cleaning up under one name would delete files that the other needs; drop %[1]s first", other.Name)
		}
	}
	return ctx.Err()
}

// checkUnreadable fails if a table that could not be loaded may be a second name for state.
func checkUnreadable(ctx context.Context, state, other catalog.State, loadErr error) error {
	if other.Location == "" {
		return loadErr
	}
	// A table that can never be loaded cannot be cleaned up either, so it is no danger.
	forGood := errors.Is(loadErr, fs.ErrNotExist) ||
		errors.Is(loadErr, fault.ErrDamaged) ||
		errors.Is(loadErr, catalog.ErrOtherFormat)
	if forGood || !catalog.SameDir(other.Location, state.Location) {
		return nil
	}

	if err := ctx.Err(); err != nil {
		return err
	}
	return RefusalAbout(other,
		"cannot tell whether the catalog already has this table as %s; try again: %s", other.Name, loadErr.Error())
}

// sameTable reports whether a and b are versions of one table.
func sameTable(a, b table.Metadata) bool { return a.TableUUID() == b.TableUUID() && sharesFiles(a, b) }

// sharesFiles tells two versions of one table, which may have moved between them,
// from a table and its copy, which has the same id but files of its own.
func sharesFiles(a, b table.Metadata) bool {
	var paths fileio.Resolver
	if paths.Dir(a.Location()) == paths.Dir(b.Location()) {
		return true
	}

	ofA := map[fileio.URI]bool{}
	for _, f := range historyFiles(a) {
		ofA[paths.File(f.Location)] = true
	}
	return slices.ContainsFunc(historyFiles(b), func(f File) bool { return ofA[paths.File(f.Location)] })
}

// historyFiles returns a table's earlier metadata files, and the files that its snapshots name.
func historyFiles(m table.Metadata) []File {
	var files []File
	for entry := range m.PreviousFiles() {
		files = append(files, File{Kind: Metadata, Location: entry.MetadataFile})
	}
	for _, s := range m.Snapshots() {
		files = append(files, namedBy(s)...)
	}
	return files
}
