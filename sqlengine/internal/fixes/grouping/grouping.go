// Package grouping carries out GROUP BY, DISTINCT and the operations on sets. The
// engine's own count no memory and confuse some rows, and its grouping hangs for
// ever if an aggregate fails while rows are still coming.
package grouping

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
)

// Install gives a builder these, for the nodes that its priority builder, if it has one, leaves to it.
func Install(base *rowexec.BaseBuilder) {
	base.PriorityBuilder = builder{first: base.PriorityBuilder, base: base}
}

type builder struct{ first, base sql.NodeExecBuilder }

func (b builder) Build(ctx *sql.Context, n sql.Node, outer sql.Row) (sql.RowIter, error) {
	if b.first != nil {
		if rows, err := b.first.Build(ctx, n, outer); rows != nil || err != nil {
			return rows, err
		}
	}
	if node, ok := n.(*plan.Distinct); ok && len(node.DistinctOn()) == 0 {
		input, err := b.base.Build(ctx, node.Child, outer)
		return distinct(input), err
	}
	if node, ok := n.(*plan.SetOp); ok && (node.Distinct || node.SetOpType != plan.UnionType) {
		return b.base.Build(ctx, asConcatenation(node), outer)
	}
	if node, ok := n.(*plan.RecursiveCte); ok && node.Union().Distinct {
		return distinctRecursion(ctx, b.base, node, outer)
	}
	node, ok := n.(*plan.GroupBy)
	if !ok {
		return nil, nil
	}
	g := newGrouping(ctx, node)
	if len(node.GroupByExprs) == 0 && len(g.collected)+len(g.distinct) == 0 {
		return nil, nil
	}
	var err error
	g.input, err = b.base.Build(ctx, node.Child, outer)
	return g, err
}
