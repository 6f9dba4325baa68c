// Package grouping runs GROUP BY, DISTINCT, UNION, INTERSECT and EXCEPT in place of go-mysql-server,
// the engine. The engine's versions count no memory and confuse some different rows, and its
// GROUP BY hangs for ever if an aggregate fails while rows are still coming.
//
// The engine turns each node of a plan into an iterator of rows, and first offers the node to a
// priority builder. [Install] adds one that takes these nodes. All of them know a row by its hash.
package grouping

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
)

// Install makes a builder use this package for its nodes. A priority builder that it has already keeps its priority.
func Install(base *rowexec.BaseBuilder) {
	base.PriorityBuilder = builder{first: base.PriorityBuilder, base: base}
}

type builder struct {
	first sql.NodeExecBuilder // is offered each node before this one; may be nil
	base  sql.NodeExecBuilder // builds any node
}

// Build returns nil for a node that it leaves to the engine.
func (b builder) Build(ctx *sql.Context, n sql.Node, outer sql.Row) (sql.RowIter, error) {
	if b.first != nil {
		rows, err := b.first.Build(ctx, n, outer)
		if rows != nil || err != nil {
			return rows, err
		}
	}

	switch node := n.(type) {
	case *plan.Distinct:
		if len(node.DistinctOn()) == 0 {
			input, err := b.base.Build(ctx, node.Child, outer)
			return distinct(input), err
		}
	case *plan.SetOp:
		if node.Distinct || node.SetOpType != plan.UnionType {
			return b.base.Build(ctx, asConcatenation(node), outer)
		}
	case *plan.RecursiveCte:
		if node.Union().Distinct {
			return distinctRecursion(ctx, b.base, node, outer)
		}
	case *plan.GroupBy:
		return b.groupBy(ctx, node, outer)
	}
	return nil, nil
}

func (b builder) groupBy(ctx *sql.Context, node *plan.GroupBy, outer sql.Row) (sql.RowIter, error) {
	g := newGrouping(ctx, node)
	if len(node.GroupByExprs) == 0 && len(g.collected) == 0 && len(g.distinct) == 0 {
		return nil, nil // There is one group, and its size is fixed, so the engine can run it.
	}
	var err error
	g.input, err = b.base.Build(ctx, node.Child, outer)
	return g, err
}
