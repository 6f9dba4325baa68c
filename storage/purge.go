package storage

import (
	"context"
	"errors"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// Purge drops the table and then deletes the files that its metadata reaches, which
// it returns. It does neither if anyone else may need one of them, or, with
// ErrConflict, if the table has changed since t was loaded. A REST catalog's server
// deletes the files itself, in its own time, so then it returns none.
func (t *Table) Purge(ctx context.Context) ([]Garbage, error) {
	c := t.catalog
	m := t.state.Metadata
	guard := t.guard(m)
	if err := guard.CheckSettings(); err != nil {
		return nil, err
	}
	all, err := cleanup.AllFiles(ctx, t.state)
	if err != nil {
		return nil, err
	}
	files := asGarbage(all)
	if err := t.checkManaged(ctx, files); err != nil {
		return nil, err
	}
	if err := guard.CheckUnshared(ctx, locationsOf(files), withoutPurge); err != nil {
		return nil, err
	}
	if err := guard.Check(ctx); err != nil {
		return nil, err
	}
	if folders, ok := c.tables.(catalog.Folders); ok {
		return t.purgeFolder(ctx, folders, files)
	}
	if err := c.tables.DropAt(ctx, t.state); err != nil {
		return nil, t.notDropped(err)
	}
	if c.served() && !t.KeepsDeleted() {
		return nil, nil
	}
	// Nothing would ever find the files again, so this is not given up half way.
	dispose(context.WithoutCancel(ctx), files, 0, t.state.Files.RemoveMany)
	t.state.Files.RemoveEmptyDirs(m.Location())
	return files, nil
}

func (t *Table) notDropped(err error) error {
	if errors.Is(err, catalog.ErrStale) {
		return fault.Errorf(ErrConflict, "%s changed meanwhile, so it was not dropped; try again", t.Name())
	}
	return err
}

const withoutPurge = "so nothing was dropped; DROP TABLE without PURGE leaves all files"

// checkManaged refuses files that register_table or add_files may have brought in,
// whose first owner no catalog of ours knows.
func (t *Table) checkManaged(ctx context.Context, files []Garbage) error {
	m := t.state.Metadata
	home, err := t.catalog.home(ctx, t.Name().Namespace)
	if err != nil {
		return err
	}
	var paths fileio.Resolver
	own := paths.Dir(m.Location())
	holds := func(dir string) bool { return dir != "" && paths.Dir(dir).Contains(own) }
	server, served := t.catalog.tables.(catalog.Server)
	if !holds(home) && !holds(t.catalog.warehouse) && (!served || !server.Owns(m.Location())) {
		return fault.Errorf(ErrRefused, "%s is at %s, outside the warehouse, where another catalog may use it, %s", t.Name(), m.Location(), withoutPurge)
	}
	owned := cleanup.Owned(m)
	for _, f := range files {
		if !owned(f.Location) {
			return fault.Errorf(ErrRefused, "%s has %s, which is outside its directories and may be another table's, %s", t.Name(), f.Location, withoutPurge)
		}
	}
	return nil
}
