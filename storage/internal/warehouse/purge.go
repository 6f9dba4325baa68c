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

// Purge drops the table and then deletes the files that its metadata reaches, which
// it returns. It does neither if anyone else may need one of them, or, with
// fault.ErrConflict, if the table has changed since t was loaded. A REST catalog's server
// deletes the files itself, in its own time, so then it returns none.
func (w *Warehouse) Purge(ctx context.Context, t *loaded.Table) ([]cleanup.Garbage, error) {
	m := t.State.Metadata
	guard := t.Guard().At(m)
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
	if folders, ok := w.Catalog.(catalog.Folders); ok {
		return w.purgeFolder(ctx, t, folders, files)
	}
	if err := w.Catalog.DropAt(ctx, t.State); err != nil {
		return nil, notDropped(t, err)
	}
	if t.Served() && !t.KeepsDeleted() {
		return nil, nil
	}
	// Nothing would ever find the files again, so this is not given up half way.
	cleanup.Dispose(context.WithoutCancel(ctx), files, 0, t.State.Files.RemoveMany)
	t.State.Files.RemoveEmptyDirs(m.Location())
	return files, nil
}

func notDropped(t *loaded.Table, err error) error {
	if errors.Is(err, catalog.ErrStale) {
		return fault.Errorf(fault.ErrConflict, "%s changed meanwhile, so it was not dropped; try again", t.Name())
	}
	return err
}

const withoutPurge = "so nothing was dropped; DROP TABLE without PURGE leaves all files"

// checkManaged refuses files that register_table or add_files may have brought in,
// whose first owner no catalog of ours knows.
func (w *Warehouse) checkManaged(ctx context.Context, t *loaded.Table, files []cleanup.Garbage) error {
	m := t.State.Metadata
	home, err := w.home(ctx, t.Name().Namespace)
	if err != nil {
		return err
	}
	var paths fileio.Resolver
	own := paths.Dir(m.Location())
	holds := func(dir string) bool { return dir != "" && paths.Dir(dir).Contains(own) }
	server, served := t.Catalog().(catalog.Server)
	if !holds(home) && !holds(w.root) && (!served || !server.Owns(m.Location())) {
		return fault.Errorf(fault.ErrRefused, "%s is at %s, outside the warehouse, where another catalog may use it, %s", t.Name(), m.Location(), withoutPurge)
	}
	owned := cleanup.Owned(m)
	for _, f := range files {
		if !owned(f.Location) {
			return fault.Errorf(fault.ErrRefused, "%s has %s, which is outside its directories and may be another table's, %s", t.Name(), f.Location, withoutPurge)
		}
	}
	return nil
}

// purgeFolder drops a table and deletes its files where its folder has gone. In
// the old place, the same names may at once be those of a new table.
func (w *Warehouse) purgeFolder(ctx context.Context, t *loaded.Table, folders catalog.Folders, files []cleanup.Garbage) ([]cleanup.Garbage, error) {
	if err := w.checkMovable(ctx, folders, t.Name()); err != nil {
		return nil, err
	}
	var paths fileio.Resolver
	own := paths.Dir(t.State.Metadata.Location())
	before := make([]fileio.URI, len(files))
	for i, f := range files {
		before[i] = paths.File(f.Location)
	}
	to, err := folders.MoveAway(ctx, t.State)
	if err != nil {
		return nil, notDropped(t, err)
	}
	for i, u := range before {
		if own.Contains(u) {
			files[i].Location = fileio.Join(to, strings.TrimPrefix(u.Path, own.Path))
		}
	}
	ctx = context.WithoutCancel(ctx)
	fs := t.State.Files
	cleanup.Dispose(ctx, files, 0, fs.RemoveMany)
	// What cannot be listed or removed stays with the table's orphans, in the moved folder.
	rest, _ := fs.List(ctx, fileio.Join(to, "metadata"), func(name string) bool {
		return name != catalog.HintFile && catalog.FolderVersion(name) < 0
	})
	for _, f := range rest {
		_ = fs.Remove(ctx, f.Location)
	}
	fs.RemoveEmptyDirs(to)
	return files, nil
}
