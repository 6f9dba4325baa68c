package warehouse

import (
	"context"
	"errors"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// withoutPurge ends the message of a purge that is refused.
const withoutPurge = "so nothing was dropped; DROP TABLE without PURGE leaves all files"

// Purge drops a table, and then deletes and returns the files that its metadata reaches.
// It does neither if anyone else may need one of them, or if the table has changed
// since t was loaded. It returns no files if the catalog's server deletes them.
func (w *Warehouse) Purge(ctx context.Context, t *loaded.Table) ([]cleanup.Garbage, error) {
	files, err := w.planPurge(ctx, t)
	if err != nil {
		return nil, err
	}
	if folders, ok := w.Catalog.(catalog.Folders); ok {
		return w.purgeFolder(ctx, t, folders, files)
	}

	if err := w.Catalog.DropAt(ctx, t.State); err != nil {
		return nil, notDropped(t, err)
	}
	if t.Served() && !t.KeepsDeleted() {
		return nil, nil
	}
	// Nothing would ever find the files again, so a cancellation must not stop this half way.
	cleanup.Dispose(context.WithoutCancel(ctx), files, 0, t.State.Files.RemoveMany)
	t.State.Files.RemoveEmptyDirs(t.Metadata().Location())
	return files, nil
}

// planPurge returns all files of a table, if every guard agrees that they are its alone.
func (w *Warehouse) planPurge(ctx context.Context, t *loaded.Table) ([]cleanup.Garbage, error) {
	guard := t.Guard()
	if err := guard.CheckSettings(); err != nil {
		return nil, err
	}
	all, err := cleanup.AllFiles(ctx, t.State)
	if err != nil {
		return nil, err
	}
	files := cleanup.AsGarbage(all)

	if err := w.checkManaged(ctx, t, files); err != nil {
		return nil, err
	}
	if err := guard.CheckUnshared(ctx, cleanup.Locations(files), withoutPurge); err != nil {
		return nil, err
	}
	if err := guard.Check(ctx); err != nil {
		return nil, err
	}
	return files, nil
}

// checkManaged refuses a table, or a file of it, that register_table or add_files may have
// brought in from elsewhere. This catalog cannot tell whether their first owner needs them.
func (w *Warehouse) checkManaged(ctx context.Context, t *loaded.Table, files []cleanup.Garbage) error {
	m := t.Metadata()
	namespaceDir, err := w.namespaceDir(ctx, t.Name().Namespace)
	if err != nil {
		return err
	}

	var paths fileio.Resolver
	location := paths.Dir(m.Location())
	liesIn := func(dir string) bool { return dir != "" && paths.Dir(dir).Contains(location) }
	server, served := w.Catalog.(catalog.Server)
	managed := liesIn(namespaceDir) || liesIn(w.root) || (served && server.Owns(m.Location()))
	if !managed {
		return fault.Errorf(fault.ErrRefused,
			"%s is at %s, outside the warehouse, where another catalog may use it, %s",
			t.Name(), m.Location(), withoutPurge)
	}

	owned := cleanup.Owned(m)
	for _, f := range files {
		if !owned(f.Location) {
			return fault.Errorf(fault.ErrRefused,
				"%s has %s, which is outside its directories and may be another table's, %s",
				t.Name(), f.Location, withoutPurge)
		}
	}
	return nil
}

// purgeFolder purges a table of a Hadoop catalog. It moves the folder away and deletes the
// files in their new place. In the old place, the same names may at once be a new table's.
func (w *Warehouse) purgeFolder(
	ctx context.Context, t *loaded.Table, folders catalog.Folders, files []cleanup.Garbage,
) ([]cleanup.Garbage, error) {
	if err := w.checkMovable(ctx, folders, t.Name()); err != nil {
		return nil, err
	}

	// Links can be resolved only while the folder is still in its place.
	var paths fileio.Resolver
	oldFolder := paths.Dir(t.Metadata().Location())
	resolved := make([]fileio.URI, len(files))
	for i, f := range files {
		resolved[i] = paths.File(f.Location)
	}

	newFolder, err := folders.MoveAway(ctx, t.State)
	if err != nil {
		return nil, notDropped(t, err)
	}
	for i, u := range resolved {
		if oldFolder.Contains(u) {
			files[i].Location = fileio.Join(newFolder, strings.TrimPrefix(u.Path, oldFolder.Path))
		}
	}

	ctx = context.WithoutCancel(ctx)
	store := t.State.Files
	cleanup.Dispose(ctx, files, 0, store.RemoveMany)
	removeVersionFiles(ctx, store, fileio.Join(newFolder, "metadata"))
	store.RemoveEmptyDirs(newFolder)
	return files, nil
}

// removeVersionFiles removes the version hint, and the numbered metadata files that had left the
// table's log. What cannot be listed or removed stays in the moved folder, with the table's orphans.
func removeVersionFiles(ctx context.Context, store fileio.FS, metadataDir string) {
	skip := func(name string) bool { return name != catalog.HintFile && catalog.FolderVersion(name) < 0 }
	listed, _ := store.List(ctx, metadataDir, skip)
	for _, f := range listed {
		_ = store.Remove(ctx, f.Location)
	}
}

// notDropped explains the error of a drop that was to happen only if the table had not changed.
func notDropped(t *loaded.Table, err error) error {
	if errors.Is(err, catalog.ErrStale) {
		return fault.Errorf(fault.ErrConflict, "%s changed meanwhile, so it was not dropped; try again", t.Name())
	}
	return err
}
