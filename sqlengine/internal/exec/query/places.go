package query

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/tables"
)

// Resolve settles what the binder cannot: the time travel clauses of a statement, and its uses of _file and _pos.
func Resolve(env *exec.Env, stmt ast.Statement) error {
	if err := resolveTravel(env, stmt); err != nil {
		return err
	}
	if !mentionsPlace(stmt) {
		return nil
	}
	env.Scope.ShowPlaces = true
	return (&placeScope{env: env}).resolve(stmt)
}

// walk is ast.Walk, with the parts of a statement that it leaves out.
func walk(visit ast.Visit, nodes ...ast.SQLNode) error {
	var all ast.Visit
	all = func(node ast.SQLNode) (bool, error) {
		if goOn, err := visit(node); !goOn || err != nil {
			return false, err
		}
		switch n := node.(type) {
		case *ast.SetOp:
			return true, ast.Walk(all, n.With, n.OrderBy)
		case *ast.Select:
			return true, ast.Walk(all, n.Window)
		case *ast.Explain:
			return false, ast.Walk(all, n.Statement)
		}
		return true, nil
	}
	return ast.Walk(all, nodes...)
}

func mentionsPlace(stmt ast.Statement) bool {
	found := false
	_ = walk(func(node ast.SQLNode) (bool, error) { // It fails only if this function does.
		if name, ok := node.(ast.ColIdent); ok && !found {
			_, found = tables.PlaceColumn(name.String())
		}
		return !found, nil
	}, stmt)
	return found
}

// A placeScope is one SELECT, in which _file and _pos get the names that tables have for them. As in Spark,
// a real column of such a name wins, and a subquery has the two only if it selects them.
type placeScope struct {
	env     *exec.Env
	outer   *placeScope
	with    map[string]*ast.CommonTableExpr // by lower-case name
	sources []*ast.AliasedTableExpr
}

// within returns the scope of a query that lies within s.
func (s *placeScope) within(with *ast.With, from ast.TableExprs) *placeScope {
	inner := &placeScope{env: s.env, outer: s, with: map[string]*ast.CommonTableExpr{}}
	maps.Copy(inner.with, s.with)
	if with != nil {
		for _, cte := range with.Ctes {
			inner.with[strings.ToLower(cte.As.String())] = cte
		}
	}
	_ = ast.Walk(func(node ast.SQLNode) (bool, error) { // It fails only if this function does.
		switch n := node.(type) {
		case *ast.AliasedTableExpr:
			inner.sources = append(inner.sources, n)
			return false, nil
		case ast.JoinCondition:
			return false, nil
		}
		return true, nil
	}, from)
	return inner
}

// resolve renames the uses of _file and _pos in some parts of the scope's query.
func (s *placeScope) resolve(nodes ...ast.SQLNode) error {
	return walk(func(node ast.SQLNode) (bool, error) {
		switch n := node.(type) {
		case *ast.Select:
			return false, s.within(n.With, n.From).resolveSelect(n)
		case *ast.SetOp: // Its ORDER BY can only name the result's columns.
			return false, s.within(n.With, nil).resolve(n.With, n.Left, n.Right)
		case *ast.CommonTableExpr:
			return false, (&placeScope{env: s.env, outer: s.outer, with: s.with}).resolve(n.Expr)
		case *ast.JoinTableExpr:
			if strings.HasPrefix(strings.ToLower(n.Join), "natural") {
				return false, exec.Unsupported("NATURAL JOIN is not supported beside _file or _pos; use ON or USING")
			}
			for i, name := range n.Condition.Using {
				n.Condition.Using[i] = s.nameOf(&ast.ColName{Name: name})
			}
		case *ast.ColName:
			if n != nil {
				n.Name = s.nameOf(n)
			}
		}
		return true, nil
	}, nodes...)
}

