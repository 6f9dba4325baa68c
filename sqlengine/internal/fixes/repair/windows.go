package repair

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
)

// groupsTable is the name of the subquery that makes the groups.
var groupsTable = ast.NewTableIdent("(groups)")

// checkWindows refuses DISTINCT in a window function, which the engine would ignore. It also spells out the
// default frame of a window that adds ORDER BY to a named one, where the engine would take that one's default.
func checkWindows(sel *ast.Select) error {
	addFrame := func(w *ast.WindowDef) {
		if !w.NameRef.IsEmpty() && len(w.OrderBy) > 0 && w.Frame == nil {
			w.Frame = &ast.Frame{Unit: ast.RangeUnit, Extent: &ast.FrameExtent{
				Start: &ast.FrameBound{Type: ast.UnboundedPreceding},
				End:   &ast.FrameBound{Type: ast.CurrentRow},
			}}
		}
	}
	for _, w := range sel.Window {
		addFrame(w)
	}
	isDistinct := func(e ast.Expr) bool {
		if !isWindowCall(e) {
			return false
		}
		addFrame((*ast.WindowDef)(e.(*ast.FuncExpr).Over))
		return e.(*ast.FuncExpr).Distinct
	}
	if contains(isDistinct, sel.SelectExprs, sel.OrderBy) {
		return fault.Errorf(fault.ErrUnsupported, "DISTINCT is not supported in a window function")
	}
	return nil
}

// splitWindows moves the grouping of a query that also has window functions into a subquery,
// since the engine does only one of the two in a SELECT. So
//
//	SELECT a, RANK() OVER (ORDER BY SUM(b)) FROM t GROUP BY a
//
// becomes
//
//	SELECT a, RANK() OVER (ORDER BY s) FROM (SELECT a, SUM(b) AS s FROM t GROUP BY a) AS groups
func splitWindows(sel *ast.Select) error {
	parts := []ast.SQLNode{sel.SelectExprs, sel.OrderBy, sel.Window, sel.Having}
	isGrouped := len(sel.GroupBy) > 0 || contains(isAggregate, parts...)
	if !isGrouped || !contains(isWindowCall, sel.SelectExprs, sel.OrderBy) {
		return nil
	}

	s := &split{
		groups:  &ast.Select{Comments: sel.Comments, From: sel.From, Where: sel.Where, Having: sel.Having},
		lifted:  map[string]ast.ColIdent{},
		aliases: map[string]*ast.AliasedExpr{},
	}
	if err := s.moveItems(sel); err != nil {
		return err
	}
	for _, item := range sel.SelectExprs {
		if item := item.(*ast.AliasedExpr); contains(isWindowCall, item) {
			item.As = ast.NewColIdent(columnName(item))
			item.Expr = s.lift(item.Expr)
		}
	}
	for _, window := range sel.Window {
		editBelow(window, s.lift)
	}
	s.seesAliases = true
	for _, order := range sel.OrderBy {
		order.Expr = s.liftOrder(order.Expr, sel.SelectExprs)
	}
	if len(s.groups.SelectExprs) == 0 { // The windows read no column, but still see a row for each group.
		s.add(call("count", ast.NewIntVal([]byte("1"))), ast.ColIdent{})
	}

	sel.From = ast.TableExprs{&ast.AliasedTableExpr{Expr: &ast.Subquery{Select: s.groups}, As: groupsTable}}
	sel.Comments = nil
	sel.Where = nil
	sel.GroupBy = nil
	sel.Having = nil
	return nil
}

// A split builds the subquery of splitWindows.
type split struct {
	groups  *ast.Select
	lifted  map[string]ast.ColIdent     // the subquery's columns, by the text of their expressions
	aliases map[string]*ast.AliasedExpr // the items that had an alias, as they were, by that in lower case

	seesAliases bool // as ORDER BY does, outside its windows and aggregates
}

// moveItems moves the items without a window into the subquery, where GROUP BY and HAVING may refer to them.
func (s *split) moveItems(sel *ast.Select) error {
	places := map[string]int{} // an item's position in the subquery, by the one that it had
	for i, item := range sel.SelectExprs {
		item, ok := item.(*ast.AliasedExpr)
		if !ok {
			return fault.Errorf(fault.ErrUnsupported,
				"* is not supported with both GROUP BY and a window function; name the columns")
		}
		alias := item.As
		if s.aliases[alias.Lowered()] != nil {
			alias = ast.ColIdent{}
		} else if !alias.IsEmpty() {
			s.aliases[alias.Lowered()] = &ast.AliasedExpr{Expr: item.Expr, As: alias}
		}
		if !contains(isWindowCall, item) {
			name := ast.NewColIdent(columnName(item))
			sel.SelectExprs[i] = &ast.AliasedExpr{Expr: s.add(item.Expr, alias), As: name}
			places[strconv.Itoa(i+1)] = len(s.groups.SelectExprs)
		}
	}

	for _, key := range sel.GroupBy {
		if position, ok := key.(*ast.SQLVal); ok && position.Type == ast.IntVal {
			place, ok := places[string(position.Val)]
			if !ok {
				return fault.Errorf(fault.ErrInvalid,
					"GROUP BY %s must be the position of a column that has no window function", position.Val)
			}
			key = ast.NewIntVal([]byte(strconv.Itoa(place)))
		}
		s.groups.GroupBy = append(s.groups.GroupBy, key)
	}
	return nil
}

