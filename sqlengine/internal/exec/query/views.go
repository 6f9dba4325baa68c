package session

import (
	"maps"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// maxViewUses bounds what one statement can grow to, since views may use views.
const maxViewUses = 100

// views are a session's temporary views, by their names in lower case.
type views map[string]view

// A view is a query whose names mean what they did when it was created. So no
// view can come to use itself.
type view struct {
	query    string
	database string
	views    views
}

func (x *execution) createView(n *grammar.CreateView) error {
	name := strings.ToLower(n.Name)
	if _, exists := x.views[name]; exists && !n.Replace {
		return fault.Errorf(fault.ErrTableExists, "temporary view %s already exists; use CREATE OR REPLACE", n.Name)
	}
	stmt, err := x.parse(n.Query)
	if err != nil {
		return err
	}
	if query, ok := stmt.(ast.SelectStatement); !ok || query.GetInto() != nil {
		return unsupported("a view must be a SELECT, without INTO")
	}
	if _, err := x.describeQuery(stmt); err != nil {
		return err
	}
	x.views[name] = view{query: n.Query, database: x.state.GetCurrentDatabase(), views: maps.Clone(x.views)}
	return nil
}

func (x *execution) dropView(n *grammar.DropView) error {
	name := strings.ToLower(n.Name)
	if _, exists := x.views[name]; !exists {
		return fault.Errorf(fault.ErrNoTable, "this session has no temporary view %s", n.Name)
	}
	delete(x.views, name)
	return nil
}

// checkTarget refuses a statement that would change a view.
func (all views) checkTarget(stmt ast.Statement) error {
	var from ast.TableExprs
	switch stmt := stmt.(type) {
	case *ast.Insert:
		from = ast.TableExprs{&ast.AliasedTableExpr{Expr: stmt.Table}}
	case *ast.Update:
		from = stmt.TableExprs
	case *ast.Delete:
		from = stmt.TableExprs
	}
	if len(from) != 1 {
		return nil
	}
	if t, ok := from[0].(*ast.AliasedTableExpr); ok {
		name, _ := t.Expr.(ast.TableName)
		if _, isView := all[strings.ToLower(name.Name.String())]; isView && name.DbQualifier.IsEmpty() {
			return unsupported("changing the view %s is not supported; change a table, as db.t", name.Name)
		}
	}
	return nil
}

// expandViews puts a subquery in the place of each view that a statement reads.
// The statement is the query of in, or else in has just the session's views.
func (x *execution) expandViews(stmt ast.Statement, in view, uses *int) error {
	var tables []*ast.AliasedTableExpr
	shadowed := map[string]bool{}
	var collect ast.Visit
	collect = func(node ast.SQLNode) (bool, error) {
		switch n := node.(type) {
		case *ast.AliasedTableExpr:
			tables = append(tables, n)
		case *ast.CommonTableExpr:
			shadowed[strings.ToLower(n.As.String())] = true
		case *ast.SetOp: // Walk leaves these parts out.
			return true, ast.Walk(collect, n.With, n.OrderBy)
		case *ast.Explain:
			return false, ast.Walk(collect, n.Statement)
		}
		return true, nil
	}
	if err := ast.Walk(collect, stmt); err != nil {
		return err
	}
	for _, t := range tables {
		name, ok := t.Expr.(ast.TableName)
		key := strings.ToLower(name.Name.String())
		if !ok || !name.DbQualifier.IsEmpty() || shadowed[key] || key == "dual" {
			continue
		}
		if v, isView := in.views[key]; isView {
			if err := x.expandView(t, v, uses); err != nil {
				return err
			}
		} else if in.database != "" {
			name.DbQualifier = ast.NewTableIdent(in.database)
			t.Expr = name
		}
	}
	return nil
}

func (x *execution) expandView(t *ast.AliasedTableExpr, v view, uses *int) error {
	*uses++
	if *uses > maxViewUses {
		return fault.Errorf(grammar.ErrTooComplex, "the statement uses views more than %d times", maxViewUses)
	}
	if t.AsOf != nil {
		return unsupported("time travel does not work on a view; put AS OF in the view's query")
	}
	query, err := x.parseText(v.query)
	if err != nil {
		return err
	}
	if t.As.IsEmpty() {
		t.As = t.Expr.(ast.TableName).Name
	}
	t.Expr = &ast.Subquery{Select: query.(ast.SelectStatement)}
	return x.expandViews(query, v, uses)
}

// readView implements procedures.Env.ReadView.
func (x *execution) readView(name []string, columns []procedures.Column, each func(row []any) error) error {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = sqltext.QuoteName(c.Name)
	}
	// Our own parser knows the names of three and four parts.
	text, err := x.ParseOne("SELECT " + strings.Join(names, ", ") + " FROM " + sqltext.QuoteName(name...))
	if err != nil {
		return err
	}
	stmt, err := x.parse(text.Node.(*grammar.Ordinary).SQL)
	if err != nil {
		return err
	}
	return x.streamAll(stmt, anySchema, func(row sql.Row) (err error) {
		values := make([]any, len(columns))
		for i, c := range columns {
			if row[i] == nil {
				continue
			}
			if values[i], err = x.convertArgument(c.Type, row[i]); err != nil {
				return fault.Errorf(fault.ErrInvalid, "column %s: %s is not a valid %s", c.Name, value.Describe(row[i]), c.Type)
			}
		}
		return each(values)
	})
}
