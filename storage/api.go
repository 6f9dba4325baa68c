// Package storage is an Iceberg table: its catalog, snapshots, scans, writes,
// rewrites, commits and file deletion.
package storage

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

var errPending = errors.New("storage: pending")

// Config says where the tables are.
type Config struct {
	Warehouse   string            // a directory; default ./warehouse
	Catalog     string            // sqlite:PATH; default <Warehouse>/catalog.db
	CatalogName string            // default: the only name in the catalog, else "sinter"
	Properties  map[string]string // Iceberg's catalog properties
	MemoryLimit int64             // bytes for all running jobs; default 1 GiB
}

// A Catalog is a set of tables. It is safe for concurrent use.
type Catalog struct{}

// Open connects to a catalog, and creates an embedded one that is missing.
func Open(ctx context.Context, cfg Config) (*Catalog, error) { return nil, errPending }

func (c *Catalog) Name() string { return "" }
func (c *Catalog) Close() error { return errPending }

// Namespaces lists the namespaces; nested ones are joined with dots.
func (c *Catalog) Namespaces(ctx context.Context) ([]string, error)       { return nil, errPending }
func (c *Catalog) CreateNamespace(ctx context.Context, name string) error { return errPending }

// DropNamespace drops an empty namespace.
func (c *Catalog) DropNamespace(ctx context.Context, name string) error { return errPending }
func (c *Catalog) Tables(ctx context.Context, namespace string) ([]string, error) {
	return nil, errPending
}

// A Name identifies a table. Both parts are case-sensitive.
type Name struct{ Namespace, Table string }

func (n Name) String() string { return n.Namespace + "." + n.Table }

// A Definition describes a new table. Field ids need only be distinct.
type Definition struct {
	Schema      *iceberg.Schema
	PartitionBy []PartitionField
	Properties  map[string]string // format-version among them; default 2
}

// A PartitionField is a transform of a column. It gets the name that Spark would give it.
type PartitionField struct {
	Column    string
	Transform iceberg.Transform
}

func (c *Catalog) CreateTable(ctx context.Context, name Name, def Definition) error {
	return errPending
}

// DropTable removes a table from the catalog and leaves its files, as Spark does.
func (c *Catalog) DropTable(ctx context.Context, name Name) error { return errPending }

// Table loads the table's current state.
func (c *Catalog) Table(ctx context.Context, name Name) (*Table, error) { return nil, errPending }

// A Table is a table as it was when loaded. It never changes.
type Table struct{}

func (t *Table) Name() Name               { return Name{} }
func (t *Table) Metadata() table.Metadata { return nil }
func (t *Table) Schema() *iceberg.Schema  { return nil }

// SetProperties sets and removes properties in one commit, after checking the
// values of those that storage reads. Setting format-version upgrades the table.
func (t *Table) SetProperties(ctx context.Context, set map[string]string, unset []string) error {
	return errPending
}

// A Row holds one value per field: nil, bool, int32, int64, float32, float64,
// string, []byte (binary and fixed), uuid.UUID, or iceberg's Decimal, Date,
// Time, Timestamp or TimestampNano. A struct or list is a []any, and a map is a
// [][2]any of keys and values.
type Row = []any

// A RowID names a row within one loaded Table.
type RowID struct {
	File int
	Pos  int64
}

// A Record is a row that a scan found.
type Record struct {
	ID  RowID
	Row Row
}

// Scan streams the rows of the current snapshot with the given top-level field
// ids (none is allowed). The unbound filter, which may be nil, only skips
// files: rows that do not match may still come.
func (t *Table) Scan(ctx context.Context, fields []int, filter iceberg.BooleanExpression) iter.Seq2[Record, error] {
	return nil
}

// Inspect returns the metadata table "snapshots", "files" or "partitions".
// An unknown name is ErrNoTable. The rows are read only when iterated.
func (t *Table) Inspect(ctx context.Context, name string) (*iceberg.Schema, iter.Seq2[Row, error], error) {
	return nil, nil, errPending
}

// A Batch collects row changes for one atomic commit. It must end with Commit
// or Abort, and is not safe for concurrent use.
type Batch struct{}

// NewBatch starts a batch. RowIDs given to it come from scans of the same Table.
func (t *Table) NewBatch() *Batch { return nil }

// Insert adds a row of the table's schema.
func (b *Batch) Insert(ctx context.Context, row Row) error { return errPending }

// Update replaces a row. A row already changed in this batch is left as it is.
func (b *Batch) Update(ctx context.Context, id RowID, row Row) error { return errPending }

// Delete removes a row. Repeating it does nothing.
func (b *Batch) Delete(id RowID) error { return errPending }

// Commit makes the changes visible. It fails with ErrConflict if another writer
// moved or changed the rows that it deletes; the statement can then run again on
// a newly loaded Table. An empty batch commits nothing.
func (b *Batch) Commit(ctx context.Context) error { return errPending }

// Abort removes the batch's files. After Commit it does nothing.
func (b *Batch) Abort() {}