// add gives the subquery a column, and returns a reference to it. The name may be empty.
func (s *split) add(e ast.Expr, name ast.ColIdent) ast.Expr {
	if name.IsEmpty() {
		name = ast.NewColIdent("(column " + strconv.Itoa(len(s.groups.SelectExprs)+1) + ")")
	}
	s.groups.SelectExprs = append(s.groups.SelectExprs, &ast.AliasedExpr{Expr: e, As: name})
	s.lifted[ast.String(e)] = name
	return groupsColumn(name)
}

func groupsColumn(name ast.ColIdent) ast.Expr {
	return &ast.ColName{Name: name, Qualifier: ast.TableName{Name: groupsTable}}
}

// lift returns an expression that takes its aggregates, and whatever else it needs of a group, from the subquery.
// Subqueries stay outside, since the engine allows none in the select list of a grouped query.
func (s *split) lift(e ast.Expr) ast.Expr {
	if item := s.aliased(e); item != nil {
		if contains(isWindowCall, item) {
			return &ast.ColName{Name: item.As}
		}
		return groupsColumn(item.As)
	}
	if isWindowCall(e) {
		inner := *s
		inner.seesAliases = false
		editBelow(e, inner.lift)
		return e
	}

	switch {
	case !contains(readsRows, e):
		return e
	case !s.isWhole(e):
		editBelow(e, s.lift)
		return e
	}
	if name, ok := s.lifted[ast.String(e)]; ok {
		return groupsColumn(name)
	}
	return s.add(e, ast.ColIdent{})
}

// isWhole reports whether the subquery is to compute all of an expression. Arithmetic on aggregates
// stays outside, where a quotient keeps the digits that a column would round away.
func (s *split) isWhole(e ast.Expr) bool {
	switch e.(type) {
	case *ast.IntervalExpr, ast.ValTuple, *ast.ParenExpr:
		return false
	}
	isOuter := func(e ast.Expr) bool {
		return isWindowCall(e) || isAggregate(e) || isSubquery(e) || s.aliased(e) != nil
	}
	return isAggregate(e) || !contains(isOuter, e)
}

// aliased returns the item whose alias an expression is, or nil. A table's column comes before an
// alias, and a name is known to be one if the item itself has it, as in DATE(ts) AS ts.
func (s *split) aliased(e ast.Expr) *ast.AliasedExpr {
	column, ok := e.(*ast.ColName)
	if !ok || !s.seesAliases || !column.Qualifier.IsEmpty() {
		return nil
	}
	sameName := func(e ast.Expr) bool {
		other, ok := e.(*ast.ColName)
		return ok && other.Name.Equal(column.Name)
	}
	item := s.aliases[column.Name.Lowered()]
	if item == nil || contains(sameName, item) {
		return nil
	}
	return item
}

// liftOrder is lift for a key of ORDER BY, which may also be just the name or the position of an item.
func (s *split) liftOrder(e ast.Expr, items ast.SelectExprs) ast.Expr {
	var names []string
	for _, item := range items {
		names = append(names, item.(*ast.AliasedExpr).As.Lowered())
	}
	switch e := e.(type) {
	case *ast.ColName:
		if e.Qualifier.IsEmpty() && slices.Contains(names, e.Name.Lowered()) {
			return e
		}
	case *ast.SQLVal: // After DISTINCT, the engine finds an item only by its name.
		n, err := strconv.Atoi(string(e.Val))
		if err == nil && e.Type == ast.IntVal && 1 <= n && n <= len(names) {
			name := names[n-1]
			if !slices.Contains(names[:n-1], name) && !slices.Contains(names[n:], name) {
				return ast.NewColName(name)
			}
		}
	}
	return s.lift(e)
}

// contains reports whether an expression in some nodes, but outside their subqueries, passes a test.
func contains(test func(ast.Expr) bool, nodes ...ast.SQLNode) bool {
	found := false
	var look func(ast.Expr) ast.Expr
	look = func(e ast.Expr) ast.Expr {
		found = found || test(e)
		if !found && !isSubquery(e) {
			editBelow(e, look)
		}
		return e
	}
	for _, node := range nodes {
		if e, ok := node.(ast.Expr); ok {
			look(e)
		} else {
			editBelow(node, look)
		}
	}
	return found
}

func isSubquery(e ast.Expr) bool {
	switch e.(type) {
	case *ast.Subquery, *ast.ExistsExpr:
		return true
	default:
		return false
	}
}

func isWindowCall(e ast.Expr) bool {
	f, ok := e.(*ast.FuncExpr)
	return ok && f.Over != nil
}

func isAggregate(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.GroupConcatExpr:
		return true
	case *ast.FuncExpr:
		aggregates, _ := planbuilder.IsMySQLAggregateFuncName(nil, e.Name.Lowered()) // It cannot fail.
		return aggregates && e.Over == nil
	default:
		return false
	}
}

// readsRows reports whether a node of an expression may differ from group to group.
func readsRows(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.ColName:
		return !strings.HasPrefix(e.Name.String(), "@")
	case *ast.SubstrExpr:
		return e.Name != nil
	default:
		return isAggregate(e)
	}
}
