package grouping

import (
	"cmp"
	"errors"
	"io"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/sinter/sinter/sqlengine/internal/memory"
)

// A grouping yields its groups in the order of their first rows.
type grouping struct {
	node   *plan.GroupBy
	input  sql.RowIter
	schema sql.Schema // of a key
	// Aggregates keep every value of collected, and a hash of each different one of distinct.
	collected []sql.Expression
	distinct  [][]sql.Expression

	holding memory.Holding
	groups  [][]sql.AggregationBuffer
	read    bool
}

func newGrouping(ctx *sql.Context, node *plan.GroupBy) *grouping {
	g := &grouping{node: node}
	for _, e := range node.GroupByExprs {
		g.schema = append(g.schema, &sql.Column{Type: e.Type(ctx)})
	}
	for _, e := range node.SelectDeps {
		switch e.(type) {
		case *aggregation.GroupConcat, *aggregation.JsonArray, *aggregation.JSONObjectAgg:
			g.collected = append(g.collected, e)
		case *aggregation.CountDistinct:
			g.distinct = append(g.distinct, e.Children())
		case sql.Aggregation:
			for _, arg := range e.Children() {
				if _, ok := arg.(*expression.DistinctExpression); ok {
					g.distinct = append(g.distinct, arg.Children())
				}
			}
		}
	}
	return g
}

func (g *grouping) Next(ctx *sql.Context) (_ sql.Row, err error) {
	if !g.read {
		g.read, err = true, g.readAll(ctx)
		if err != nil {
			return nil, err
		}
	}
	if len(g.groups) == 0 {
		return nil, io.EOF
	}
	row := make(sql.Row, len(g.groups[0]))
	for i, buffer := range g.groups[0] {
		if row[i], err = buffer.Eval(ctx); err != nil {
			return nil, err
		}
	}
	g.drop(ctx)
	return row, nil
}

func (g *grouping) readAll(ctx *sql.Context) error {
	byKey := map[uint64][]sql.AggregationBuffer{}
	seen := map[uint64]struct{}{}
	key := make(sql.Row, len(g.schema))
	for {
		row, err := g.input.Next(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		id, err := hashOf(ctx, g.schema, g.node.GroupByExprs, row, key)
		if err == nil && byKey[id] == nil {
			byKey[id], err = g.start(ctx, row)
		}
		if err != nil {
			return err
		}
		for _, buffer := range byKey[id] {
			if err := buffer.Update(ctx, row); err != nil {
				return err
			}
		}
		if err := g.count(ctx, id, row, seen); err != nil {
			return err
		}
	}
	if len(g.schema) == 0 && len(g.groups) == 0 { // Without GROUP BY, no rows are a group too.
		_, err := g.start(ctx, nil)
		return err
	}
	return nil
}

// hashOf evaluates expressions into values, and hashes those.
func hashOf(ctx *sql.Context, schema sql.Schema, exprs []sql.Expression, row, values sql.Row) (_ uint64, err error) {
	for i, e := range exprs {
		if values[i], err = e.Eval(ctx, row); err != nil {
			return 0, err
		}
	}
	return hashRow(ctx, schema, values)
}

func (g *grouping) start(ctx *sql.Context, first sql.Row) (buffers []sql.AggregationBuffer, err error) {
	const bufferSize = 64
	buffers = make([]sql.AggregationBuffer, len(g.node.SelectDeps))
	for i, e := range g.node.SelectDeps {
		aggregate, ok := e.(sql.Aggregation)
		if !ok {
			aggregate = aggregation.NewFirst(e)
		}
		if buffers[i], err = aggregate.NewBuffer(ctx); err != nil {
			return nil, err
		}
	}
	g.groups = append(g.groups, buffers)
	return buffers, g.holding.Add(ctx, memory.HashEntry+memory.Size(first)+int64(len(buffers))*bufferSize)
}

// count adds what a row leaves behind in the aggregates of its group.
func (g *grouping) count(ctx *sql.Context, group uint64, row sql.Row, seen map[uint64]struct{}) error {
	var size int64
	if len(g.collected) > 0 {
		size = int64(len(g.collected)) * memory.Size(row)
	}
	for i, args := range g.distinct {
		values := append(make(sql.Row, len(args)), group, int64(i))
		// An argument that cannot be evaluated alone, such as *, counts as new.
		id, err := hashOf(ctx, nil, args, row, values)
		if _, known := seen[id]; err != nil || !known {
			seen[id] = struct{}{}
			size += memory.HashEntry
		}
	}
	if size == 0 {
		return nil
	}
	return g.holding.Add(ctx, size)
}

func (g *grouping) drop(ctx *sql.Context) {
	for _, buffer := range g.groups[0] {
		buffer.Dispose(ctx)
	}
	g.groups[0], g.groups = nil, g.groups[1:]
}

func (g *grouping) Close(ctx *sql.Context) error {
	for len(g.groups) > 0 {
		g.drop(ctx)
	}
	g.holding.Free(ctx)
	return g.input.Close(ctx)
}
