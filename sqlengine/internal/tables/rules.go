package tables

import (
	"slices"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
)

// The ids of this package's rules lie beyond those of go-mysql-server's own.
const (
	pushHintsRule analyzer.RuleId = 10000 + iota
	narrowViewsRule
	markMentionedRule
)

// InstallRules adds this package's rules to every analyzer that is built later. An analyzer is
// go-mysql-server's query planner, and each of its rules rewrites a plan.
//
// The rules must go into the global lists. The planner's fast paths skip the rules of a single
// analyzer, and only an entry in AlwaysBeforeDefault turns those paths off.
var InstallRules = sync.OnceFunc(func() {
	pushHints := Rule(pushHintsRule, Inform(pushHint))
	narrowViews := Rule(narrowViewsRule, Inform(narrowView))
	analyzer.OnceAfterAll = slices.Insert(analyzer.OnceAfterAll, 0, pushHints, narrowViews)

	mentioned := analyzer.Rule{Id: markMentionedRule, Apply: markMentioned}
	analyzer.AlwaysBeforeDefault = append(analyzer.AlwaysBeforeDefault, mentioned)
})

// Rule returns a rule that applies f to each node of a plan. It acts only on queries that have a
// Scope, since other users of go-mysql-server in the same process share the lists of rules.
func Rule(id analyzer.RuleId, f transform.NodeFunc) analyzer.Rule {
	apply := func(
		ctx *sql.Context, _ *analyzer.Analyzer, n sql.Node, _ *plan.Scope, _ analyzer.RuleSelector, _ *sql.QueryFlags,
	) (sql.Node, transform.TreeIdentity, error) {
		if !hasScope(ctx) {
			return n, transform.SameTree, nil
		}
		return transform.NodeWithOpaque(ctx, n, f)
	}
	return analyzer.Rule{Id: id, Apply: apply}
}

// Inform returns a function for Rule that shows each table of type T the filter right above it, with
// the ids of the table's own columns. The table is replaced by what f returns, and the filter stays.
func Inform[T sql.Table](
	f func(ctx *sql.Context, t T, filter sql.Expression, own sql.ColSet) sql.Table,
) transform.NodeFunc {
	return func(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
		filter, ok := n.(*plan.Filter)
		if !ok {
			return n, transform.SameTree, nil
		}
		below := filter.Child
		if alias, ok := below.(*plan.TableAlias); ok {
			below = alias.Child
		}
		resolved, ok := below.(*plan.ResolvedTable)
		if !ok {
			return n, transform.SameTree, nil
		}
		t, ok := resolved.Table.(T)
		if !ok {
			return n, transform.SameTree, nil
		}

		own := filter.Child.(plan.TableIdNode).Columns()
		return replaceTable(ctx, n, resolved, f(ctx, t, filter.Expression, own))
	}
}

// replaceTable returns a copy of the plan n in which the node old reads another table.
func replaceTable(
	ctx *sql.Context, n sql.Node, old *plan.ResolvedTable, other sql.Table,
) (sql.Node, transform.TreeIdentity, error) {
	replacement := *old
	replacement.Table = other
	return transform.Node(ctx, n, func(_ *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
		if n == sql.Node(old) {
			return &replacement, transform.NewTree, nil
		}
		return n, transform.SameTree, nil
	})
}

// pushHint gives a table as much of a filter as Iceberg can use to skip files.
func pushHint(ctx *sql.Context, t *table, filter sql.Expression, own sql.ColSet) sql.Table {
	if t.stored == nil {
		return t
	}
	hinted := *t
	hinted.hint = hinter{ctx: ctx, table: t, own: own}.hint(filter)
	return &hinted
}
