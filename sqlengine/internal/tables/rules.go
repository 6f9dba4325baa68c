package tables

import (
	"slices"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
)

// Ids beyond those of the engine's own rules.
const (
	pushHintsRule analyzer.RuleId = 10000 + iota
	narrowViewsRule
	markMentionedRule
)

// InstallRules adds this package's rules to every analyzer that is built later.
// They must go into the global lists: the engine's fast paths skip the rules of
// a single analyzer, and only an entry in AlwaysBeforeDefault turns them off.
var InstallRules = sync.OnceFunc(func() {
	analyzer.OnceAfterAll = slices.Insert(analyzer.OnceAfterAll, 0, Rule(pushHintsRule, Inform(pushHint)), Rule(narrowViewsRule, Inform(narrowView)))
	analyzer.AlwaysBeforeDefault = append(analyzer.AlwaysBeforeDefault, analyzer.Rule{Id: markMentionedRule, Apply: markMentioned})
})

// Rule applies f to each node, in the queries of a Scope only.
func Rule(id analyzer.RuleId, f transform.NodeFunc) analyzer.Rule {
	apply := func(ctx *sql.Context, _ *analyzer.Analyzer, n sql.Node, _ *plan.Scope, _ analyzer.RuleSelector, _ *sql.QueryFlags,
	) (sql.Node, transform.TreeIdentity, error) {
		if ctx.Value(scopeKey{}) == nil {
			return n, transform.SameTree, nil
		}
		return transform.NodeWithOpaque(ctx, n, f)
	}
	return analyzer.Rule{Id: id, Apply: apply}
}

// Inform returns a rule that shows each table of type T the filter right above
// it, with the ids of the table's columns. The filter stays, and the table is
// replaced by what f returns.
func Inform[T sql.Table](f func(ctx *sql.Context, t T, filter sql.Expression, own sql.ColSet) sql.Table) transform.NodeFunc {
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
		replacement := *resolved
		replacement.Table = f(ctx, t, filter.Expression, filter.Child.(plan.TableIdNode).Columns())
		return replaceTable(ctx, n, resolved, &replacement)
	}
}

func replaceTable(ctx *sql.Context, n sql.Node, old, replacement *plan.ResolvedTable) (sql.Node, transform.TreeIdentity, error) {
	return transform.Node(ctx, n, func(_ *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
		if n == sql.Node(old) {
			return replacement, transform.NewTree, nil
		}
		return n, transform.SameTree, nil
	})
}

// pushHint copies what it can of a filter to a table.
func pushHint(ctx *sql.Context, t *table, filter sql.Expression, own sql.ColSet) sql.Table {
	if t.stored == nil {
		return t
	}
	hinted := *t
	hinted.hint = hinter{ctx: ctx, table: t, own: own}.hint(filter)
	return &hinted
}
