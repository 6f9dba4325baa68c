package columnar

import (
	"cmp"
	"iter"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/fixes/aggregate"
	"github.com/sinter/sinter/sqlengine/internal/memory"
	"github.com/sinter/sinter/storage"
)

// An Aggregate is a GROUP BY over a scan, for one run. Its groups come in the
// order of their first rows, as in the row engine.
type Aggregate struct {
	scan    *Scan
	keys    []sql.Expression
	outputs []output
	// onlyCounts says that every output is COUNT(*).
	onlyCounts bool

	groups  numbering
	workers []*aggregator
	holding memory.Holding
}

// An output is one column of the result. Only its parts run on the workers.
type output interface {
	newPart(w *worker) (part, error)
	// finish gathers from the parts, in the order of their making, what they have not handed over.
	finish(workers []*aggregator, groups int) error
	result(group int) (any, error)
}

// A part takes the rows of one worker's batches, with their groups as that worker numbers them.
type part func(b *grouped) (handover, error)

// A grouped is the rows of a batch that passed the filter.
type grouped struct {
	*storage.Columns
	rows, groups []int32
	fresh        []int32 // the first row of each group that is new to the worker
	known        int     // the worker's groups so far
	size         int     // the bytes of the handovers that end with them
	held         int64   // and of the values that stay
}

// A handover, if not nil, is work that must be done in the table's order, on the reader's
// goroutine. It gets the result's group for each of the worker's, and how many there are.
type handover func(global []int32, groups int) error

// Aggregate returns nil unless it supports all the expressions.
func (s *Scan) Aggregate(ctx *sql.Context, selected, keys []sql.Expression) *Aggregate {
	a := &Aggregate{scan: s, keys: keys, onlyCounts: true}
	aggregates := false
	for _, e := range selected {
		out, arg := newOutput(ctx, e)
		if out == nil || !s.Supports(ctx, arg) {
			return nil
		}
		_, isAggregate := e.(sql.Aggregation)
		_, isCount := out.(*count)
		a.outputs = append(a.outputs, out)
		aggregates = aggregates || isAggregate
		a.onlyCounts = a.onlyCounts && isCount && neverNull(arg)
	}
	if !aggregates && len(keys) == 0 || !s.Supports(ctx, keys...) || !s.Supports(ctx, s.Filter) {
		return nil
	}
	return a
}

func neverNull(e sql.Expression) bool {
	literal, ok := e.(*expression.Literal)
	return ok && literal.Value() != nil
}

func newOutput(ctx *sql.Context, e sql.Expression) (_ output, arg sql.Expression) {
	switch e := e.(type) {
	case *aggregation.Count:
		return &count{arg: e.Child}, e.Child
	case *aggregate.Func:
		arg = e.Arg()
		switch {
		case e.Exact(ctx):
			return &exactSum{kind: e.Kind, arg: arg, terms: arg.Type(ctx)}, arg
		case e.Kind == aggregate.Min || e.Kind == aggregate.Max:
			return &best{ctx: ctx, kind: e.Kind, arg: arg}, arg
		case types.IsFloat(arg.Type(ctx)):
			return &floatSum{kind: e.Kind, arg: arg}, arg
		default:
			return nil, nil
		}
	case sql.Aggregation:
		return nil, nil
	default:
		return &first{arg: e}, e
	}
}

// FromMetadata returns the result if the table's manifests have it, and otherwise nil.
func (a *Aggregate) FromMetadata(ctx *sql.Context) (sql.Row, error) {
	if !a.onlyCounts || len(a.keys) > 0 || a.scan.Filter != nil {
		return nil, nil
	}
	n, exact, err := a.scan.Table.RowCount(ctx)
	if err != nil || !exact {
		return nil, err
	}
	row := make(sql.Row, len(a.outputs))
	for i := range row {
		row[i] = n
	}
	return row, nil
}

