package cleanup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// CheckOverlap refuses a directory that holds, or lies in, the files of another
// table of the catalog, or that holds the catalog itself. Its error says that
// nothing was done, such as "removed".
func CheckOverlap(ctx context.Context, cat catalog.Catalog, own catalog.Name, dir, done string) error {
	var paths fileio.Resolver
	root := paths.Dir(dir)
	if file := cat.File(); file != "" && root.Contains(paths.Dir(file)) {
		return fault.Errorf(fault.ErrRefused, "%s holds the catalog, %s, so nothing was %s; give a location that only %s uses", dir, file, done, own)
	}
	for other, err := range cat.Others(ctx, own) {
		var dirs []string
		switch {
		case err == nil:
			dirs = []string{other.Metadata.Location(), naming.DataDir(other.Metadata), catalog.MetadataDir(other.Metadata)}
		case errors.Is(err, catalog.ErrOtherFormat):
			dirs = []string{other.Location}
		case other.Location != "" && errors.Is(err, fs.ErrNotExist):
			// The table's files are gone, or soon will be. All that is known of it is where it was.
			was := fileio.Parse(other.Location)
			was.Path = path.Dir(path.Dir(was.Path))
			dirs = []string{was.String()}
		case other.Location != "" && Elsewhere(other.Location, err, dir):
			continue
		case other.Name == catalog.Name{}:
			return cmp.Or(ctx.Err(), fault.Errorf(fault.ErrRefused, "cannot tell whether another table has files in %s, so nothing was %s: %s", dir, done, err.Error()))
		default:
			// Only the text is kept, so that the other table's damage does not pass for this one's.
			return cmp.Or(ctx.Err(), refusal(other, "cannot tell whether another table has files in %s, so nothing was %s; repair or drop that table: %s", dir, done, err.Error()))
		}
		for _, theirs := range dirs {
			if u := paths.Dir(theirs); root.Contains(u) || u.Contains(root) {
				return refusal(other, "%s overlaps %s, where table %s keeps files, so nothing was %s; give a location that only %s uses",
					dir, theirs, other.Name, done, own)
			}
		}
	}
	return nil
}

// Elsewhere reports whether the error of reading a table's metadata file says that it
// is in a store that is closed to us, and that store is not the disk or bucket of any of dirs.
func Elsewhere(file string, err error, dirs ...string) bool {
	u := fileio.Parse(file)
	return !u.Local() && (errors.Is(err, fault.ErrUnsupported) || errors.Is(err, fs.ErrPermission)) &&
		!slices.ContainsFunc(dirs, func(dir string) bool { return u.Beside(fileio.Parse(dir)) })
}

// CheckForeign refuses unreferenced files among which is the metadata of another
// table, which some other catalog may know.
func CheckForeign(ctx context.Context, state catalog.State, unreferenced []fileio.Info) error {
	var paths fileio.Resolver
	own := state.Metadata
	ownDir := paths.Dir(catalog.MetadataDir(own))
	var candidates []fileio.Info
	for _, f := range unreferenced {
		if isMetadata(f.Location) {
			candidates = append(candidates, f)
		}
	}
	owners, err := identifyAll(ctx, state.Files, candidates)
	if err != nil {
		return err
	}
	for i, f := range candidates {
		// A file without an id is a torn write or litter. It cannot be a live table's.
		id := owners[i].UUID
		location := owners[i].Location
		ours := strings.EqualFold(id, own.TableUUID().String())
		// A copy of the table has its id, but a metadata directory of its own.
		copied := ours && !ownDir.Contains(paths.File(f.Location)) && paths.Dir(location) != paths.Dir(own.Location())
		if id != "" && !ours || copied {
			return fault.Errorf(fault.ErrRefused, "%s is the metadata of another table (uuid %s, at %s), so nothing was removed; move that table away, or delete its metadata files if it is dead",
				f.Location, id, location)
		}
		if ours && catalog.FolderVersion(state.Location) >= 0 && numbered.MatchString(path.Base(f.Location)) {
			return fault.Errorf(fault.ErrRefused, "%s shows that another kind of catalog has committed to %s, so nothing was removed; "+
				"use that catalog, or delete its metadata files if the table has left it", f.Location, state.Name)
		}
	}
	return nil
}

// numbered matches the names that all catalogs but Hadoop's give to metadata files.
var numbered = regexp.MustCompile(`^\d+(-[[:xdigit:]]+){5}\.`)

func identifyAll(ctx context.Context, files fileio.FS, listed []fileio.Info) ([]catalog.Identity, error) {
	owners := make([]catalog.Identity, len(listed))
	return owners, snapshot.Each(progress.With(ctx, nil), listed, func(ctx context.Context, i int, f fileio.Info) (err error) {
		snapshot.Await(ctx, f.Location, 0)
		owners[i], err = catalog.Identify(ctx, files, f.Location)
		return err
	})
}
