// Package testkit gives tests a warehouse with other writers in it.
//
// A [World] is a temporary warehouse on which two instances of Sinter are open: the one under
// test, and a rival that plays a concurrent writer. A [Table] has short methods to change rows,
// to run maintenance and to check the result. [Racing] lets another commit land first.
//
// What Sinter cannot do itself, such as writing equality deletes, is done through iceberg-go
// and its own SQL catalog. Rows are read back through iceberg-go too, which shares no code with ours.
package testkit

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/storage"
)

// T is what the kit needs of a test. Both testing and rapid provide it.
type T interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

// A World is a warehouse with one database, "db".
type World struct {
	T   T
	Dir string
	// Catalog is the Sinter under test.
	Catalog *storage.Catalog
	// Rival is another Sinter on the same warehouse.
	Rival *storage.Catalog
	// DB is a connection to the catalog's database.
	DB *sql.DB

	other   *sqlcatalog.Catalog // iceberg-go's client of the same catalog
	decoded map[decodedKey]any  // see decodeOnce
}

// New returns a world in a temporary directory.
func New(t T) *World {
	t.Helper()
	dir, err := os.MkdirTemp("", "sinter")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	dir, err = filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	return In(t, dir)
}

// In returns a world in a given directory.
func In(t T, dir string) *World {
	t.Helper()
	w := &World{T: t, Dir: dir, decoded: map[decodedKey]any{}}
	w.Catalog = w.Open()
	w.Rival = w.Open()
	if err := w.Rival.CreateNamespace(context.Background(), "db"); !errors.Is(err, storage.ErrNamespaceExists) {
		require.NoError(t, err)
	}

	const options = "?_pragma=busy_timeout(30000)&_pragma=synchronous(OFF)&_txlock=immediate"
	db, err := sql.Open("sqlite", filepath.Join(dir, "catalog.db")+options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	w.DB = db
	w.other, err = sqlcatalog.NewCatalog(w.Catalog.Name(), db, sqlcatalog.SQLite, iceberg.Properties{"warehouse": dir})
	require.NoError(t, err)
	return w
}

// Open starts another Sinter on the warehouse, with nothing cached.
func (w *World) Open() *storage.Catalog {
	c, err := storage.Open(context.Background(), storage.Config{Warehouse: w.Dir})
	require.NoError(w.T, err)
	w.T.Cleanup(func() { require.NoError(w.T, c.Close()) })
	return c
}

// Quick returns a context in which files are not synced. It is for steps that only set up a test.
func Quick() context.Context {
	return Before("", nil)
}

// Before returns a Quick context that calls f before each operation of a kind.
// If f fails, the operation does not happen, and fails with that error.
func Before(kind intercept.Op, f func(name string) error) context.Context {
	return intercept.With(context.Background(), func(op intercept.Op, name string, do func() error) error {
		if op == kind {
			if err := f(name); err != nil {
				return err
			}
		}
		if op == intercept.Sync || op == intercept.SyncDir {
			return nil
		}
		return do()
	})
}

// Racing returns a Quick context in which commits lose races. Just before each attempt
// to commit would land, it runs the next of the functions, until none is left.
func Racing(races ...func()) context.Context {
	return Before(intercept.Swap, func(string) error {
		if len(races) > 0 {
			race := races[0]
			races = races[1:]
			race()
		}
		return nil
	})
}

// The field ids of the columns that every table starts with.
const (
	IDField = iota + 1
	PartField
	ValField
)

// ByPart partitions a table by its column "part".
var ByPart = storage.PartitionField{Column: "part", Transform: iceberg.IdentityTransform{}}

// Create makes the table db.NAME (id bigint, part string, val int), which is
// merge-on-read unless its version is 1.
func (w *World) Create(name string, version int, partitionBy ...storage.PartitionField) *Table {
	w.T.Helper()
	t := w.Table(name)
	require.NoError(w.T, w.Rival.CreateTable(Quick(), t.Name, storage.Definition{
		Schema: iceberg.NewSchema(0,
			iceberg.NestedField{ID: IDField, Name: "id", Type: iceberg.PrimitiveTypes.Int64},
			iceberg.NestedField{ID: PartField, Name: "part", Type: iceberg.PrimitiveTypes.String},
			iceberg.NestedField{ID: ValField, Name: "val", Type: iceberg.PrimitiveTypes.Int32},
		),
		PartitionBy: partitionBy,
		Properties: map[string]string{
			"format-version":                  strconv.Itoa(version),
			"write.parquet.compression-codec": "snappy",
			"write.delete.mode":               "merge-on-read",
			"write.update.mode":               "merge-on-read",
		},
	}))
	return t
}

// Table names a table of the database.
func (w *World) Table(name string) *Table {
	return &Table{World: w, Name: storage.Name{Namespace: "db", Table: name}}
}

// EnterAgainAs gives the table a second name in the catalog, as Spark's register_table does.
func (t *Table) EnterAgainAs(name string) {
	const enter = `
		INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type)
		SELECT catalog_name, table_namespace, $1, metadata_location, iceberg_type FROM iceberg_tables
		WHERE table_namespace = $2 AND table_name = $3`
	_, err := t.DB.ExecContext(context.Background(), enter, name, t.Name.Namespace, t.Name.Table)
	require.NoError(t.T, err)
}

// OnDisk lists every file in the warehouse, except the catalog's database and the state's journals.
func (w *World) OnDisk() []string {
	var files []string
	err := filepath.WalkDir(w.Dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// SQLite's journals of the state come and go with a server's process.
		isDatabase := strings.HasPrefix(d.Name(), "catalog.db") || strings.HasPrefix(d.Name(), "state.db-")
		if !d.IsDir() && !isDatabase {
			files = append(files, path)
		}
		return nil
	})
	require.NoError(w.T, err)
	slices.Sort(files)
	return files
}

// Age makes every file ten days old.
func (w *World) Age() {
	then := time.Now().Add(-10 * 24 * time.Hour)
	for _, file := range w.OnDisk() {
		require.NoError(w.T, os.Chtimes(file, then, then))
	}
}

// Litter writes a file that no table refers to, and returns its path.
func (w *World) Litter(path ...string) string {
	file := filepath.Join(path...)
	require.NoError(w.T, os.MkdirAll(filepath.Dir(file), 0o777))
	require.NoError(w.T, os.WriteFile(file, []byte("litter"), 0o666))
	return file
}
