package warehouse

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// newLocation is Java's choice, unless a dropped or renamed table has files
// there: sharing a directory with those would block orphan removal.
func (w *Warehouse) newLocation(ctx context.Context, name catalog.Name, given string) (string, error) {
	if folders, ok := w.Catalog.(catalog.Folders); ok {
		return w.newFolder(ctx, folders, name, given)
	}
	if given != "" {
		if err := w.checkLocation(ctx, name, given); err != nil {
			return "", err
		}
		return strings.TrimRight(given, "/"), checkEmpty(ctx, w.files, given)
	}
	home, err := w.home(ctx, name.Namespace)
	if err != nil {
		return "", err
	}
	if home == "" {
		return "", fault.Errorf(fault.ErrInvalid, "there is no place for %s; give Sinter a warehouse, or give the table or its database a location", name)
	}
	if err := checkPortable(home); err != nil {
		return "", err
	}
	location := fileio.MakePortable(fileio.Join(home, name.Table))
	if err := w.checkUnreserved(name, location, "created"); err != nil {
		return "", err
	}
	return unusedLocation(ctx, w.files, location)
}

func unusedLocation(ctx context.Context, fs fileio.FS, location string) (string, error) {
	for _, dir := range []string{"metadata", "data"} {
		if used, err := holdsFiles(ctx, fs, fileio.Join(location, dir)); err != nil {
			return "", err
		} else if used {
			return location + "-" + uuid.NewString()[:8], nil
		}
	}
	return location, nil
}

const locationKey = "location"

// home returns the directory in which the tables of a namespace are created, or "" if none is known.
func (w *Warehouse) home(ctx context.Context, namespace string) (string, error) {
	props, err := w.Catalog.NamespaceProperties(ctx, namespace)
	if w.root == "" {
		return props[locationKey], err
	}
	home := fileio.Join(w.root, namespace)
	if fileio.Portable(w.root) { // Else it would leave the warehouse.
		home = fileio.MakePortable(home)
	}
	return cmp.Or(props[locationKey], home), err
}

func holdsFiles(ctx context.Context, fs fileio.FS, dir string) (bool, error) {
	files, err := fs.List(ctx, dir, func(string) bool { return false })
	return len(files) > 0, err
}

// checkLocation refuses a directory in which orphan removal would meet the files of others.
func (w *Warehouse) checkLocation(ctx context.Context, name catalog.Name, dir string) error {
	if err := checkAbsolute(dir); err != nil {
		return err
	}
	return w.CheckOwns(ctx, name, dir, "created")
}

func checkEmpty(ctx context.Context, fs fileio.FS, dir string) error {
	used, err := holdsFiles(ctx, fs, dir)
	if used {
		err = errors.Join(err, fault.Errorf(fault.ErrRefused,
			"%s holds files, which orphan removal would delete; give an empty directory, or CALL register_table or add_files to adopt them", dir))
	}
	return err
}

func checkAbsolute(dir string) error {
	if u := fileio.Parse(dir); u.Local() && !path.IsAbs(u.Path) {
		return fault.Errorf(fault.ErrInvalid, "the location %q is not an absolute path", dir)
	}
	return checkPortable(dir)
}

// checkPortable does not repeat what follows a "?", which may be a signature.
func checkPortable(dir string) error {
	if !fileio.Portable(dir) {
		return fault.Errorf(fault.ErrInvalid, `the location %s… has a "?" or "#", with which Spark could not read a table there; give one without`, dir[:strings.IndexAny(dir, "?#")+1])
	}
	return nil
}

// newFolder is newLocation where there is no choice.
func (w *Warehouse) newFolder(ctx context.Context, folders catalog.Folders, name catalog.Name, given string) (string, error) {
	dir, err := folders.Folder(ctx, name)
	if err != nil {
		return "", err
	}
	var paths fileio.Resolver
	if given != "" && paths.Dir(given) != paths.Dir(dir) {
		return "", fault.Errorf(fault.ErrUnsupported, "a Hadoop catalog finds %s by its folder, %s, so it can have no other location", name, dir)
	}
	if err := w.checkUnreserved(name, dir, "created"); err != nil {
		return "", err
	}
	used, err := holdsFiles(ctx, w.files, dir)
	if !used {
		return dir, err
	}
	if err := w.checkFree(ctx, name); err != nil {
		return "", err
	}
	return "", fault.Errorf(fault.ErrRefused, "%s holds files, which orphan removal would delete, and a Hadoop catalog has no other place for %s; "+
		"unless someone is creating that table, move them away", dir, name)
}

// CheckOwns is that of a table which need not exist. Its error says that nothing was done.
func (w *Warehouse) CheckOwns(ctx context.Context, name catalog.Name, dir, done string) error {
	if err := cleanup.CheckNotTrash(dir); err != nil {
		return err
	}
	if err := w.checkUnreserved(name, dir, done); err != nil {
		return err
	}
	return cleanup.CheckOverlap(ctx, w.Catalog, name, dir, done)
}

// checkUnreserved refuses a directory among Sinter's own files. One in the place
// of a file that SQLite keeps beside the catalog would make that unreadable.
func (w *Warehouse) checkUnreserved(name catalog.Name, dir, done string) error {
	var paths fileio.Resolver
	all := slices.Clone(w.reserved)
	if file := w.Catalog.File(); file != "" {
		all = append(all, file+"-journal", file+"-wal", file+"-shm")
	}
	for i, reserved := range all {
		// One that has the whole warehouse in it has tables in it too.
		// A dir that holds the catalog is for CheckOverlap to refuse.
		own := paths.Dir(reserved)
		root := paths.Dir(dir)
		if i < len(w.reserved) && root.Contains(own) || own.Contains(root) && !own.Contains(paths.Dir(w.root)) {
			return fault.Errorf(fault.ErrRefused, "%s overlaps %s, where Sinter keeps its own files, so nothing was %s; give a location that only %s uses", dir, reserved, done, name)
		}
	}
	return nil
}
