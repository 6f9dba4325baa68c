package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

// define runs the statements that create, change and drop databases and tables.
func (x *execution) define(node grammar.Node) (Outcome, error) {
	err := x.commitImplicitly()
	if err != nil {
		return Outcome{}, err
	}
	switch n := node.(type) {
	case *grammar.CreateDatabase:
		err = x.tolerate(n.IfNotExists, x.createDatabase(n), fault.ErrNamespaceExists)
	case *grammar.DropDatabase:
		err = x.tolerate(n.IfExists, x.dropDatabase(n), fault.ErrNoNamespace)
	case *grammar.AlterDatabase:
		err = x.alterDatabase(n)
	case *grammar.CreateTable:
		rows, err := x.createTable(n)
		return Outcome{Affected: rows}, x.tolerate(n.IfNotExists, err, fault.ErrTableExists)
	case *grammar.DropTable:
		err = x.dropTables(n)
	case *grammar.RenameTables:
		err = x.renameTables(n)
	case *grammar.Truncate:
		err = x.truncate(n)
	case *grammar.AlterTable:
		err = x.alterTable(n)
	case *grammar.Ref:
		return x.changeRef(n)
	case *grammar.WriteOrder:
		err = x.setWriteOrder(n)
	case *grammar.SetProperties:
		err = x.setProperties(n)
	case *grammar.UnsetProperties:
		err = x.unsetProperties(n)
	default:
		err = fmt.Errorf("internal error: nothing runs a %T", n)
	}
	return Outcome{}, err
}

// tolerate carries out IF EXISTS and IF NOT EXISTS.
func (x *execution) tolerate(asked bool, err error, kinds ...error) error {
	if asked && slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		x.warn(levelNote, "%v", err)
		return nil
	}
	return err
}

func (x *execution) createDatabase(n *grammar.CreateDatabase) error {
	if strings.EqualFold(n.Name, sql.InformationSchemaDatabaseName) {
		return fault.Errorf(fault.ErrNamespaceExists, "database %s already exists", n.Name)
	}
	if err := x.checkDatabase(n.Name); err != nil {
		return err
	}
	if err := x.engine.catalog.CreateNamespace(x.ctx, n.Name); err != nil {
		return err
	}
	var err error
	switch {
	case n.Properties == nil:
	case x.engine.service == nil:
		err = x.engine.catalog.SetNamespaceProperties(x.ctx, n.Name, n.Properties, nil)
	default:
		err = x.alterDatabase(&grammar.AlterDatabase{Name: n.Name, Set: n.Properties})
	}
	if err != nil {
		return errors.Join(err, x.engine.catalog.DropNamespace(context.WithoutCancel(x.ctx), n.Name))
	}
	x.warnAll(n.Warnings)
	return nil
}

func (x *execution) dropDatabase(n *grammar.DropDatabase) error {
	if err := x.checkDatabase(n.Name); err != nil {
		return err
	}
	catalog := x.engine.catalog
	names, err := catalog.Tables(x.ctx, n.Name)
	if err != nil {
		return err
	}
	if len(names) > 0 && !n.Cascade {
		return fault.Errorf(fault.ErrNotEmpty, "database %s is not empty; drop its tables first, or add CASCADE", n.Name)
	}
	for _, table := range names {
		if err := x.dropTable(storage.Name{Namespace: n.Name, Table: table}, false); err != nil {
			return err
		}
	}
	if err := catalog.DropNamespace(x.ctx, n.Name); err != nil {
		return err
	}
	x.forget(storage.Name{Namespace: n.Name})
	if x.state.GetCurrentDatabase() == n.Name {
		x.state.SetCurrentDatabase("")
	}
	return nil
}

// dropTables first checks that all the tables exist, as MySQL does.
func (x *execution) dropTables(n *grammar.DropTable) error {
	names, err := x.resolveAll(n.Tables)
	if err != nil {
		return err
	}
	for _, name := range names {
		// A table that does not load can still be dropped.
		if _, err := x.engine.catalog.Table(x.ctx, name); !n.IfExists && isAbsent(err) {
			return err
		}
	}
	for i, name := range names {
		err := x.tolerate(n.IfExists, x.dropTable(name, n.Purge), fault.ErrNoTable, fault.ErrNoNamespace)
		if err != nil && i > 0 {
			return fmt.Errorf("the tables before %s were dropped, but: %w", name, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fault.ErrNoTable) || errors.Is(err, fault.ErrNoNamespace)
}

func (x *execution) resolveAll(names []grammar.TableName) (resolved []storage.Name, _ error) {
	for _, name := range names {
		full, err := x.resolve(name)
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, full)
	}
	return resolved, nil
}

func (x *execution) dropTable(name storage.Name, purge bool) (err error) {
	if purge {
		err = x.purge(name)
	} else {
		err = x.engine.catalog.DropTable(x.ctx, name)
	}
	var other *fault.OtherTable
	if errors.As(err, &other) && !x.user().Can(accounts.Select, accounts.Object{Namespace: other.Namespace, Table: other.Table}) {
		x.engine.log.Warn("drop refused", "table", name.String(), "error", err)
		hint := ""
		if purge {
			hint = ", and DROP TABLE without PURGE leaves all files"
		}
		return fault.Errorf(fault.ErrRefused, "a table that you cannot read may use files of %s, so nothing was dropped; the server's log says which%s", name, hint)
	} else if err != nil {
		return err
	}
	if dir := x.engine.catalog.DroppedDir(); dir != "" && !purge {
		x.warn(levelNote, "the folder of %s was moved into %s, and no file was deleted; delete it there to free the space, or move it back to undo this", name, dir)
	}
	x.forget(name)
	return nil
}

func (x *execution) purge(name storage.Name) error {
	table, err := x.engine.catalog.Table(x.ctx, name)
	if err != nil {
		return err
	}
	files, err := table.Purge(x.ctx)
	if left := slices.DeleteFunc(files, func(f storage.Garbage) bool { return f.Err == nil }); len(left) > 0 {
		x.warn(levelWarning, "%s was dropped, but %d of its files could not be deleted, such as %s: %v", name, len(left), left[0].Location, left[0].Err)
	}
	return err
}

func (x *execution) renameTables(n *grammar.RenameTables) error {
	names, err := x.resolveAll(slices.Concat(n.From, n.To))
	if err != nil {
		return err
	}
	from, to := names[:len(n.From)], names[len(n.From):]
	if err := x.engine.catalog.RenameTables(x.ctx, from, to); err != nil || x.engine.service == nil {
		return err
	}
	for i := range from {
		// The tables have their new names, so a KILL must not part them from their policies.
		if err := x.engine.service.Renamed(context.WithoutCancel(x.ctx), from[i], to[i]); err != nil {
			x.warn(levelWarning, "%s was renamed, but its policies remain under the old name: %v", from[i], err)
			break
		}
		if from[i].Namespace != to[i].Namespace {
			x.warn(levelNote, "%s now inherits the policies and settings of the database %s", to[i], to[i].Namespace)
		}
	}
	return nil
}

func (x *execution) truncate(n *grammar.Truncate) error {
	table, err := x.table(n.Table)
	if err != nil {
		return err
	}
	return table.Truncate(x.ctx)
}
