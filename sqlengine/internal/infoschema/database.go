// Package infoschema is information_schema for an Iceberg catalog.
//
// go-mysql-server's version loads every table of every database to answer any
// question, and fails if one of them is broken. This one loads a table only if
// the query's filter admits its name and the query reads more than that name.
//
// It keeps go-mysql-server's list of tables and their columns, and gives some of those tables a
// reader of its own. An analyzer rule (narrow.go) tells each table which names the query asks for.
package infoschema

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	builtin "github.com/dolthub/go-mysql-server/sql/information_schema"

	"github.com/sinter/sinter/procedures"
)

// engine is the name of the one storage engine.
const engine = "Iceberg"

// absent lists the tables about things that Iceberg lacks. The engine would load every table to find none.
var absent = []string{
	builtin.CheckConstraintsTableName, builtin.ColumnStatisticsTableName, builtin.ColumnsExtensionsTableName,
	builtin.InnoDBTempTableInfoName, builtin.KeyColumnUsageTableName, builtin.ReferentialConstraintsTableName,
	builtin.StGeometryColumnsTableName, builtin.StatisticsTableName, builtin.TableConstraintsTableName,
	builtin.TableConstraintsExtensionsTableName, builtin.TablesExtensionsTableName,
}

type database struct {
	sql.Database                   // go-mysql-server's, which has the columns of each table
	readers      map[string]reader // for the tables that this package answers, by name
}

// New returns the database. typeOf gives the SQL type of a procedure's parameter.
func New(registry procedures.Registry, typeOf func(procedures.Type) sql.Type) sql.Database {
	r := routines{registry: registry, typeOf: typeOf}
	readers := map[string]reader{
		builtin.TablesTableName:      readTables,
		builtin.ColumnsTableName:     readColumns,
		builtin.EnginesTableName:     readEngines,
		builtin.ProcessListTableName: readProcesses,
		builtin.RoutinesTableName:    r.readRoutines,
		builtin.ParametersTableName:  r.readParameters,
	}
	for _, name := range absent {
		readers[name] = func(*sql.Context, *table) ([]record, error) { return nil, nil }
	}
	return &database{Database: builtin.NewInformationSchemaDatabase(), readers: readers}
}

func (d *database) GetTableNames(ctx *sql.Context) ([]string, error) {
	names, err := d.Database.GetTableNames(ctx)
	slices.Sort(names)
	return names, err
}

func (d *database) GetTableInsensitive(ctx *sql.Context, name string) (sql.Table, bool, error) {
	t, ok, err := d.Database.GetTableInsensitive(ctx, name)
	if !ok || err != nil {
		return nil, false, err
	}
	if read, ours := d.readers[strings.ToLower(name)]; ours {
		return &table{name: t.Name(), columns: t.Schema(ctx), read: read}, true, nil
	}
	if shared, ok := t.(*builtin.InformationSchemaTable); ok {
		// The engine writes to the table from every session at once, so each gets a copy.
		return new(*shared), true, nil
	}
	return t, true, nil
}

func readEngines(*sql.Context, *table) ([]record, error) {
	return []record{{
		"ENGINE": engine, "SUPPORT": "DEFAULT", "COMMENT": "Apache Iceberg tables",
		"TRANSACTIONS": "YES", "XA": "NO", "SAVEPOINTS": "NO",
	}}, nil
}
