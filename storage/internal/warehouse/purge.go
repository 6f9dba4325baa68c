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
	"github.com/sinter/sinter/storage/internal/spill"
)

// withoutPurge ends the message of a purge that is refused.
const withoutPurge = "so nothing was dropped; DROP TABLE without PURGE leaves all files"

// Purge drops a table, and then deletes the files that its metadata reaches. It does
// neither if anyone else may need one of them, or if the table has changed since t
// was loaded. The disposal is empty if the catalog's server deletes the files.
func (w *Warehouse) Purge(ctx context.Context, t *loaded.Table) (cleanup.Disposal, error) {
	files, err := w.planPurge(ctx, t)
	if err != nil {
		return cleanup.Disposal{}, err
	}
	if folders, ok := w.Catalog.(catalog.Folders); ok {
		return w.purgeFolder(ctx, t, folders, files)
	}

	if err := w.Catalog.DropAt(ctx, t.State); err != nil {
		return cleanup.Disposal{}, notDropped(t, err)
	}
	if t.Served() && !t.KeepsDeleted() {
		return cleanup.Disposal{}, nil
	}
	// Nothing would ever find the files again, so a cancellation must not stop this half way.
	disposal := cleanup.Dispose(context.WithoutCancel(ctx), files, 0, t.State.Files.RemoveMany)
	t.State.Files.RemoveEmptyDirs(t.Metadata().Location())
	return disposal, nil
}

// planPurge returns all files of a table, if every guard agrees that they are its alone.
func (w *Warehouse) planPurge(ctx context.Context, t *loaded.Table) (*cleanup.List, error) {
	guard := t.Guard()
	if err := guard.CheckSettings(); err != nil {
		return nil, err
	}
	all, err := cleanup.FileSet(ctx, func(add func(cleanup.File) error) error {
		return cleanup.WalkTable(ctx, t.State, add)
	})
	if err != nil {
		return nil, err
	}
	defer all.Close()
	files := new(cleanup.List)
	if err := cleanup.EachToDelete(ctx, all, files.Add); err != nil {
		return nil, err
	}

	if err := w.checkManaged(ctx, t, files); err != nil {
		return nil, err
	}
	if err := guard.CheckUnshared(ctx, all, withoutPurge); err != nil {
		return nil, err
	}
	if err := guard.Check(ctx); err != nil {
		return nil, err
	}
	return files, nil
}

// checkManaged refuses a table, or a file of it, that register_table or add_files may have
// brought in from elsewhere. This catalog cannot tell whether their first owner needs them.
func (w *Warehouse) checkManaged(ctx context.Context, t *loaded.Table, files *cleanup.List) error {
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
	return files.Each(ctx, func(f cleanup.File) error {
		if owned(f.Location) {
			return nil
		}
		return fault.Errorf(fault.ErrRefused,
			"%s has %s, which is outside its directories and may be another table's, %s",
			t.Name(), f.Location, withoutPurge)
	})
}

// purgeFolder purges a table of a Hadoop catalog. It moves the folder away and deletes the
// files in their new place. In the old place, the same names may at once be a new table's.
func (w *Warehouse) purgeFolder(
	ctx context.Context, t *loaded.Table, folders catalog.Folders, files *cleanup.List,
) (cleanup.Disposal, error) {
	if err := w.checkMovable(ctx, folders, t.Name()); err != nil {
		return cleanup.Disposal{}, err
	}

	// Links can be resolved only while the folder is still in its place.
	var paths fileio.Resolver
	oldFolder := paths.Dir(t.Metadata().Location())
	moved := new(movedFiles)
	defer moved.files.Close()
	err := files.Each(ctx, func(f cleanup.File) error {
		placed := placedFile{File: f}
		if u := paths.File(f.Location); oldFolder.Contains(u) {
			placed.InFolder = strings.TrimPrefix(u.Path, oldFolder.Path)
		}
		return moved.files.Add(placed)
	})
	if err != nil {
		return cleanup.Disposal{}, err
	}

	moved.folder, err = folders.MoveAway(ctx, t.State)
	if err != nil {
		return cleanup.Disposal{}, notDropped(t, err)
	}

	ctx = context.WithoutCancel(ctx)
	store := t.State.Files
	disposal := cleanup.Dispose(ctx, moved, 0, store.RemoveMany)
	removeVersionFiles(ctx, store, fileio.Join(moved.folder, "metadata"))
	store.RemoveEmptyDirs(moved.folder)
	return disposal, nil
}

// movedFiles are the files of a table whose folder has moved. They implement cleanup.Garbage.
type movedFiles struct {
	files  spill.List[placedFile]
	folder string // where it is now
}

// A placedFile is a file with its path in the table's folder, which is empty if it lies elsewhere.
type placedFile struct {
	File     cleanup.File
	InFolder string
}

func (m *movedFiles) Len() int { return m.files.Len() }

func (m *movedFiles) Each(ctx context.Context, visit func(cleanup.File) error) error {
	return m.files.Each(ctx, func(placed placedFile) error {
		if placed.InFolder != "" {
			placed.File.Location = fileio.Join(m.folder, placed.InFolder)
		}
		return visit(placed.File)
	})
}

// removeVersionFiles removes the version hint, and the numbered metadata files that had left the
// table's log. What cannot be listed or removed stays in the moved folder, with the table's orphans.
func removeVersionFiles(ctx context.Context, store fileio.FS, metadataDir string) {
	skip := func(name string) bool { return name != catalog.HintFile && catalog.FolderVersion(name) < 0 }
	_ = store.Walk(ctx, metadataDir, skip, func(f fileio.Info) error {
		_ = store.Remove(ctx, f.Location)
		return nil
	})
}

// notDropped explains the error of a drop that was to happen only if the table had not changed.
func notDropped(t *loaded.Table, err error) error {
	if errors.Is(err, catalog.ErrStale) {
		return fault.Errorf(fault.ErrConflict, "%s changed meanwhile, so it was not dropped; try again", t.Name())
	}
	return err
}
