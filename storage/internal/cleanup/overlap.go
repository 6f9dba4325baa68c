package cleanup

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
)

// CheckOverlap refuses a directory that holds, or lies in, the files of another
// table of the catalog, or that holds the catalog itself. Its error says that
// nothing was done, with a word such as "removed".
func CheckOverlap(ctx context.Context, cat catalog.Catalog, own catalog.Name, dir, done string) error {
	var paths fileio.Resolver
	root := paths.Dir(dir)
	if file := cat.File(); file != "" && root.Contains(paths.Dir(file)) {
		return fault.Errorf(fault.ErrRefused,
			"%s holds the catalog, %s, so nothing was %s; give a location that only %s uses", dir, file, done, own)
	}

	for other, loadErr := range cat.Others(ctx, own) {
		dirs, known := dirsOf(other, loadErr, dir)
		if !known {
			return cannotTellOverlap(ctx, other, loadErr, dir, done)
		}
		for _, theirs := range dirs {
			u := paths.Dir(theirs)
			if root.Contains(u) || u.Contains(root) {
				return RefusalAbout(other,
					"%s overlaps %s, where table %s keeps files, so nothing was %s; give a location that only %s uses",
					dir, theirs, other.Name, done, own)
			}
		}
	}
	return nil
}

// dirsOf returns those directories of another table that could overlap dir. loadErr is
// the error of loading that table, which may leave its directories unknown.
func dirsOf(other catalog.State, loadErr error, dir string) (dirs []string, known bool) {
	switch {
	case loadErr == nil:
		m := other.Metadata
		return []string{m.Location(), naming.DataDir(m), catalog.MetadataDir(m)}, true
	case errors.Is(loadErr, catalog.ErrOtherFormat):
		return []string{other.Location}, true
	case other.Location == "":
		return nil, false
	case errors.Is(loadErr, fs.ErrNotExist):
		// The table's files are gone, or soon will be. All that is known of it is where its metadata file was.
		was := fileio.Parse(other.Location)
		was.Path = path.Dir(path.Dir(was.Path))
		return []string{was.String()}, true
	default:
		return nil, inOtherStore(other.Location, loadErr, dir)
	}
}

// cannotTellOverlap is the refusal for another table that cannot be loaded. It keeps only the
// text of loadErr, so that the other table's damage is not taken for this one's.
func cannotTellOverlap(ctx context.Context, other catalog.State, loadErr error, dir, done string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if other.Name == (catalog.Name{}) {
		return fault.Errorf(fault.ErrRefused,
			"cannot tell whether another table has files in %s, so nothing was %s: %s", dir, done, loadErr.Error())
	}
	return RefusalAbout(other,
		"cannot tell whether another table has files in %s, so nothing was %s; repair or drop that table: %s",
		dir, done, loadErr.Error())
}

// inOtherStore reports whether a table's metadata file could not be read because it is in a
// store that is closed to us, and that store is not the disk or bucket of any of dirs.
func inOtherStore(file string, readErr error, dirs ...string) bool {
	u := fileio.Parse(file)
	closed := errors.Is(readErr, fault.ErrUnsupported) || errors.Is(readErr, fs.ErrPermission)
	if u.Local() || !closed {
		return false
	}
	sameStore := func(dir string) bool { return u.Beside(fileio.Parse(dir)) }
	return !slices.ContainsFunc(dirs, sameStore)
}
