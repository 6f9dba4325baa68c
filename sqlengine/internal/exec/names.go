package exec

import (
	"cmp"
	"errors"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

var errSystemDatabase = fault.Errorf(fault.ErrRefused,
	"the database %s is read-only: it holds the compact service's views", tables.System)

// Resolve completes the name of an Iceberg table with the current database. The table need not exist.
func (e *Env) Resolve(name grammar.TableName) (storage.Name, error) {
	database := cmp.Or(name.Database, e.State.GetCurrentDatabase())
	if database == "" {
		return storage.Name{}, sql.ErrNoDatabaseSelected.New()
	}
	full := storage.Name{Namespace: database, Table: name.Table}
	return full, e.CheckTable(full)
}

// Table loads the table that a statement names. It refuses the name of a branch, such as t$branch_x.
func (e *Env) Table(name grammar.TableName) (*storage.Table, error) {
	full, err := e.Resolve(name)
	if err != nil {
		return nil, err
	}
	table, err := e.Scope.Table(e.Ctx, full)
	if err != nil {
		return nil, err
	}
	if table.Name() != full {
		return nil, Unsupported("%s is a branch, and this statement takes a table", full)
	}
	return table, nil
}

// CheckDatabase refuses the system database, unless the catalog has a namespace of that name.
func (e *Env) CheckDatabase(name string) error {
	if name == tables.System && !e.Scope.HasNamespace(e.Ctx, name) {
		return errSystemDatabase
	}
	return nil
}

// CheckTable refuses a name that an Iceberg table cannot have, because it belongs to the service.
func (e *Env) CheckTable(name storage.Name) error {
	if err := e.CheckDatabase(name.Namespace); err != nil {
		return err
	}
	if _, isView := e.Scope.View(name.Table); !isView || name.Namespace != tables.System {
		return nil
	}

	// A table that another engine has created under a view's name hides the view.
	_, err := e.Scope.Table(e.Ctx, name)
	if errors.Is(err, fault.ErrNoTable) {
		return fault.Errorf(fault.ErrRefused, "%s is a read-only view of the compact service", name)
	}
	return err
}

// IsAbsent reports whether err says that a table or its database does not exist.
func IsAbsent(err error) bool {
	return errors.Is(err, fault.ErrNoTable) || errors.Is(err, fault.ErrNoNamespace)
}
