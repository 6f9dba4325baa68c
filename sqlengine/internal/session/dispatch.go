package session

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/authorize"
	"github.com/sinter/sinter/sqlengine/internal/exec/call"
	"github.com/sinter/sinter/sqlengine/internal/exec/ddl"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/exec/show"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/exec/users"
	"github.com/sinter/sinter/sqlengine/internal/exec/variables"
	"github.com/sinter/sinter/sqlengine/internal/exec/write"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// run authorizes a statement, and has it carried out.
func (s *Session) run(env *exec.Env, stmt grammar.Statement, params []any) (exec.OKPacket, error) {
	if len(params) != stmt.Params {
		return exec.OKPacket{}, fault.Errorf(fault.ErrInvalid,
			"the statement has %d parameters (?), but got %d values", stmt.Params, len(params))
	}
	env.SetParams(params)
	if err := authorize.Statement(env, stmt.Node); err != nil {
		s.state.ClearWarnings()
		return exec.OKPacket{}, err
	}

	// An ordinary statement may be SHOW WARNINGS, which needs the warnings of the one before.
	if n, ok := stmt.Node.(*grammar.Ordinary); ok {
		return s.runOrdinary(env, n)
	}
	s.state.ClearWarnings()
	return s.dispatch(env, stmt.Node)
}

// dispatch runs a statement that Sinter's own grammar has parsed.
func (s *Session) dispatch(env *exec.Env, node grammar.Node) (exec.OKPacket, error) {
	var none exec.OKPacket
	switch n := node.(type) {
	case nil:
		return none, nil

	case *grammar.Call:
		return none, call.Call(env, s.txn, n)
	case *grammar.Compact:
		return call.Compact(env, s.txn, n)
	case *grammar.Command:
		return call.Execute(env, s.txn, n)
	case *grammar.ShowCompactions:
		return none, call.ShowJobs(env, n)
	case *grammar.AbortCompactions:
		return call.AbortJobs(env, n)

	case *grammar.Load:
		return write.Load(env, s.txn, n, s.client.Open)
	case *grammar.Transaction:
		return none, s.txn.Control(env, n)
	case *grammar.Set:
		return none, s.setVariables(env, n)

	case *grammar.CreateUser:
		return none, users.Create(env, s.txn, n)
	case *grammar.AlterUser:
		return none, users.Alter(env, s.txn, n)
	case *grammar.DropUser:
		return none, users.Drop(env, s.txn, n)
	case *grammar.Grant:
		return none, users.Grant(env, s.txn, n)
	case *grammar.ShowGrants:
		return none, users.ShowGrants(env, n)
	case *grammar.ShowUsers:
		return none, users.List(env)

	case *grammar.Help:
		return none, show.Help(env, n)
	case *grammar.ShowProperties:
		return none, show.TableProperties(env, n)
	case *grammar.ShowDatabaseProperties:
		return none, show.DatabaseProperties(env, n)
	case *grammar.ShowCreateTable:
		return none, show.CreateTable(env, n)

	case *grammar.Prepare:
		return none, s.prepare(env, n)
	case *grammar.Execute:
		return s.executePrepared(env, n)
	case *grammar.Deallocate:
		return none, s.deallocate(n)

	case *grammar.CreateView:
		return none, ddl.CreateView(env, n)
	case *grammar.DropView:
		return none, ddl.DropView(env, n)
	default:
		return ddl.Run(env, s.txn, n)
	}
}

// runOrdinary runs a statement that is left to the MySQL parser.
func (s *Session) runOrdinary(env *exec.Env, n *grammar.Ordinary) (exec.OKPacket, error) {
	var none exec.OKPacket
	stmt, err := show.Parse(env, n.SQL)
	if isShowWarnings(stmt) {
		defer s.state.ClearWarningCount()
	} else {
		s.state.ClearWarnings()
	}
	if err != nil {
		return none, err
	}
	if err := authorize.Ordinary(env, stmt); err != nil {
		return none, err
	}
	if err := txn.DetectLocks(env.Scope, stmt); err != nil {
		return none, err
	}

	switch stmt := stmt.(type) {
	case *ast.Insert:
		return write.Insert(env, s.txn, stmt)
	case *ast.Update:
		return write.Update(env, s.txn, stmt, s.FoundRows)
	case *ast.Delete:
		return write.Delete(env, s.txn, stmt)
	case *ast.Set:
		return none, variables.SetMySQL(env, s.txn, stmt)
	case *ast.Show:
		return none, show.Run(env, stmt)
	default:
		return none, query.Run(env, stmt, n.Verb)
	}
}

func isShowWarnings(stmt ast.Statement) bool {
	n, ok := stmt.(*ast.Show)
	return ok && strings.EqualFold(n.Type, "warnings")
}

// setVariables runs a SET that names some of Sinter's variables, and perhaps others too.
func (s *Session) setVariables(env *exec.Env, n *grammar.Set) error {
	assignments, err := variables.Evaluate(env, n.Assignments)
	if err != nil {
		return err
	}
	if n.Others != nil {
		if _, err := s.runOrdinary(env, n.Others); err != nil {
			return err
		}
	}
	return variables.Assign(env, assignments)
}

// describe returns the columns of a statement's result, without running it.
func describe(env *exec.Env, node grammar.Node) (sql.Schema, error) {
	switch n := node.(type) {
	case *grammar.Call, *grammar.Compact, *grammar.Command:
		return call.Describe(env, n)
	case *grammar.ShowCompactions:
		return exec.ResultSchema(service.JobColumns()), nil
	case *grammar.ShowGrants:
		return users.GrantsSchema(env, n), nil
	case *grammar.ShowUsers:
		return users.ListSchema, nil
	case *grammar.Help:
		return show.HelpSchema, nil
	case *grammar.ShowProperties, *grammar.ShowDatabaseProperties:
		return show.PropertiesSchema, nil
	case *grammar.ShowCreateTable:
		return show.CreateTableSchema, nil
	case *grammar.Ordinary:
		stmt, err := show.Parse(env, n.SQL)
		if err != nil {
			return nil, err
		}
		return query.Describe(env, stmt)
	default:
		return nil, nil
	}
}
