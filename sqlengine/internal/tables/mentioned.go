package tables

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
)

// markMentioned tells each table which column names occur anywhere in the query,
// so that it reads no others. The engine projects no table under or beside a
// subquery. The rule also runs on parts of a query, later; the first mark stays.
func markMentioned(ctx *sql.Context, _ *analyzer.Analyzer, n sql.Node, _ *plan.Scope, _ analyzer.RuleSelector, _ *sql.QueryFlags,
) (sql.Node, transform.TreeIdentity, error) {
	names := map[string]bool{}
	if ctx.Value(scopeKey{}) == nil || !collectNames(ctx, n, names, false) {
		return n, transform.SameTree, nil
	}
	return mark(ctx, n, names)
}

// collectNames reports whether only expressions take values from the tables. That
// fails for a table with no Project above it in its own SELECT.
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
	ok := true
	if holder, has := n.(sql.Expressioner); has {
		for _, e := range holder.Expressions() {
			transform.InspectExpr(ctx, e, func(_ *sql.Context, e sql.Expression) bool {
				switch e := e.(type) {
				case *expression.GetField:
					names[strings.ToLower(e.Name())] = true
				case *plan.Subquery:
					ok = ok && collectNames(ctx, e.Query, names, false)
				case *expression.Star, *expression.UnresolvedColumn:
					ok = false
				}
				return false
			})
		}
	}
	for _, child := range n.Children() {
		ok = ok && collectNames(ctx, child, names, projected)
	}
	return ok
}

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
		replacement := *resolved
		marked.mentioned, replacement.Table = names, &marked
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
	return transform.NodeWithOpaque(ctx, n, func(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
		n, sameInside, err := transform.OneNodeExpressions(ctx, n, inSubquery)
		if err != nil {
			return nil, sameInside, err
		}
		n, same, err := f(ctx, n)
		return n, same && sameInside, err
	})
}
