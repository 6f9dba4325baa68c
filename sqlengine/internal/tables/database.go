package tables

import (
	"errors"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage"
)

// Provider lists the namespaces of the context's Scope as databases.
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
	if !p.HasDatabase(ctx, name) {
		return nil, sql.ErrDatabaseNotFound.New(name)
	}
	return database(name), nil
}

// HasDatabase implements sql.DatabaseProvider.
func (Provider) HasDatabase(ctx *sql.Context, name string) bool {
	return slices.Contains(ScopeOf(ctx).listNamespaces(ctx), name)
}

// AllDatabases implements sql.DatabaseProvider.
func (Provider) AllDatabases(ctx *sql.Context) []sql.Database {
	var all []sql.Database
	for _, name := range ScopeOf(ctx).listNamespaces(ctx) {
		all = append(all, database(name))
	}
	return all
}

type database string

func (d database) Name() string { return string(d) }

func (d database) GetTableNames(ctx *sql.Context) ([]string, error) {
	return ScopeOf(ctx).Catalog.Tables(ctx, string(d))
}

// GetTableInsensitive is case-sensitive in spite of its name, as the catalog is.
func (d database) GetTableInsensitive(ctx *sql.Context, name string) (sql.Table, bool, error) {
	t, err := d.table(ctx, name)
	if i := strings.LastIndexByte(name, '$'); i > 0 && errors.Is(err, fault.ErrNoTable) {
		t, err = d.metadataTable(ctx, name, name[:i], strings.ToLower(name[i+1:]))
		return t, err == nil, err
	}
	if errors.Is(err, fault.ErrNoTable) {
		return nil, false, nil
	}
	return t, err == nil, err
}

func (d database) load(ctx *sql.Context, name string) (*storage.Table, error) {
	return ScopeOf(ctx).Table(ctx, storage.Name{Namespace: string(d), Table: name})
}

func (d database) table(ctx *sql.Context, name string) (*table, error) {
	stored, err := d.load(ctx, name)
	if err != nil {
		return nil, err
	}
	return newTable(d, name, stored.Schema(), stored), nil
}

func (d database) metadataTable(ctx *sql.Context, name, base, kind string) (*table, error) {
	stored, err := d.load(ctx, base)
	if err != nil {
		return nil, err
	}
	schema, rows, err := stored.Inspect(ctx, kind)
	if err != nil {
		return nil, err
	}
	t := newTable(d, name, schema, nil)
	t.metadata = rows
	return t, nil
}

// A query that reads a table AS OF ForUpdate or ForDelete finds one more column,
// named RecordColumn. Its values are each row's *storage.Record, which under
// ForUpdate holds every field as it is stored. The engine only passes them on.
const (
	ForUpdate    = "\x00update"
	ForDelete    = "\x00delete"
	RecordColumn = "(stored row)"
)

func (d database) GetTableInsensitiveAsOf(ctx *sql.Context, name string, asOf any) (sql.Table, bool, error) {
	if asOf != ForUpdate && asOf != ForDelete {
		return nil, false, errAsOf
	}
	t, err := d.table(ctx, name)
	if err != nil {
		return nil, false, err
	}
	return t.withRecords(asOf == ForUpdate), true, nil
}

func (database) GetTableNamesAsOf(*sql.Context, any) ([]string, error) { return nil, errAsOf }

var errAsOf = fault.Errorf(fault.ErrUnsupported, "AS OF is not supported; a query reads the current snapshot")
