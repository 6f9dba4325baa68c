package tables

import (
	"slices"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// Ids beyond those of the engine's own rules.
const (
	zonedLiteralsRule analyzer.RuleId = 10000 + iota
	pushHintsRule
)

// InstallRules adds this package's rules to every analyzer that is built later.
// They must go into the global lists: the engine's fast paths skip the rules of
// a single analyzer, and only an entry in AlwaysBeforeDefault turns them off.
var InstallRules = sync.OnceFunc(func() {
	analyzer.AlwaysBeforeDefault = append(analyzer.AlwaysBeforeDefault, rule(zonedLiteralsRule, moveZonedLiterals))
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

// moveZonedLiterals makes ts < '2024-01-01 00:00:00+02:00' mean what it says.
// The engine would compare that instant's time in UTC with the session's time.
func moveZonedLiterals(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
	return transform.OneNodeExpressions(ctx, n, func(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
		switch e := e.(type) {
		case *plan.Subquery:
			query, same, err := transform.NodeWithOpaque(ctx, e.Query, moveZonedLiterals)
			return e.WithQuery(query), same, err
		case expression.Comparer, *expression.Between:
			if slices.ContainsFunc(e.Children(), func(c sql.Expression) bool { return c.Resolved() && types.IsTime(c.Type(ctx)) }) {
				return moveOperands(ctx, e)
			}
		}
		return e, transform.SameTree, nil
	})
}

func moveOperands(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	operands, same := slices.Clone(e.Children()), transform.SameTree
	for i, operand := range operands {
		switch operand := operand.(type) {
		case expression.Tuple:
			moved, tupleSame, err := moveOperands(ctx, operand)
			if err != nil {
				return nil, same, err
			}
			operands[i], same = moved, same && tupleSame
		case *expression.Literal, *expression.UserVar:
			v, err := operand.Eval(ctx, nil)
			if err != nil {
				return nil, same, err
			}
			if wall, zoned, _ := value.WallOf(v, ScopeOf(ctx).Zone); zoned {
				operands[i], same = expression.NewLiteral(wall, types.DatetimeMaxPrecision), transform.NewTree
			}
		}
	}
	if same {
		return e, same, nil
	}
	moved, err := e.WithChildren(ctx, operands...)
	return moved, same, err
}
