package ddl

import (
	"maps"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// CreateView carries out CREATE TEMPORARY VIEW.
func CreateView(env *exec.Env, n *grammar.CreateView) error {
	views := env.State.Views
	name := strings.ToLower(n.Name)
	if _, exists := views[name]; exists && !n.Replace {
		return fault.Errorf(fault.ErrTableExists, "temporary view %s already exists; use CREATE OR REPLACE", n.Name)
	}

	stmt, err := query.Parse(env, n.Query)
	if err != nil {
		return err
	}
	if !query.IsPlainSelect(stmt) {
		return exec.Unsupported("a view must be a SELECT, without INTO")
	}
	// This finds unknown tables and columns now, and not at the view's first use.
	if _, err := query.Describe(env, stmt); err != nil {
		return err
	}

	views[name] = exec.View{Query: n.Query, Database: env.State.GetCurrentDatabase(), Views: maps.Clone(views)}
	return nil
}

// DropView carries out DROP VIEW.
func DropView(env *exec.Env, n *grammar.DropView) error {
	name := strings.ToLower(n.Name)
	if _, exists := env.State.Views[name]; !exists {
		err := fault.Errorf(fault.ErrNoTable, "this session has no temporary view %s", n.Name)
		return env.Tolerate(n.IfExists, err, fault.ErrNoTable)
	}
	delete(env.State.Views, name)
	return nil
}
