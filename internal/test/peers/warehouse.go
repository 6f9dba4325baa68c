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

// A Checkpoint is a table as it once was, files and all. Iceberg's paths are
// absolute, so two engines get twin tables by taking turns from one checkpoint.
type Checkpoint struct {
	warehouse        Warehouse
	table            string
	backup, metadata string
}

const isTable = " WHERE table_namespace || '.' || table_name = ?"

// Checkpoint records a table that nobody is writing. It keeps hard links to the
// files in a hidden folder of the warehouse.
func (w Warehouse) Checkpoint(ctx context.Context, table string) (*Checkpoint, error) {
	backup, err := os.MkdirTemp(string(w), ".checkpoint-")
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{warehouse: w, table: table, backup: backup}
	if c.metadata, err = w.MetadataLocation(ctx, table); err != nil {
		return nil, err
	}
	return c, linkTree(w.Dir(table), backup)
}

// Keep is Checkpoint for later processes, which find it with Kept.
func (w Warehouse) Keep(ctx context.Context, table string) (*Checkpoint, error) {
	c, err := w.Checkpoint(ctx, table)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(c.backup, w.kept(table)); err != nil {
		return nil, err
	}
	c.backup = w.kept(table)
	return c, os.Symlink(c.metadata, c.backup+".metadata")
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

// Restore undoes everything that happened to the table since.
func (c *Checkpoint) Restore(ctx context.Context) error {
	dir := c.warehouse.Dir(c.table)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := linkTree(c.backup, dir); err != nil {
		return err
	}
	return c.warehouse.withCatalog(func(db *sql.DB) error {
		_, err := db.ExecContext(ctx, "UPDATE iceberg_tables SET metadata_location = ?"+isTable, c.metadata, c.table)
		return err
	})
}

// MetadataLocation returns the table's current metadata file, which every commit changes.
func (w Warehouse) MetadataLocation(ctx context.Context, table string) (string, error) {
	var location string
	err := w.withCatalog(func(db *sql.DB) error {
		return db.QueryRowContext(ctx, "SELECT metadata_location FROM iceberg_tables"+isTable, table).Scan(&location)
	})
	return location, err
}

func (w Warehouse) withCatalog(use func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", w.catalog()+"?_pragma=busy_timeout(60000)")
	if err == nil {
		err = errors.Join(use(db), db.Close())
	}
	if err != nil {
		return fmt.Errorf("catalog %s: %w", w.catalog(), err)
	}
	return nil
}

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