// An aggregator is one worker's share of an Aggregate.
type aggregator struct {
	grouper *grouper
	parts   []part
	batch   grouped
	global  []int32 // the reader's alone
}

// A report is what a worker hands over after a batch.
type report struct {
	from      *aggregator
	hashes    []uint64 // of the groups that are new to it
	handovers []handover
	held      int64 // the bytes that those groups take
}

func (a *Aggregate) newAggregator(w *worker) (_ stage[report], err error) {
	g := &aggregator{parts: make([]part, len(a.outputs))}
	g.grouper, err = w.newGrouper(a.keys)
	for i := 0; i < len(a.outputs) && err == nil; i++ {
		g.parts[i], err = a.outputs[i].newPart(w)
	}
	a.workers = append(a.workers, g)
	return g.add, err
}

func (g *aggregator) add(c *storage.Columns, rows []int32) (r report, size int, err error) {
	b := &g.batch
	r.from = g
	b.Columns = c
	b.rows = rows
	b.fresh = b.fresh[:0]
	b.size = 0
	b.held = 0
	if b.groups, err = g.grouper.assign(c, rows); err != nil {
		return r, 0, err
	}
	for i, group := range b.groups {
		if int(group) == b.known {
			b.fresh = append(b.fresh, rows[i])
			b.known++
		}
	}
	r.hashes = make([]uint64, len(b.fresh))
	for i, row := range b.fresh {
		if r.hashes[i], err = g.grouper.hash(c, row); err != nil {
			return r, 0, err
		}
	}
	for _, p := range g.parts {
		h, err := p(b)
		if err != nil {
			return r, 0, err
		} else if h != nil {
			r.handovers = append(r.handovers, h)
		}
	}
	const perKey, perOutput = 48, 24
	r.held = int64(len(b.fresh)*(perKey*(len(g.grouper.keys)+1)+perOutput*len(g.parts))) + b.held
	return r, b.size + len(r.hashes) + len(r.handovers), nil
}

func (a *Aggregate) receive(ctx *sql.Context, r report) error {
	if err := cmp.Or(a.holding.Add(ctx, r.held), a.groups.reserve(len(r.hashes))); err != nil {
		return err
	}
	for _, h := range r.hashes {
		r.from.global = append(r.from.global, a.groups.number(0, int64(h)))
	}
	for _, h := range r.handovers {
		if err := h(r.from.global, int(a.groups.count)); err != nil {
			return err
		}
	}
	return nil
}

// compute returns the number of groups.
func (a *Aggregate) compute(ctx *sql.Context) (int, error) {
	for r, err := range run(ctx, a.scan, a.newAggregator) {
		if err == nil {
			err = a.receive(ctx, r)
		}
		if err != nil {
			return 0, err
		}
	}
	groups := int(a.groups.count)
	if len(a.keys) == 0 {
		groups = 1
	}
	for _, out := range a.outputs {
		if err := out.finish(a.workers, groups); err != nil {
			return 0, err
		}
	}
	a.workers = nil
	a.groups = numbering{}
	return groups, nil
}

// Rows yields a row for each group.
func (a *Aggregate) Rows(ctx *sql.Context) iter.Seq2[[]sql.Row, error] {
	const rowsAtOnce = 1024
	return func(yield func([]sql.Row, error) bool) {
		defer a.holding.Free(ctx)
		groups, err := a.compute(ctx)
		for from := 0; from < groups && err == nil; from += rowsAtOnce {
			var rows []sql.Row
			if rows, err = a.results(from, min(from+rowsAtOnce, groups)); err == nil && !yield(rows, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (a *Aggregate) results(from, to int) (rows []sql.Row, err error) {
	rows = make([]sql.Row, to-from)
	for i := range rows {
		rows[i] = make(sql.Row, len(a.outputs))
		for j, out := range a.outputs {
			if rows[i][j], err = out.result(from + i); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}

// extend lengthens s to n with zero values.
func extend[T any](s []T, n int) []T { return append(s, make([]T, max(n-len(s), 0))...) }