func (s *placeScope) resolveSelect(sel *ast.Select) error {
	// ORDER BY and HAVING look among the result's columns first.
	result := &placeScope{env: s.env, outer: s, with: s.with}
	var named ast.SelectExprs
	for _, e := range sel.SelectExprs {
		item, ok := e.(*ast.AliasedExpr)
		if !ok {
			continue
		}
		if column, ok := item.Expr.(*ast.ColName); ok && item.As.IsEmpty() && !s.nameOf(column).Equal(column.Name) {
			item.As = column.Name
		}
		named = append(named, item)
	}
	result.sources = []*ast.AliasedTableExpr{{Expr: &ast.Subquery{Select: &ast.Select{SelectExprs: named}}}}

	if err := s.resolve(sel.With, sel.SelectExprs, sel.From, sel.Where, sel.GroupBy, sel.Window); err != nil {
		return err
	}
	for _, order := range sel.OrderBy {
		// Within an expression, a table's column comes first again.
		if _, isColumn := order.Expr.(*ast.ColName); !isColumn {
			if err := s.resolve(order); err != nil {
				return err
			}
		}
	}
	return result.resolve(sel.Having, sel.OrderBy)
}

// nameOf returns the name by which the binder is to look a column up.
func (s *placeScope) nameOf(column *ast.ColName) ast.ColIdent {
	name := column.Name.String()
	hidden, isPlace := tables.PlaceColumn(name)
	for ; isPlace && s != nil; s = s.outer {
		switch {
		case s.offers(column.Qualifier, name):
			return column.Name
		case s.offers(column.Qualifier, hidden):
			return ast.NewColIdent(hidden)
		}
	}
	return column.Name
}

// offers reports whether the source that a qualifier names, or without one any source, has a column.
func (s *placeScope) offers(qualifier ast.TableName, column string) bool {
	return slices.ContainsFunc(s.sources, func(source *ast.AliasedTableExpr) bool {
		table, _ := source.Expr.(ast.TableName)
		name := cmp.Or(source.As.String(), table.Name.String())
		return (qualifier.IsEmpty() || strings.EqualFold(name, qualifier.Name.String())) && s.has(source, column)
	})
}

func (s *placeScope) has(source *ast.AliasedTableExpr, column string) bool {
	switch e := source.Expr.(type) {
	case *ast.Subquery:
		return s.selects(e.Select, e.Columns, column)
	case ast.TableName:
		key := strings.ToLower(e.Name.String())
		cte, isCTE := s.with[key]
		if !isCTE || !e.DbQualifier.IsEmpty() {
			return s.schemaOf(e, source.AsOf).IndexOfColName(column) >= 0
		}
		inner := s.within(nil, nil)
		delete(inner.with, key) // A recursive one would lead back here.
		query, ok := cte.Expr.(*ast.Subquery)
		return ok && inner.selects(query.Select, cte.Columns, column)
	default:
		return false
	}
}

// selects reports whether a query, whose columns may have been given names, has a column.
func (s *placeScope) selects(query ast.SelectStatement, names ast.Columns, column string) bool {
	if len(names) > 0 {
		return names.FindColumn(ast.NewColIdent(column)) >= 0
	}
	if union, ok := query.(*ast.SetOp); ok {
		return s.within(union.With, nil).selects(union.Left, nil, column)
	}
	sel, ok := query.(*ast.Select)
	if _, isVisible := tables.PlaceColumn(column); !ok || !isVisible {
		return false
	}
	return slices.ContainsFunc(sel.SelectExprs, func(e ast.SelectExpr) bool {
		switch item := e.(type) {
		case *ast.StarExpr:
			return s.within(sel.With, sel.From).offers(item.TableName, column)
		case *ast.AliasedExpr:
			selected, isColumn := item.Expr.(*ast.ColName)
			return item.As.EqualString(column) || item.As.IsEmpty() && isColumn && selected.Name.EqualString(column)
		default:
			return false
		}
	})
}

// schemaOf returns the columns of a table. If it cannot be read there are none, and the binder will say why.
func (s *placeScope) schemaOf(name ast.TableName, asOf *ast.AsOf) sql.Schema {
	env := s.env
	database := cmp.Or(name.DbQualifier.String(), env.State.GetCurrentDatabase())
	var table sql.Table
	var err error
	if asOf == nil {
		table, _, err = env.Analyzer.Catalog.Table(env.Ctx, database, name.Name.String())
	} else {
		version, _ := constant(env, asOf.Time)
		table, _, err = env.Analyzer.Catalog.TableAsOf(env.Ctx, database, name.Name.String(), version)
	}
	if err != nil {
		return nil
	}
	return table.Schema(env.Ctx)
}
