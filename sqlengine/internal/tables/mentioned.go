package tables

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
)

// markMentioned is a rule that tells each table which column names occur anywhere in the query, so
// that it reads no others. go-mysql-server does that by itself only for queries without a subquery.
// The rule runs again later on parts of the query, and then leaves the first mark in place.
func markMentioned(
	ctx *sql.Context, _ *analyzer.Analyzer, n sql.Node, _ *plan.Scope, _ analyzer.RuleSelector, _ *sql.QueryFlags,
) (sql.Node, transform.TreeIdentity, error) {
	if !hasScope(ctx) {
		return n, transform.SameTree, nil
	}
	names := map[string]bool{}
	if !collectNames(ctx, n, names, false) {
		return n, transform.SameTree, nil
	}
	return mark(ctx, n, names)
}

// collectNames adds to names the columns that the expressions of a plan mention. It reports false if
// the plan may need other columns too, as it does of a table that has no Project above it in its own
// SELECT. projected says whether n has one.
func collectNames(ctx *sql.Context, n sql.Node, names map[string]bool, projected bool) bool {
	switch n := n.(type) {
	case *plan.Project:
		projected = true
	case *plan.SubqueryAlias, *plan.SetOp, *plan.RecursiveCte, *plan.Distinct:
		projected = false
	case *plan.ResolvedTable:
		_, ours := n.Table.(*table)
		return projected || !ours
	}

	if holder, ok := n.(sql.Expressioner); ok {
		for _, e := range holder.Expressions() {
			if !collectExprNames(ctx, e, names) {
				return false
			}
		}
	}
	for _, child := range n.Children() {
		if !collectNames(ctx, child, names, projected) {
			return false
		}
	}
	return true
}

// collectExprNames is like collectNames for one expression.
func collectExprNames(ctx *sql.Context, e sql.Expression, names map[string]bool) bool {
	complete := true
	transform.InspectExpr(ctx, e, func(_ *sql.Context, e sql.Expression) bool {
		switch e := e.(type) {
		case *expression.GetField:
			names[strings.ToLower(e.Name())] = true
		case *plan.Subquery:
			if !collectNames(ctx, e.Query, names, false) {
				complete = false
			}
		case *expression.Star, *expression.UnresolvedColumn:
			complete = false
		}
		return false // InspectExpr goes on to the end.
	})
	return complete
}

// mark gives names to each table of a plan that has none yet.
func mark(ctx *sql.Context, n sql.Node, names map[string]bool) (sql.Node, transform.TreeIdentity, error) {
	return eachNode(ctx, n, func(_ *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
		resolved, ok := n.(*plan.ResolvedTable)
		if !ok {
			return n, transform.SameTree, nil
		}
		t, ok := resolved.Table.(*table)
		if !ok || t.mentioned != nil {
			return n, transform.SameTree, nil
		}
		marked := *t
		marked.mentioned = names
		replacement := *resolved
		replacement.Table = &marked
		return &replacement, transform.NewTree, nil
	})
}

// eachNode applies f to every node, from the bottom up, those of subqueries included.
func eachNode(ctx *sql.Context, n sql.Node, f transform.NodeFunc) (sql.Node, transform.TreeIdentity, error) {
	inSubquery := func(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
		subquery, ok := e.(*plan.Subquery)
		if !ok {
			return e, transform.SameTree, nil
		}
		query, same, err := eachNode(ctx, subquery.Query, f)
		if same || err != nil {
			return e, transform.SameTree, err
		}
		return subquery.WithQuery(query), same, nil
	}
	visit := func(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
		n, sameInside, err := transform.OneNodeExpressions(ctx, n, inSubquery)
		if err != nil {
			return nil, sameInside, err
		}
		n, same, err := f(ctx, n)
		return n, same && sameInside, err
	}
	return transform.NodeWithOpaque(ctx, n, visit)
}
