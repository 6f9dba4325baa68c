package query

import (
	"cmp"
	"errors"
	"io"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/memory"
)

// A Visitor follows a query as it runs. Only Row is required. An error from any function ends the query.
type Visitor struct {
	// Revise may change the plan, after its analysis and before it runs.
	Revise ReviseFunc
	// Schema gets the result's columns, before the first row.
	Schema func(sql.Schema) error
	// Row gets each row.
	Row func(sql.Row) error
}

// A ReviseFunc returns the plan that is to run in place of the given one.
type ReviseFunc func(*sql.Context, sql.Node) (sql.Node, error)

// Each runs a query whose rows are for Sinter and not for the client, so sql_select_limit does not
// cut it short. It returns nil only after the last row.
func Each(env *exec.Env, stmt ast.Statement, v Visitor) (err error) {
	const variable = "sql_select_limit"
	isDefault, limit := sql.HasDefaultValue(env.Ctx, env.State.BaseSession, variable)
	if isDefault {
		return stream(env, stmt, v)
	}

	definition, _, _ := sql.SystemVariables.GetGlobal(variable)
	if err := env.State.SetSessionVariable(env.Ctx, variable, definition.GetDefault()); err != nil {
		return err
	}
	defer func() {
		restoreErr := env.State.SetSessionVariable(env.Ctx, variable, limit)
		err = cmp.Or(err, restoreErr)
	}()
	return stream(env, stmt, v)
}

// stream runs a statement in go-mysql-server. It returns nil only after the last row.
func stream(env *exec.Env, stmt ast.Statement, v Visitor) (err error) {
	if err := Resolve(env, stmt); err != nil {
		return err
	}

	// go-mysql-server ends, and so cancels, the process whose rows it has delivered. Ours may still
	// have a commit ahead of it, so the query gets a context without our process id.
	ctx := env.Ctx.WithContext(env.Ctx.Context)
	sql.WithPid(0)(ctx)

	node, flags, err := buildPlan(env, ctx, stmt, v)
	if err != nil {
		return err
	}
	rows, err := env.Analyzer.ExecBuilder.Build(ctx, node, nil)
	if err != nil {
		return err
	}
	rows, _, err = rowexec.FinalizeIters(ctx, node, flags, rows)
	if err != nil {
		return err
	}
	defer func() {
		closeErr := rows.Close(ctx)
		err = cmp.Or(err, closeErr, env.Scope.Err())
	}()

	if v.Schema != nil {
		if err := v.Schema(node.Schema(ctx)); err != nil {
			return err
		}
	}
	return visitRows(ctx, rows, v.Row)
}

func buildPlan(env *exec.Env, ctx *sql.Context, stmt ast.Statement, v Visitor) (sql.Node, *sql.QueryFlags, error) {
	node, flags, err := env.NewBinder(ctx).BindOnly(stmt, ctx.Query(), nil)
	if err != nil {
		return nil, nil, err
	}
	node, err = env.Analyzer.Analyze(ctx, node, nil, flags)
	if err != nil {
		return nil, nil, err
	}
	if v.Revise != nil {
		node, err = v.Revise(ctx, node)
		if err != nil {
			return nil, nil, err
		}
	}
	node, err = memory.Meter(ctx, node)
	return node, flags, err
}

func visitRows(ctx *sql.Context, rows sql.RowIter, visit func(sql.Row) error) error {
	for {
		row, err := rows.Next(ctx)
		if errors.Is(err, io.EOF) {
			return ctx.Err() // The rows of a killed query may only seem to have ended.
		}
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
}
