package warehouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
)

// DropTable removes a table from the catalog and leaves its files, as Spark does.
// See DroppedDir for where.
func (w *Warehouse) Drop(ctx context.Context, name catalog.Name) error {
	if folders, ok := w.Catalog.(catalog.Folders); ok {
		if err := w.checkMovable(ctx, folders, name); err != nil {
			return err
		}
	}
	return w.Catalog.Drop(ctx, name)
}

// DroppedDir returns the directory to which DropTable moves a table's folder, or ""
// if files stay where they are. They move in a Hadoop catalog, where a table is its folder.
func (w *Warehouse) DroppedDir() string {
	if folders, ok := w.Catalog.(catalog.Folders); ok {
		return folders.Dropped()
	}
	return ""
}

// checkMovable refuses to take a table's folder from under another table. To be quick it
// reads the manifests only of those that add_files has marked with a name mapping, and it
// passes over those that cannot be read, since a move can be undone.
func (w *Warehouse) checkMovable(ctx context.Context, folders catalog.Folders, name catalog.Name) error {
	dir, err := folders.Folder(ctx, name)
	if err != nil {
		return err
	}
	if state, err := w.Catalog.Load(ctx, name); err == nil {
		guard := cleanup.Guard{Catalog: w.Catalog, Table: state}
		if err := guard.CheckFormats(ctx); err != nil {
			return fmt.Errorf("in a Hadoop catalog, dropping %s moves its folder away: %w", name, err)
		}
	}
	var paths fileio.Resolver
	own := paths.Dir(dir)
	for other, err := range w.Catalog.Others(ctx, name) {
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
			return fault.About(other.Name.Namespace, other.Name.Table, fault.Errorf(fault.ErrRefused,
				"%s uses %s, and in a Hadoop catalog dropping %s moves that folder away, so nothing was dropped", other.Name, files[i].Location, name))
		}
	}
	return ctx.Err()
}
