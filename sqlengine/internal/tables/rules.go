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
	fitConstantsRule analyzer.RuleId = 10000 + iota
	pushHintsRule
)

// InstallRules adds this package's rules to every analyzer that is built later.
// They must go into the global lists: the engine's fast paths skip the rules of
// a single analyzer, and only an entry in AlwaysBeforeDefault turns them off.
var InstallRules = sync.OnceFunc(func() {
	analyzer.AlwaysBeforeDefault = append(analyzer.AlwaysBeforeDefault, rule(fitConstantsRule, fitConstants))
	analyzer.OnceAfterAll = slices.Insert(analyzer.OnceAfterAll, 0, rule(pushHintsRule, pushHint))
})

// rule applies f to each node, in the queries of a Scope only.
func rule(id analyzer.RuleId, f transform.NodeFunc) analyzer.Rule {
	apply := func(ctx *sql.Context, _ *analyzer.Analyzer, n sql.Node, _ *plan.Scope, _ analyzer.RuleSelector, _ *sql.QueryFlags,
	) (sql.Node, transform.TreeIdentity, error) {
		if ctx.Value(scopeKey{}) == nil {
			return n, transform.SameTree, nil
		}
		return transform.NodeWithOpaque(ctx, n, f)
	}
	return analyzer.Rule{Id: id, Apply: apply}
}

// pushHint copies what it can of a filter to the table below it. The filter stays.
func pushHint(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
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
	t, ok := resolved.Table.(*table)
	if !ok || t.stored == nil {
		return n, transform.SameTree, nil
	}
	hinted := *t
	hinted.hint = hinter{ctx: ctx, table: t, own: filter.Child.(plan.TableIdNode).Columns()}.hint(filter.Expression)
	replacement := *resolved
	replacement.Table = &hinted
	return transform.Node(ctx, n, func(_ *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
		if n == sql.Node(resolved) {
			return &replacement, transform.NewTree, nil
		}
		return n, transform.SameTree, nil
	})
}
