package tables

import (
	"errors"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage"
)

// Provider lists the namespaces of the context's Scope as databases, and System.
type Provider struct{}

var (
	_ sql.DatabaseProvider  = Provider{}
	_ sql.VersionedDatabase = database("")
)

// Database implements sql.DatabaseProvider.
func (p Provider) Database(ctx *sql.Context, name string) (sql.Database, error) {
	if name == "" {
		return nil, sql.ErrNoDatabaseSelected.New()
	}
	if err := checkVisible(ctx, name); err != nil {
		return nil, err
	}
	if p.HasDatabase(ctx, name) {
		return database(name), nil
	}
	if name == System {
		return nil, fault.Errorf(fault.ErrNoNamespace,
			"the database %s needs the compact service, and this engine was started without one", name)
	}
	return nil, sql.ErrDatabaseNotFound.New(name)
}

// HasDatabase implements sql.DatabaseProvider.
func (Provider) HasDatabase(ctx *sql.Context, name string) bool {
	return slices.Contains(ScopeOf(ctx).databases(ctx), name)
}

// AllDatabases implements sql.DatabaseProvider.
func (Provider) AllDatabases(ctx *sql.Context) []sql.Database {
	var all []sql.Database
	for _, name := range ScopeOf(ctx).databases(ctx) {
		all = append(all, database(name))
	}
	return all
}

// A database is the name of a namespace, or System.
type database string

func (d database) Name() string { return string(d) }

func (d database) GetTableNames(ctx *sql.Context) ([]string, error) {
	if d == System {
		return ScopeOf(ctx).systemNames(ctx)
	}
	names, err := ScopeOf(ctx).Catalog.Tables(ctx, string(d))
	return readable(ctx, string(d), names), err
}

// GetTableInsensitive finds a table, a view of System, or a name such as t$files, in that order. In
// spite of its name it is case-sensitive, as the catalog is.
func (d database) GetTableInsensitive(ctx *sql.Context, name string) (sql.Table, bool, error) {
	t, err := d.table(ctx, name)
	if err == nil {
		return t.withPlaces(ctx), true, nil
	}

	noTable := errors.Is(err, fault.ErrNoTable)
	mayBeView := noTable || errors.Is(err, fault.ErrNoNamespace) || errors.Is(err, accounts.ErrDenied)
	if d == System && mayBeView {
		if v, ok := ScopeOf(ctx).View(name); ok {
			return newViewTable(v, name), true, nil
		}
		if !ScopeOf(ctx).HasNamespace(ctx, System) {
			return nil, false, nil
		}
	}
	if !noTable {
		return nil, false, err
	}

	stem, suffix := splitName(name)
	if suffix == "" {
		return nil, false, nil
	}
	t, err = d.derivedTable(ctx, name, stem, suffix)
	if err != nil {
		return nil, false, err
	}
	return t.withPlaces(ctx), true, nil
}

// load loads a table or a branch, if the statement's user may read it.
func (d database) load(ctx *sql.Context, name string) (*storage.Table, error) {
	full := storage.Name{Namespace: string(d), Table: name}
	if err := ScopeOf(ctx).Authorize(ctx, accounts.Select, full); err != nil {
		return nil, err
	}
	return ScopeOf(ctx).Table(ctx, full)
}

func (d database) table(ctx *sql.Context, name string) (*table, error) {
	stored, err := d.load(ctx, name)
	if err != nil {
		return nil, err
	}
	return newTable(d, name, stored.Schema(), stored), nil
}

// metadataTable returns one of the tables in which Iceberg describes a table, such as its files or snapshots.
func (d database) metadataTable(ctx *sql.Context, name string, stored *storage.Table, kind string) (*table, error) {
	metadata, err := stored.Inspect(kind)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.ToLower(kind), "all_") { // These read the files of every snapshot.
		ScopeOf(ctx).keepPin(stored.PinHistory())
	}
	t := newTable(d, name, metadata.Schema, nil)
	t.metadata = metadata
	return t, nil
}

// UPDATE and DELETE read their table AS OF ForUpdate or ForDelete, and it then has one more column,
// named RecordColumn. Its values are each row's *storage.Record, which says where the row is stored.
// Under ForUpdate it also holds every field as it is stored. go-mysql-server only passes the values on.
const (
	ForUpdate    = "\x00update"
	ForDelete    = "\x00delete"
	RecordColumn = "(stored row)"
)

func (d database) GetTableInsensitiveAsOf(ctx *sql.Context, name string, asOf any) (sql.Table, bool, error) {
	if asOf != ForUpdate && asOf != ForDelete {
		t, err := d.tableAsOf(ctx, name, asOf)
		if err != nil {
			return nil, false, err
		}
		return t.withPlaces(ctx), true, nil
	}
	t, err := d.table(ctx, name)
	if err != nil {
		return nil, false, err
	}
	return t.withPlaces(ctx).withRecords(asOf == ForUpdate), true, nil
}

func (database) GetTableNamesAsOf(*sql.Context, any) ([]string, error) { return nil, errAsOf }

var errAsOf = fault.Errorf(fault.ErrUnsupported,
	"time travel works only on an Iceberg table, as t VERSION AS OF x or t TIMESTAMP AS OF x")
