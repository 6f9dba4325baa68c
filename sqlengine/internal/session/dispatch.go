package session

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/functions"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

// An execution is one run of one statement.
type execution struct {
	*Session
	ctx      *sql.Context
	scope    *tables.Scope
	bindings map[string]sql.Expression
	scalars  *planbuilder.Builder // made on first use
	globals  map[string]string    // Sinter's variables, read on first use
	out      Output
	hasRows  bool
	writes   accounts.Privileges // what the table whose rows change must allow
}

func (x *execution) run(stmt grammar.Statement, params []any) (Outcome, error) {
	if len(params) != stmt.Params {
		return Outcome{}, fault.Errorf(fault.ErrInvalid, "the statement has %d parameters (?), but got %d values", stmt.Params, len(params))
	}
	x.bindings = bind(params)
	x.scalars = nil
	if err := x.authorize(stmt.Node); err != nil {
		x.state.ClearWarnings()
		return Outcome{}, err
	}
	if n, ok := stmt.Node.(*grammar.Ordinary); ok {
		return x.ordinary(n)
	}
	x.state.ClearWarnings()
	switch n := stmt.Node.(type) {
	case nil:
		return Outcome{}, nil
	case *grammar.Compact:
		return x.compact(n)
	case *grammar.Call:
		return Outcome{}, x.callAside(n)
	case *grammar.Load:
		return x.load(n)
	case *grammar.Transaction:
		return Outcome{}, x.control(n)
	case *grammar.Command:
		return x.command(n)
	case *grammar.ShowCompactions:
		return Outcome{}, x.showCompactions(n)
	case *grammar.AbortCompactions:
		return x.abortCompactions(n)
	case *grammar.Set:
		return Outcome{}, x.setVariables(n)
	case *grammar.ShowDatabaseProperties:
		return Outcome{}, x.showDatabaseProperties(n)
	case *grammar.CreateUser:
		return Outcome{}, x.createUser(n)
	case *grammar.AlterUser:
		return Outcome{}, x.alterUser(n)
	case *grammar.DropUser:
		return Outcome{}, x.dropUser(n)
	case *grammar.Grant:
		return Outcome{}, x.grant(n)
	case *grammar.ShowGrants:
		return Outcome{}, x.showGrants(n)
	case *grammar.ShowUsers:
		return Outcome{}, x.showUsers()
	case *grammar.Help:
		return Outcome{}, x.help(n)
	case *grammar.ShowProperties:
		return Outcome{}, x.showProperties(n)
	case *grammar.ShowCreateTable:
		return Outcome{}, x.showCreateTable(n)
	case *grammar.CreateView:
		return Outcome{}, x.createView(n)
	case *grammar.DropView:
		return Outcome{}, x.tolerate(n.IfExists, x.dropView(n), fault.ErrNoTable)
	case *grammar.Prepare:
		return Outcome{}, x.prepare(n)
	case *grammar.Execute:
		return x.execute(n)
	case *grammar.Deallocate:
		_, err := x.findPrepared(n.Name)
		delete(x.prepared, strings.ToLower(n.Name))
		return Outcome{}, err
	default:
		return x.define(n)
	}
}

func (x *execution) ordinary(n *grammar.Ordinary) (Outcome, error) {
	stmt, err := x.parse(n.SQL)
	if show, ok := stmt.(*ast.Show); ok && strings.EqualFold(show.Type, "warnings") {
		defer x.state.ClearWarningCount()
	} else {
		x.state.ClearWarnings()
	}
	if err == nil {
		err = cmp.Or(x.authorizeOrdinary(stmt), ast.Walk(x.noteLocks, stmt))
	}
	if err != nil {
		return Outcome{}, err
	}
	switch stmt := stmt.(type) {
	case *ast.Insert:
		return x.insert(stmt)
	case *ast.Update:
		return x.update(stmt)
	case *ast.Delete:
		return x.delete(stmt)
	case *ast.Set:
		err = x.set(stmt)
	case *ast.Show:
		x.scope.Transaction = nil // It describes the catalog as it is now.
		if strings.EqualFold(stmt.Type, "variables") && x.engine.service != nil {
			err = x.showVariables(stmt)
		} else {
			err = x.query(stmt)
		}
	default:
		if err = checkQuery(stmt, n.Verb); err == nil {
			err = x.timedQuery(stmt)
		}
	}
	return Outcome{}, err
}

// set refuses the one sql_mode under which strings would not mean what they seem to.
func (x *execution) set(stmt *ast.Set) error {
	before := sql.LoadSqlMode(x.ctx).String()
	changed := x.watchTransactionVariables()
	err := cmp.Or(x.query(stmt), changed())
	if sql.LoadSqlMode(x.ctx).ModeEnabled("NO_BACKSLASH_ESCAPES") {
		return errors.Join(unsupported("the sql_mode NO_BACKSLASH_ESCAPES is not supported"),
			x.state.SetSessionVariable(x.ctx, "sql_mode", before))
	}
	return err
}

// checkQuery admits the statements that go-mysql-server may run by itself.
func checkQuery(stmt ast.Statement, verb string) error {
	switch stmt := stmt.(type) {
	case ast.SelectStatement:
		if into := stmt.GetInto(); into != nil && len(into.Variables) == 0 {
			return functions.ErrServerFiles
		}
	case *ast.Explain:
		if _, ok := stmt.Statement.(ast.SelectStatement); !ok {
			return grammar.ErrNoPlan
		}
		stmt.Plan = true // The engine's other format is a row of NULLs.
		return checkQuery(stmt.Statement, verb)
	case *ast.Use, *ast.Kill:
	default:
		return unsupported("this %s statement is not supported", verb)
	}
	return nil
}

// resolve completes the name of an Iceberg table, which need not exist.
func (x *execution) resolve(name grammar.TableName) (storage.Name, error) {
	if name.Database == "" {
		name.Database = x.state.GetCurrentDatabase()
		if name.Database == "" {
			return storage.Name{}, sql.ErrNoDatabaseSelected.New()
		}
	}
	full := storage.Name{Namespace: name.Database, Table: name.Table}
	return full, x.checkTable(full)
}

func (x *execution) table(name grammar.TableName) (*storage.Table, error) {
	full, err := x.resolve(name)
	if err != nil {
		return nil, err
	}
	t, err := x.scope.Table(x.ctx, full)
	if err == nil && t.Name() != full {
		return nil, unsupported("%s is a branch, and this statement takes a table", full)
	}
	return t, err
}

// The levels of SHOW WARNINGS.
const (
	levelNote    = "Note"
	levelWarning = "Warning"
)

func (x *execution) warn(level, format string, args ...any) {
	x.state.Warn(&sql.Warning{Level: level, Code: mysql.ERUnknownError, Message: fmt.Sprintf(format, args...)})
}

func (x *execution) warnAll(warnings []string) {
	for _, warning := range warnings {
		x.warn(levelWarning, "%s", warning)
	}
}
