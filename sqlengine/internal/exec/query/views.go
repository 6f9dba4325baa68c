package query

import (
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// maxViewUses bounds what one statement can grow to, since views may use views.
const maxViewUses = 100

// expandViews replaces each temporary view that a statement reads by a subquery.
func expandViews(env *exec.Env, stmt ast.Statement) error {
	views := env.State.Views
	if len(views) == 0 {
		return nil
	}
	if err := refuseChangeOfView(stmt, views); err != nil {
		return err
	}
	e := expander{env: env}
	return e.expand(stmt, views, "")
}

func refuseChangeOfView(stmt ast.Statement, views exec.Views) error {
	var target ast.TableName
	switch stmt := stmt.(type) {
	case *ast.Insert:
		target = stmt.Table
	case *ast.Update:
		target = onlyTable(stmt.TableExprs)
	case *ast.Delete:
		target = onlyTable(stmt.TableExprs)
	}
	if target.Name.IsEmpty() || !target.DbQualifier.IsEmpty() {
		return nil
	}
	if _, isView := views[strings.ToLower(target.Name.String())]; isView {
		return exec.Unsupported("changing the view %s is not supported; change a table, as db.t", target.Name)
	}
	return nil
}

// An expander expands the views of one statement, and counts them.
type expander struct {
	env  *exec.Env
	uses int
}

// expand replaces the given views in stmt. Any other bare table name is put into database, unless
// that is empty.
func (e *expander) expand(stmt ast.Statement, views exec.Views, database string) error {
	sources, withNames := findSources(stmt)
	for _, source := range sources {
		name, ok := source.Expr.(ast.TableName)
		if !ok || !name.DbQualifier.IsEmpty() {
			continue
		}
		key := strings.ToLower(name.Name.String())
		if withNames[key] || key == "dual" {
			continue
		}

		if view, isView := views[key]; isView {
			if err := e.replace(source, view); err != nil {
				return err
			}
		} else if database != "" {
			name.DbQualifier = ast.NewTableIdent(database)
			source.Expr = name
		}
	}
	return nil
}

// replace makes source a subquery, which is the view's query.
func (e *expander) replace(source *ast.AliasedTableExpr, view exec.View) error {
	e.uses++
	if e.uses > maxViewUses {
		return fault.Errorf(grammar.ErrTooComplex, "the statement uses views more than %d times", maxViewUses)
	}
	if source.AsOf != nil {
		return exec.Unsupported("time travel does not work on a view; put AS OF in the view's query")
	}
	stmt, err := ParseWithoutViews(e.env, view.Query)
	if err != nil {
		return err
	}

	if source.As.IsEmpty() {
		source.As = source.Expr.(ast.TableName).Name
	}
	source.Expr = &ast.Subquery{Select: stmt.(ast.SelectStatement)}
	return e.expand(stmt, view.Views, view.Database)
}

// findSources returns all that a statement's FROM clauses read, and the lower-case names that its
// WITH clauses define. Such a name hides a view.
func findSources(stmt ast.Statement) (sources []*ast.AliasedTableExpr, withNames map[string]bool) {
	withNames = map[string]bool{}
	var collect ast.Visit
	collect = func(node ast.SQLNode) (bool, error) {
		switch n := node.(type) {
		case *ast.AliasedTableExpr:
			sources = append(sources, n)
		case *ast.CommonTableExpr:
			withNames[strings.ToLower(n.As.String())] = true
		case *ast.SetOp: // Walk leaves these parts out.
			return true, ast.Walk(collect, n.With, n.OrderBy)
		case *ast.Explain:
			return false, ast.Walk(collect, n.Statement)
		}
		return true, nil
	}
	_ = ast.Walk(collect, stmt) // collect cannot fail.
	return sources, withNames
}
