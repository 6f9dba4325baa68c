// Package windows runs window functions in place of go-mysql-server, the engine. The engine finds the wrong
// rows for a frame if the window is ordered by text, by several keys, downwards or with NULLs, so that a
// running total may be the grand total. It also lacks CUME_DIST and NTH_VALUE.
//
// [Install] makes the engine hand over its window nodes, and [Function] has the functions that are no aggregates.
package windows

import (
	"fmt"
	"slices"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
)

// declareNames tells the engine's binder of the functions that it does not know to take OVER.
var declareNames = sync.OnceFunc(func() {
	known := planbuilder.IsWindowFunc
	planbuilder.IsWindowFunc = func(ctx *sql.Context, name string) (bool, error) {
		if slices.Contains([]string{"cume_dist", "nth_value", "bit_and", "bit_or", "bit_xor"}, name) {
			return true, nil
		}
		return known(ctx, name)
	}
})

// Install makes a builder use this package for windows. A priority builder that it has already keeps its priority.
func Install(base *rowexec.BaseBuilder) {
	declareNames()
	base.PriorityBuilder = builder{first: base.PriorityBuilder, base: base}
}

type builder struct {
	first sql.NodeExecBuilder // is offered each node before this one
	base  sql.NodeExecBuilder // builds any node
}

// Build returns nil for a node that it leaves to the engine.
func (b builder) Build(ctx *sql.Context, n sql.Node, outer sql.Row) (sql.RowIter, error) {
	node, ok := n.(*plan.Window)
	if !ok {
		return b.first.Build(ctx, n, outer)
	}
	input, err := b.base.Build(ctx, node.Child, outer)
	return &rowIter{RowIter: input, exprs: node.SelectExprs}, err
}

// A rowIter reads all its input before it gives a row. The rows keep their order.
type rowIter struct {
	sql.RowIter // the input
	exprs       []sql.Expression
	output      sql.RowIter // nil until the first row is asked for
}

func (r *rowIter) Next(ctx *sql.Context) (sql.Row, error) {
	if r.output == nil {
		input, err := sql.RowIterToRows(ctx, unclosed{r.RowIter})
		if err != nil {
			return nil, err
		}
		output, err := compute(ctx, r.exprs, input)
		if err != nil {
			return nil, err
		}
		r.output = sql.RowsToRowIter(output...)
	}
	return r.output.Next(ctx)
}

// unclosed leaves it to rowIter to close its input.
type unclosed struct{ sql.RowIter }

func (unclosed) Close(*sql.Context) error { return nil }

// compute returns a row of the expressions' values for each row of the input.
func compute(ctx *sql.Context, exprs []sql.Expression, input []sql.Row) ([]sql.Row, error) {
	output := make([]sql.Row, len(input))
	for i := range output {
		output[i] = make(sql.Row, len(exprs))
	}

	divided := map[string][]*partition{} // Functions whose windows have the same keys share a sort.
	for column, e := range exprs {
		if alias, ok := e.(*expression.Alias); ok {
			e = alias.Child
		}
		f, ok := e.(sql.WindowAdaptableExpression)
		if !ok {
			values, err := evalAll(ctx, e, input)
			if err != nil {
				return nil, err
			}
			for i, v := range values {
				output[i][column] = v
			}
			continue
		}

		window := f.Window()
		if window == nil {
			return nil, errNoWindow(f)
		}
		keys := fmt.Sprint(window.PartitionBy, window.OrderBy)
		if divided[keys] == nil {
			var err error
			if divided[keys], err = divide(ctx, window, input); err != nil {
				return nil, err
			}
		}
		for _, p := range divided[keys] {
			values, err := computeOver(ctx, f, p)
			if err != nil {
				return nil, err
			}
			for i, v := range values {
				output[p.places[i]][column] = v
			}
		}
	}
	return output, nil
}

// computeOver returns a function's value for each row of a partition.
func computeOver(ctx *sql.Context, f sql.WindowAdaptableExpression, p *partition) ([]any, error) {
	if own, ok := f.(*call); ok {
		return own.compute(ctx, own, p)
	}
	frames, err := p.frames(ctx, f.Window())
	if err != nil {
		return nil, err
	}
	return aggregateFrames(ctx, f, p.rows, frames)
}

func evalAll(ctx *sql.Context, e sql.Expression, rows []sql.Row) ([]any, error) {
	values := make([]any, len(rows))
	for i, row := range rows {
		var err error
		if values[i], err = e.Eval(ctx, row); err != nil {
			return nil, err
		}
	}
	return values, ctx.Err()
}
