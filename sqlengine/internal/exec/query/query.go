// Package query has go-mysql-server evaluate queries and expressions. That library never changes a
// table: statements that write use it only to find their rows and values.
//
// [Parse] turns text into a syntax tree, in which temporary views and Sinter's system variables are
// already replaced. [Run] sends the rows of such a tree to the client, and [Each] hands them to a
// function. [Evaluate] computes the expressions within Sinter's own statements, such as the
// arguments of a CALL.
package query

import (
	"context"
	"errors"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/fixes/functions"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// Run runs a statement that has no package of its own, and sends its rows to the client. It refuses
// all that go-mysql-server must not run by itself. verb is the statement's first word.
func Run(env *exec.Env, stmt ast.Statement, verb string) error {
	if err := checkSupported(stmt, verb); err != nil {
		return err
	}
	setting, err := env.State.GetSessionVariable(env.Ctx, "max_execution_time")
	if err != nil {
		return err
	}
	limit, _ := value.Integer(setting) // The variable holds only whole numbers.

	// As in MySQL, the limit applies only to a SELECT.
	if _, isSelect := stmt.(ast.SelectStatement); isSelect && limit > 0 {
		return sendWithin(env, stmt, limit)
	}
	return Send(env, stmt)
}

func checkSupported(stmt ast.Statement, verb string) error {
	switch stmt := stmt.(type) {
	case ast.SelectStatement:
		if into := stmt.GetInto(); into != nil && len(into.Variables) == 0 {
			return functions.ErrServerFiles
		}
		return nil
	case *ast.Explain:
		if _, ok := stmt.Statement.(ast.SelectStatement); !ok {
			return grammar.ErrNoPlan
		}
		stmt.Plan = true // go-mysql-server's other format is a row of NULLs.
		return checkSupported(stmt.Statement, verb)
	case *ast.Use, *ast.Kill:
		return nil
	default:
		return exec.Unsupported("this %s statement is not supported", verb)
	}
}

// sendWithin is like Send, but interrupts the query after a number of milliseconds.
func sendWithin(env *exec.Env, stmt ast.Statement, millis int64) error {
	const maxMillis = 1<<32 - 1
	outer := env.Ctx
	timed, cancel := context.WithTimeout(outer.Context, time.Duration(min(millis, maxMillis))*time.Millisecond)
	defer cancel()
	env.Ctx = outer.WithContext(timed)
	defer func() { env.Ctx = outer }()

	err := Send(env, stmt)
	if err != nil && errors.Is(timed.Err(), context.DeadlineExceeded) {
		err = mysql.NewSQLError(3024, "HY000",
			"the query was interrupted after max_execution_time, which is %d ms", millis)
		env.Scope.Fail(err)
	}
	return err
}

// Send runs a statement that the caller has checked, and sends its rows, if any, to the client.
func Send(env *exec.Env, stmt ast.Statement) error {
	var schema sql.Schema
	return stream(env, stmt, Visitor{
		Schema: func(s sql.Schema) error {
			schema = s
			if !returnsRows(schema) {
				return nil
			}
			return env.SendSchema(schema)
		},
		Row: func(row sql.Row) error {
			if !env.HasResult() {
				return nil
			}
			return env.SendRow(schema, row)
		},
	})
}

func returnsRows(schema sql.Schema) bool {
	return len(schema) > 0 && !types.IsOkResultSchema(schema)
}

// Describe returns the columns of a statement's result without running it. It returns none if the
// statement has no result, or if the columns cannot be known yet.
func Describe(env *exec.Env, stmt ast.Statement) (sql.Schema, error) {
	switch stmt.(type) {
	case ast.SelectStatement, *ast.Show:
	default:
		return nil, nil
	}

	// The columns depend on the snapshots that the statement reads.
	if !travelIsConstant(env, stmt) {
		return nil, nil
	}
	if err := Resolve(env, stmt); err != nil {
		return nil, err
	}

	binder := planbuilder.New(env.Ctx, env.Analyzer.Catalog, nil)
	node, _, err := binder.BindOnly(stmt, env.Ctx.Query(), nil)
	if err != nil {
		return nil, err
	}
	schema := node.Schema(env.Ctx)
	if !returnsRows(schema) {
		return nil, nil
	}
	return schema, nil
}
