// Package windows runs window functions in place of go-mysql-server, the engine. The engine finds the wrong
// rows for a frame if the window is ordered by text, by several keys, downwards or with NULLs, so that a
// running total may be the grand total. It also lacks CUME_DIST and NTH_VALUE.
//
// [Install] makes the engine hand over its window nodes, and [Function] has the functions that are no aggregates.
package windows

import (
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

// A rowIter reads all its input before it gives a row.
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
// As in MySQL, they come in the order of the last window that has any keys.
func compute(ctx *sql.Context, exprs []sql.Expression, input []sql.Row) ([]sql.Row, error) {
	t := &table{input: input, output: make([]sql.Row, len(input)), divided: map[string][]*partition{}}
	for i := range t.output {
		t.output[i] = make(sql.Row, len(exprs))
	}
	for column, e := range exprs {
		if alias, ok := e.(*expression.Alias); ok {
			e = alias.Child
		}
		var err error
		if f, ok := e.(sql.WindowAdaptableExpression); ok {
			err = t.fillOver(ctx, column, f)
		} else {
			err = t.fill(ctx, column, e)
		}
		if err != nil {
			return nil, err
		}
	}

	if t.order == nil {
		return t.output, nil
	}
	sorted := make([]sql.Row, 0, len(input))
	for _, p := range t.order {
		for _, place := range p.places {
			sorted = append(sorted, t.output[place])
		}
	}
	return sorted, nil
}

// A table is the output of a window node, which is filled a column at a time.
type table struct {
	input, output []sql.Row
	divided       map[string][]*partition // Functions whose windows have the same keys share a sort.
	order         []*partition
}

func (t *table) fill(ctx *sql.Context, column int, e sql.Expression) error {
	values, err := evalAll(ctx, e, t.input)
	for i, v := range values {
		t.output[i][column] = v
	}
	return err
}

func (t *table) fillOver(ctx *sql.Context, column int, f sql.WindowAdaptableExpression) error {
	window := f.Window()
	if window == nil {
		return errNoWindow(f)
	}
	keys := sql.NewWindowDefinition(window.PartitionBy, window.OrderBy, nil, "", "").String()
	if t.divided[keys] == nil {
		partitions, err := divide(ctx, window, t.input)
		if err != nil {
			return err
		}
		t.divided[keys] = partitions
	}
	if window.ExpressionsLen() > 0 {
		t.order = t.divided[keys]
	}

	for _, p := range t.divided[keys] {
		values, err := computeOver(ctx, f, p)
		if err != nil {
			return err
		}
		for i, v := range values {
			t.output[p.places[i]][column] = v
		}
	}
	return nil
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
