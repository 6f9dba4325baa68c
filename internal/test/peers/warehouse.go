package peers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the catalog's driver
)

// A Warehouse is the absolute path of a folder that holds tables and their catalog.
type Warehouse string

func (w Warehouse) catalog() string { return filepath.Join(string(w), "catalog.db") }

// Dir returns the folder of a table, given as "namespace.table".
func (w Warehouse) Dir(table string) string {
	return filepath.Join(string(w), strings.Replace(table, ".", "/", 1))
}

// A Checkpoint is a table as it once was, with all its files. A table cannot be copied to another
// folder, because Iceberg's paths are absolute. So two engines get the same table by taking turns
// from one checkpoint.
type Checkpoint struct {
	warehouse Warehouse
	table     string
	backup    string // the folder with the links to the table's files
	metadata  string // the location of the table's metadata file
}

const whereTable = " WHERE table_namespace || '.' || table_name = ?"

// Checkpoint records a table that nobody is writing. It keeps hard links to the
// files in a hidden folder of the warehouse.
func (w Warehouse) Checkpoint(ctx context.Context, table string) (*Checkpoint, error) {
	backup, err := os.MkdirTemp(string(w), ".checkpoint-")
	if err != nil {
		return nil, err
	}
	metadata, err := w.MetadataLocation(ctx, table)
	if err != nil {
		return nil, err
	}
	if err := linkTree(w.Dir(table), backup); err != nil {
		return nil, err
	}
	return &Checkpoint{warehouse: w, table: table, backup: backup, metadata: metadata}, nil
}

// Keep is like Checkpoint, but a later process can find the result with Kept.
func (w Warehouse) Keep(ctx context.Context, table string) (*Checkpoint, error) {
	c, err := w.Checkpoint(ctx, table)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(c.backup, w.kept(table)); err != nil {
		return nil, err
	}
	c.backup = w.kept(table)
	if err := os.Symlink(c.metadata, c.backup+".metadata"); err != nil {
		return nil, err
	}
	return c, nil
}

// Kept returns the checkpoint that Keep made of a table, or fs.ErrNotExist.
func (w Warehouse) Kept(table string) (*Checkpoint, error) {
	metadata, err := os.Readlink(w.kept(table) + ".metadata")
	if err != nil {
		return nil, err
	}
	return &Checkpoint{warehouse: w, table: table, backup: w.kept(table), metadata: metadata}, nil
}

func (w Warehouse) kept(table string) string { return filepath.Join(string(w), ".kept-"+table) }

// Restore undoes everything that has happened to the table since the checkpoint.
func (c *Checkpoint) Restore(ctx context.Context) error {
	dir := c.warehouse.Dir(c.table)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := linkTree(c.backup, dir); err != nil {
		return err
	}
	return c.warehouse.SetMetadataLocation(ctx, c.table, c.metadata)
}

// SetMetadataLocation points the catalog at another metadata file of the table.
func (w Warehouse) SetMetadataLocation(ctx context.Context, table, location string) error {
	return w.withCatalog(func(db *sql.DB) error {
		_, err := db.ExecContext(ctx, "UPDATE iceberg_tables SET metadata_location = ?"+whereTable, location, table)
		return err
	})
}

// MetadataLocation returns the table's current metadata file, which every commit changes.
func (w Warehouse) MetadataLocation(ctx context.Context, table string) (string, error) {
	var location string
	err := w.withCatalog(func(db *sql.DB) error {
		return db.QueryRowContext(ctx, "SELECT metadata_location FROM iceberg_tables"+whereTable, table).Scan(&location)
	})
	return location, err
}

func (w Warehouse) withCatalog(use func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", w.catalog()+"?_pragma=busy_timeout(60000)")
	if err != nil {
		return fmt.Errorf("catalog %s: %w", w.catalog(), err)
	}
	err = use(db)
	if err := errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("catalog %s: %w", w.catalog(), err)
	}
	return nil
}

// linkTree copies a folder by making a hard link to each of its files.
func linkTree(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, path), 0o755)
		default:
			return os.Link(filepath.Join(from, path), filepath.Join(to, path))
		}
	})
}
