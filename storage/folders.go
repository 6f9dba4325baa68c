package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
)

// DroppedDir returns the directory to which DropTable moves a table's folder, or ""
// if files stay where they are. They move in a Hadoop catalog, where a table is its folder.
func (c *Catalog) DroppedDir() string {
	if folders, ok := c.tables.(catalog.Folders); ok {
		return folders.Dropped()
	}
	return ""
}

// newFolder is newLocation where there is no choice.
func (c *Catalog) newFolder(ctx context.Context, folders catalog.Folders, name Name, given string) (string, error) {
	dir, err := folders.Folder(ctx, catalog.Name(name))
	if err != nil {
		return "", err
	}
	var paths fileio.Resolver
	if given != "" && paths.Dir(given) != paths.Dir(dir) {
		return "", fault.Errorf(ErrUnsupported, "a Hadoop catalog finds %s by its folder, %s, so it can have no other location", name, dir)
	}
	if err := c.checkUnreserved(name, dir, "created"); err != nil {
		return "", err
	}
	used, err := holdsFiles(ctx, c.fs, dir)
	if !used {
		return dir, err
	}
	if err := c.checkFree(ctx, name); err != nil {
		return "", err
	}
	return "", fault.Errorf(ErrRefused, "%s holds files, which orphan removal would delete, and a Hadoop catalog has no other place for %s; "+
		"unless someone is creating that table, move them away", dir, name)
}

// checkMovable refuses to take a table's folder from under another table. To be quick it
// reads the manifests only of those that add_files has marked with a name mapping, and it
// passes over those that cannot be read, since a move can be undone.
func (c *Catalog) checkMovable(ctx context.Context, folders catalog.Folders, name Name) error {
	dir, err := folders.Folder(ctx, catalog.Name(name))
	if err != nil {
		return err
	}
	if state, err := c.tables.Load(ctx, catalog.Name(name)); err == nil {
		guard := cleanup.Guard{Catalog: c.tables, Table: state}
		if err := guard.CheckFormats(ctx); err != nil {
			return fmt.Errorf("in a Hadoop catalog, dropping %s moves its folder away: %w", name, err)
		}
	}
	var paths fileio.Resolver
	own := paths.Dir(dir)
	for other, err := range c.tables.Others(ctx, catalog.Name(name)) {
		if err != nil {
			continue
		}
		_, imported := other.Metadata.Properties()[table.DefaultNameMappingKey]
		// A copy of the folder has all its files in the original, and cannot be loaded anyway.
		if own == paths.Dir(other.Metadata.Location()) || !imported && !own.Contains(paths.Dir(naming.DataDir(other.Metadata))) {
			continue
		}
		files, _ := cleanup.AllFiles(ctx, other)
		if i := slices.IndexFunc(files, func(f cleanup.File) bool { return own.Contains(paths.File(f.Location)) }); i >= 0 {
			return fault.About(other.Name.Namespace, other.Name.Table, fault.Errorf(ErrRefused,
				"%s uses %s, and in a Hadoop catalog dropping %s moves that folder away, so nothing was dropped", other.Name, files[i].Location, name))
		}
	}
	return ctx.Err()
}

// purgeFolder drops a table and deletes its files where its folder has gone. In
// the old place, the same names may at once be those of a new table.
func (t *Table) purgeFolder(ctx context.Context, folders catalog.Folders, files []Garbage) ([]Garbage, error) {
	if err := t.catalog.checkMovable(ctx, folders, t.Name()); err != nil {
		return nil, err
	}
	var paths fileio.Resolver
	own := paths.Dir(t.state.Metadata.Location())
	before := make([]fileio.URI, len(files))
	for i, f := range files {
		before[i] = paths.File(f.Location)
	}
	to, err := folders.MoveAway(ctx, t.state)
	if err != nil {
		return nil, t.notDropped(err)
	}
	for i, u := range before {
		if own.Contains(u) {
			files[i].Location = fileio.Join(to, strings.TrimPrefix(u.Path, own.Path))
		}
	}
	ctx = context.WithoutCancel(ctx)
	fs := t.state.Files
	dispose(ctx, files, 0, fs.RemoveMany)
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
