package session

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// An execution is one run of one statement.
type execution struct {
	*Session
	ctx      *sql.Context
	scope    *tables.Scope
	bindings map[string]sql.Expression
	scalars  *planbuilder.Builder // made on first use
	out      Output
	hasRows  bool
}

func (x *execution) run(stmt grammar.Statement, params []any) (Outcome, error) {
	if len(params) != stmt.Params {
		return Outcome{}, fault.Errorf(fault.ErrInvalid, "the statement has %d parameters (?), but got %d values", stmt.Params, len(params))
	}
	x.bindings, x.scalars = bind(params), nil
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
		return Outcome{}, x.call(n)
	case *grammar.Command:
		return x.command(n)
	case *grammar.Help:
		return Outcome{}, x.help(n)
	case *grammar.ShowProperties:
		return Outcome{}, x.showProperties(n)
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
	case *ast.Begin:
		x.inTransaction = true
	case *ast.Commit, *ast.Rollback:
		x.inTransaction = false
	default:
		if err = checkQuery(stmt, n.Verb); err == nil {
			err = x.query(stmt)
		}
	}
	return Outcome{}, err
}

// set refuses the one sql_mode under which strings would not mean what they seem to.
func (x *execution) set(stmt *ast.Set) error {
	before := sql.LoadSqlMode(x.ctx).String()
	err := x.query(stmt)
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
			return errServerFiles
		}
	case *ast.Explain:
		if _, ok := stmt.Statement.(ast.SelectStatement); !ok {
			return grammar.ErrNoPlan
		}
		stmt.Plan = true // The engine's other format is a row of NULLs.
		return checkQuery(stmt.Statement, verb)
	case *ast.Load:
		return unsupported("LOAD DATA is not supported; use INSERT")
	case *ast.Show, *ast.Use, *ast.Kill:
	default:
		return unsupported("this %s statement is not supported", verb)
	}
	return nil
}

// checkWritable keeps a client from believing that it can roll a change back.
func (x *execution) checkWritable() error {
	const why = "each statement commits by itself and cannot be rolled back"
	switch {
	case x.inTransaction:
		return unsupported("writing inside a transaction is not supported: %s; run COMMIT first", why)
	case !x.Autocommit():
		return unsupported("writing with autocommit off is not supported: %s; run SET autocommit = 1 first", why)
	case x.isOn("transaction_read_only"):
		return sql.ErrReadOnlyTransaction.New()
	}
	return nil
}

func (x *execution) resolve(name grammar.TableName) (storage.Name, error) {
	if name.Database == "" {
		if name.Database = x.state.GetCurrentDatabase(); name.Database == "" {
			return storage.Name{}, sql.ErrNoDatabaseSelected.New()
		}
	}
	return storage.Name{Namespace: name.Database, Table: name.Table}, nil
}

func (x *execution) table(name grammar.TableName) (*storage.Table, error) {
	full, err := x.resolve(name)
	if err != nil {
		return nil, err
	}
	return x.scope.Table(x.ctx, full)
}

// The levels of SHOW WARNINGS.
const (
	levelNote    = "Note"
	levelWarning = "Warning"
)

func (x *execution) warn(level, format string, args ...any) {
	x.state.Warn(&sql.Warning{Level: level, Code: mysql.ERUnknownError, Message: fmt.Sprintf(format, args...)})
}

// describe returns the columns of a statement's result, without running it.
func (x *execution) describe(node grammar.Node) (sql.Schema, error) {
	switch n := node.(type) {
	case *grammar.Compact:
		return compactSchema(n), nil
	case *grammar.Call:
		proc, _, err := x.bindCall(n)
		if err != nil {
			return nil, err
		}
		return callSchema(proc, n), nil
	case *grammar.Command:
		proc, _, err := x.bindCommand(n)
		if err != nil || !n.Explain {
			return nil, err
		}
		return resultSchema(proc.Explain), nil
	case *grammar.Help:
		return helpSchema, nil
	case *grammar.ShowProperties:
		return propertiesSchema, nil
	case *grammar.Ordinary:
		stmt, err := x.parse(n.SQL)
		if err != nil {
			return nil, err
		}
		return x.describeQuery(stmt)
	default:
		return nil, nil
	}
}

func (x *execution) prepare(n *grammar.Prepare) error {
	text, err := x.evaluate(n.Text)
	if err != nil {
		return err
	}
	stmt, err := x.ParseOne(value.Text(text[0]))
	if err != nil {
		return err
	}
	switch stmt.Node.(type) {
	case *grammar.Prepare, *grammar.Execute, *grammar.Deallocate:
		return unsupported("PREPARE, EXECUTE and DEALLOCATE cannot themselves be prepared")
	}
	if _, err := x.describe(stmt.Node); err != nil {
		return err
	}
	x.prepared[strings.ToLower(n.Name)] = stmt
	return nil
}

func (x *execution) findPrepared(name string) (grammar.Statement, error) {
	stmt, ok := x.prepared[strings.ToLower(name)]
	if !ok {
		return stmt, fault.Errorf(errNotPrepared, "no prepared statement is named %q", name)
	}
	return stmt, nil
}

func (x *execution) execute(n *grammar.Execute) (Outcome, error) {
	stmt, err := x.findPrepared(n.Name)
	if err != nil {
		return Outcome{}, err
	}
	params, err := x.evaluate(n.Using...)
	if err != nil {
		return Outcome{}, err
	}
	return x.run(stmt, params)
}
