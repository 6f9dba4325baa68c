package warehouse

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
)

// Drop removes a table from the catalog and leaves its files. In a Hadoop catalog,
// where the folder is the table, that means moving the folder to DroppedDir.
func (w *Warehouse) Drop(ctx context.Context, name catalog.Name) error {
	if folders, ok := w.Catalog.(catalog.Folders); ok {
		if err := w.checkMovable(ctx, folders, name); err != nil {
			return err
		}
	}
	return w.Catalog.Drop(ctx, name)
}

// DroppedDir returns the directory to which Drop moves a table's folder, or "" if the files stay where they are.
func (w *Warehouse) DroppedDir() string {
	if folders, ok := w.Catalog.(catalog.Folders); ok {
		return folders.Dropped()
	}
	return ""
}

// checkMovable refuses to move a table's folder away while another table uses files in it.
// It passes over tables that cannot be read, since a move can be undone.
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
	folder := paths.Dir(dir)
	for other, err := range w.Catalog.Others(ctx, name) {
		if err != nil || !mayUse(other.Metadata, folder, &paths) {
			continue
		}
		err := cleanup.WalkTable(ctx, other, func(f cleanup.File) error {
			if !folder.Contains(paths.File(f.Location)) {
				return nil
			}
			return cleanup.RefusalAbout(other,
				"%s uses %s, and in a Hadoop catalog dropping %s moves that folder away, so nothing was dropped",
				other.Name, f.Location, name)
		})
		if errors.Is(err, fault.ErrRefused) {
			return err
		}
	}
	return ctx.Err()
}

// mayUse reports whether another table's manifests are worth reading for files in a folder.
// To be quick, they are so only if that table writes there, or has imported files.
func mayUse(other table.Metadata, folder fileio.URI, paths *fileio.Resolver) bool {
	// A copy of the folder has all its files in the original, and cannot be loaded anyway.
	if paths.Dir(other.Location()) == folder {
		return false
	}
	return cleanup.MayHaveImported(other) || folder.Contains(paths.Dir(naming.DataDir(other)))
}
