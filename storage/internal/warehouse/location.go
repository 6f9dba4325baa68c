package warehouse

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// locationKey is the property of a namespace that says where its tables are created.
const locationKey = "location"

// newLocation returns the directory for a new table. Unless one is given, that is the one
// that Java would choose. If a dropped or renamed table has files there, the name gets a
// suffix, since sharing a directory with those files would block orphan removal.
func (w *Warehouse) newLocation(ctx context.Context, name catalog.Name, given string) (string, error) {
	if folders, ok := w.Catalog.(catalog.Folders); ok {
		return w.newFolder(ctx, folders, name, given)
	}
	if given != "" {
		if err := w.checkLocation(ctx, name, given); err != nil {
			return "", err
		}
		if err := checkEmpty(ctx, w.files, given); err != nil {
			return "", err
		}
		return strings.TrimRight(given, "/"), nil
	}

	parent, err := w.namespaceDir(ctx, name.Namespace)
	if err != nil {
		return "", err
	}
	if parent == "" {
		return "", fault.Errorf(fault.ErrInvalid,
			"there is no place for %s; give Sinter a warehouse, or give the table or its database a location", name)
	}
	if err := checkPortable(parent); err != nil {
		return "", err
	}

	location := fileio.MakePortable(fileio.Join(parent, name.Table))
	if err := w.checkUnreserved(name, location, "created"); err != nil {
		return "", err
	}
	return unusedLocation(ctx, w.files, location)
}

// newFolder is newLocation for a Hadoop catalog, where a table's name fixes its folder.
func (w *Warehouse) newFolder(
	ctx context.Context, folders catalog.Folders, name catalog.Name, given string,
) (string, error) {
	dir, err := folders.Folder(ctx, name)
	if err != nil {
		return "", err
	}
	var paths fileio.Resolver
	if given != "" && paths.Dir(given) != paths.Dir(dir) {
		return "", fault.Errorf(fault.ErrUnsupported,
			"a Hadoop catalog finds %s by its folder, %s, so it can have no other location", name, dir)
	}
	if err := w.checkUnreserved(name, dir, "created"); err != nil {
		return "", err
	}

	used, err := holdsFiles(ctx, w.files, dir)
	if !used {
		return dir, err
	}
	// The files may be those of a table that someone has just created, which makes a clearer error.
	if err := w.checkFree(ctx, name); err != nil {
		return "", err
	}
	return "", fault.Errorf(fault.ErrRefused,
		"%s holds files, which orphan removal would delete, and a Hadoop catalog has no other place for %s; "+
			"unless someone is creating that table, move them away", dir, name)
}

// namespaceDir returns the directory in which the tables of a namespace are created, or "" if none is known.
func (w *Warehouse) namespaceDir(ctx context.Context, namespace string) (string, error) {
	properties, err := w.Catalog.NamespaceProperties(ctx, namespace)
	if err != nil {
		return "", err
	}
	if dir := properties[locationKey]; dir != "" {
		return dir, nil
	}
	if w.root == "" {
		return "", nil
	}

	dir := fileio.Join(w.root, namespace)
	// Changing a character of the warehouse's own path would lead out of the warehouse.
	if fileio.Portable(w.root) {
		dir = fileio.MakePortable(dir)
	}
	return dir, nil
}

// unusedLocation returns location, with a random suffix if some table has left files there.
func unusedLocation(ctx context.Context, files fileio.FS, location string) (string, error) {
	for _, dir := range []string{"metadata", "data"} {
		used, err := holdsFiles(ctx, files, fileio.Join(location, dir))
		if err != nil {
			return "", err
		}
		if used {
			return location + "-" + uuid.NewString()[:8], nil
		}
	}
	return location, nil
}

func holdsFiles(ctx context.Context, files fileio.FS, dir string) (bool, error) {
	skipNone := func(string) bool { return false }
	return fileio.HoldsFiles(ctx, files, dir, skipNone)
}

// checkLocation refuses a directory for a new table in which orphan removal would meet the files of others.
func (w *Warehouse) checkLocation(ctx context.Context, name catalog.Name, dir string) error {
	if err := checkAbsolute(dir); err != nil {
		return err
	}
	return w.CheckOwns(ctx, name, dir, "created")
}

// CheckOwns refuses a directory that may hold files other than those of the named table,
// which need not exist. The error says that nothing was done, with a word such as "removed".
func (w *Warehouse) CheckOwns(ctx context.Context, name catalog.Name, dir, done string) error {
	if err := cleanup.CheckNotTrash(dir); err != nil {
		return err
	}
	if err := w.checkUnreserved(name, dir, done); err != nil {
		return err
	}
	return cleanup.CheckOverlap(ctx, w.Catalog, name, dir, done)
}

// checkUnreserved refuses a directory that holds, or lies among, Sinter's own files.
func (w *Warehouse) checkUnreserved(name catalog.Name, dir, done string) error {
	var paths fileio.Resolver
	candidate := paths.Dir(dir)
	// A reserved directory that has the whole warehouse in it must have tables in it too.
	liesIn := func(reserved fileio.URI) bool {
		return reserved.Contains(candidate) && !reserved.Contains(paths.Dir(w.root))
	}
	refusal := func(reserved string) error {
		return fault.Errorf(fault.ErrRefused,
			"%s overlaps %s, where Sinter keeps its own files, so nothing was %s; give a location that only %s uses",
			dir, reserved, done, name)
	}

	for _, reserved := range w.reserved {
		u := paths.Dir(reserved)
		if candidate.Contains(u) || liesIn(u) {
			return refusal(reserved)
		}
	}

	// A directory in the place of a file that SQLite keeps beside the catalog would make the
	// catalog unreadable. One that holds the catalog is for cleanup.CheckOverlap to refuse.
	file := w.Catalog.File()
	if file == "" {
		return nil
	}
	for _, reserved := range []string{file + "-journal", file + "-wal", file + "-shm"} {
		if liesIn(paths.Dir(reserved)) {
			return refusal(reserved)
		}
	}
	return nil
}

func checkEmpty(ctx context.Context, files fileio.FS, dir string) error {
	used, err := holdsFiles(ctx, files, dir)
	if !used {
		return err
	}
	refusal := fault.Errorf(fault.ErrRefused, "%s holds files, which orphan removal would delete; "+
		"give an empty directory, or CALL register_table or add_files to adopt them", dir)
	return errors.Join(err, refusal)
}

// checkAbsolute refuses a location that would not mean the same to every engine.
func checkAbsolute(dir string) error {
	u := fileio.Parse(dir)
	if u.Local() && !path.IsAbs(u.Path) {
		return fault.Errorf(fault.ErrInvalid, "the location %q is not an absolute path", dir)
	}
	return checkPortable(dir)
}

// checkPortable refuses a location that Spark would cut short.
func checkPortable(dir string) error {
	if fileio.Portable(dir) {
		return nil
	}
	// What follows a "?" may be a signature, so the message does not repeat it.
	shown := dir[:strings.IndexAny(dir, "?#")+1]
	return fault.Errorf(fault.ErrInvalid,
		`the location %s… has a "?" or "#", with which Spark could not read a table there; give one without`, shown)
}
