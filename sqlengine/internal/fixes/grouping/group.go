package grouping

import (
	"errors"
	"io"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/sinter/sinter/sqlengine/internal/memory"
)

// A grouping runs a GROUP BY. It yields its groups in the order of their first rows.
type grouping struct {
	node   *plan.GroupBy
	input  sql.RowIter
	schema sql.Schema // of a key

	// These aggregates grow with their input, so their memory is counted row by row.
	collected []sql.Expression   // those that keep every value
	distinct  [][]sql.Expression // the arguments of those that keep a hash of each different value

	holding memory.Holding
	groups  [][]sql.AggregationBuffer // those not yet returned, each with a buffer for each column
	read    bool                      // whether the input has been read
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

func (g *grouping) Next(ctx *sql.Context) (sql.Row, error) {
	if !g.read {
		g.read = true
		if err := g.readAll(ctx); err != nil {
			return nil, err
		}
	}
	if len(g.groups) == 0 {
		return nil, io.EOF
	}

	row := make(sql.Row, len(g.groups[0]))
	for i, buffer := range g.groups[0] {
		v, err := buffer.Eval(ctx)
		if err != nil {
			return nil, err
		}
		row[i] = v
	}
	g.dropFirst(ctx)
	return row, nil
}

// readAll adds every row of the input to its group.
func (g *grouping) readAll(ctx *sql.Context) error {
	byKey := map[uint64][]sql.AggregationBuffer{}
	seen := map[uint64]struct{}{}
	key := make(sql.Row, len(g.schema))
	for {
		row, err := g.input.Next(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}

		id, err := hashOf(ctx, g.schema, g.node.GroupByExprs, row, key)
		if err != nil {
			return err
		}
		buffers, ok := byKey[id]
		if !ok {
			buffers, err = g.addGroup(ctx, row)
			if err != nil {
				return err
			}
			byKey[id] = buffers
		}

		for _, buffer := range buffers {
			if err := buffer.Update(ctx, row); err != nil {
				return err
			}
		}
		if err := g.countMemory(ctx, id, row, seen); err != nil {
			return err
		}
	}

	if len(g.schema) == 0 && len(g.groups) == 0 { // Without GROUP BY there is one group, even of no rows.
		_, err := g.addGroup(ctx, nil)
		return err
	}
	return nil
}

// hashOf evaluates expressions into values, and hashes those.
func hashOf(ctx *sql.Context, schema sql.Schema, exprs []sql.Expression, row, values sql.Row) (uint64, error) {
	for i, e := range exprs {
		v, err := e.Eval(ctx, row)
		if err != nil {
			return 0, err
		}
		values[i] = v
	}
	return hashRow(ctx, schema, values)
}

// addGroup starts a group, and returns its buffers.
func (g *grouping) addGroup(ctx *sql.Context, firstRow sql.Row) ([]sql.AggregationBuffer, error) {
	buffers := make([]sql.AggregationBuffer, len(g.node.SelectDeps))
	for i, e := range g.node.SelectDeps {
		aggregate, ok := e.(sql.Aggregation)
		if !ok {
			aggregate = aggregation.NewFirst(e)
		}
		buffer, err := aggregate.NewBuffer(ctx)
		if err != nil {
			return nil, err
		}
		buffers[i] = buffer
	}
	g.groups = append(g.groups, buffers)

	const bytesPerBuffer = 64
	size := memory.HashEntry + memory.Size(firstRow) + int64(len(buffers))*bytesPerBuffer
	return buffers, g.holding.Add(ctx, size)
}

// countMemory counts what the aggregates of a group keep of a row. The set seen has
// a hash of each distinct value so far, together with its group and its aggregate.
func (g *grouping) countMemory(ctx *sql.Context, group uint64, row sql.Row, seen map[uint64]struct{}) error {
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

func (g *grouping) dropFirst(ctx *sql.Context) {
	for _, buffer := range g.groups[0] {
		buffer.Dispose(ctx)
	}
	g.groups[0] = nil
	g.groups = g.groups[1:]
}

func (g *grouping) Close(ctx *sql.Context) error {
	for len(g.groups) > 0 {
		g.dropFirst(ctx)
	}
	g.holding.Free(ctx)
	return g.input.Close(ctx)
}
