package columnar

import (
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
//
// Each worker numbers the groups that it meets, and accumulates values by those local numbers.
// After each batch it sends a report to the reader, which is the goroutine that runs the query.
// The reader gives each new group its global number, and merges what depends on the order of rows.
// The rest is merged when the scan has ended.
type Aggregate struct {
	scan    *Scan
	keys    []sql.Expression
	outputs []output
	// onlyCounts says that every output is COUNT(*).
	onlyCounts bool

	groups  numbering // the global numbers, by the hash of a group's key
	workers []*aggregator
	holding memory.Holding
}

// An output is one column of the result. Only its accumulators run on the workers.
type output interface {
	newAccumulator(w *worker) (accumulator, error)
	// finish merges what the accumulators still hold. They were made in the order of workers.
	finish(workers []*aggregator, groups int) error
	result(group int) (any, error)
}

// An accumulator takes the rows of one worker's batches into one output.
// It returns a mergeStep if the reader has work to do for the batch, and otherwise nil.
type accumulator func(b *groupedBatch) (mergeStep, error)

// A groupedBatch is the rows of a batch that passed the filter, with their local groups.
type groupedBatch struct {
	*storage.Columns
	rows       []int32
	groups     []int32 // the group of each row
	firstRows  []int32 // the first row of each group that is new to the worker
	groupCount int     // the number of the worker's groups so far

	// The accumulators add to these.
	size int   // the bytes that their merge steps hold until they have run
	held int64 // the bytes that stay in the result
}

// A mergeStep is work that the reader must do, in the table's order. It gets the global
// number of each of the worker's groups, and the count of all groups so far.
type mergeStep func(global []int32, groups int) error

// Aggregate returns a GROUP BY of the scan by keys, or nil unless this package supports all the expressions.
func (s *Scan) Aggregate(ctx *sql.Context, selected, keys []sql.Expression) *Aggregate {
	a := &Aggregate{scan: s, keys: keys, onlyCounts: true}
	hasAggregate := false
	for _, e := range selected {
		out, arg := newOutput(ctx, e)
		if out == nil || !s.Supports(ctx, arg) {
			return nil
		}
		a.outputs = append(a.outputs, out)

		if _, ok := e.(sql.Aggregation); ok {
			hasAggregate = true
		}
		if _, isCount := out.(*count); !isCount || !neverNull(arg) {
			a.onlyCounts = false
		}
	}

	if !hasAggregate && len(keys) == 0 {
		return nil
	}
	if !s.Supports(ctx, keys...) || !s.Supports(ctx, s.Filter) {
		return nil
	}
	return a
}

func neverNull(e sql.Expression) bool {
	literal, ok := e.(*expression.Literal)
	return ok && literal.Value() != nil
}

// newOutput returns the output that computes e, and the expression that it reads for each row.
// The output is nil for an aggregate that this package lacks.
func newOutput(ctx *sql.Context, e sql.Expression) (out output, arg sql.Expression) {
	switch e := e.(type) {
	case *aggregation.Count:
		return &count{arg: e.Child}, e.Child
	case *aggregate.Func:
		arg = e.Arg()
		switch {
		case e.Exact(ctx):
			return &exactSum{kind: e.Kind, arg: arg, terms: arg.Type(ctx)}, arg
		case e.Kind == aggregate.Min || e.Kind == aggregate.Max:
			return &minMax{ctx: ctx, kind: e.Kind, arg: arg}, arg
		case types.IsFloat(arg.Type(ctx)):
			return &floatSum{kind: e.Kind, arg: arg}, arg
		default:
			return nil, nil
		}
	case sql.Aggregation:
		return nil, nil
	default:
		return &firstValue{arg: e}, e
	}
}

// FromMetadata returns the result if the table's manifests, which count each file's rows, have it.
// Otherwise it returns nil.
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
	grouper      *grouper
	accumulators []accumulator // one for each output
	batch        groupedBatch
	global       []int32 // the global number of each local group; only the reader uses it
}

// A report is what a worker sends to the reader after a batch.
type report struct {
	from   *aggregator
	hashes []uint64 // of the groups that are new to the worker
	steps  []mergeStep
	held   int64 // the bytes that those groups take
}

func (a *Aggregate) newAggregator(w *worker) (stage[report], error) {
	grouper, err := w.newGrouper(a.keys)
	if err != nil {
		return nil, err
	}

	g := &aggregator{grouper: grouper}
	for _, out := range a.outputs {
		accumulate, err := out.newAccumulator(w)
		if err != nil {
			return nil, err
		}
		g.accumulators = append(g.accumulators, accumulate)
	}
	a.workers = append(a.workers, g)
	return g.add, nil
}

// add groups and accumulates the rows of one batch. It runs on the worker.
func (g *aggregator) add(c *storage.Columns, rows []int32) (r report, size int, err error) {
	groups, err := g.grouper.assign(c, rows)
	if err != nil {
		return report{}, 0, err
	}
	b := &g.batch
	*b = groupedBatch{Columns: c, rows: rows, groups: groups, firstRows: b.firstRows[:0], groupCount: b.groupCount}

	// Groups are numbered in the order of their first rows, so a new one has the next number.
	for i, group := range groups {
		if int(group) == b.groupCount {
			b.firstRows = append(b.firstRows, rows[i])
			b.groupCount++
		}
	}
	r = report{from: g, hashes: make([]uint64, len(b.firstRows))}
	for i, row := range b.firstRows {
		r.hashes[i], err = g.grouper.hash(c, row)
		if err != nil {
			return report{}, 0, err
		}
	}

	for _, accumulate := range g.accumulators {
		step, err := accumulate(b)
		if err != nil {
			return report{}, 0, err
		}
		if step != nil {
			r.steps = append(r.steps, step)
		}
	}

	const bytesPerKey, bytesPerOutput = 48, 24
	bytesPerGroup := bytesPerKey*(len(g.grouper.keys)+1) + bytesPerOutput*len(g.accumulators)
	r.held = int64(len(b.firstRows)*bytesPerGroup) + b.held
	return r, b.size + len(r.hashes) + len(r.steps), nil
}

// receive numbers a worker's new groups, and runs its merge steps. It runs on the reader.
func (a *Aggregate) receive(ctx *sql.Context, r report) error {
	if err := a.holding.Add(ctx, r.held); err != nil {
		return err
	}
	if err := a.groups.reserve(len(r.hashes)); err != nil {
		return err
	}

	for _, h := range r.hashes {
		r.from.global = append(r.from.global, a.groups.number(0, int64(h)))
	}
	for _, step := range r.steps {
		if err := step(r.from.global, int(a.groups.count)); err != nil {
			return err
		}
	}
	return nil
}

// compute scans the table into the outputs, and returns the number of groups.
func (a *Aggregate) compute(ctx *sql.Context) (int, error) {
	for r, err := range run(ctx, a.scan, a.newAggregator) {
		if err != nil {
			return 0, err
		}
		if err := a.receive(ctx, r); err != nil {
			return 0, err
		}
	}

	groups := int(a.groups.count)
	if len(a.keys) == 0 { // Without GROUP BY there is one group, even of no rows.
		groups = 1
	}
	for _, out := range a.outputs {
		if err := out.finish(a.workers, groups); err != nil {
			return 0, err
		}
	}

	// Free what only the scan needed.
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
		if err != nil {
			yield(nil, err)
			return
		}

		for from := 0; from < groups; from += rowsAtOnce {
			rows, err := a.results(from, min(from+rowsAtOnce, groups))
			if !yield(rows, err) || err != nil {
				return
			}
		}
	}
}

// results returns the rows of the groups in [from, to).
func (a *Aggregate) results(from, to int) ([]sql.Row, error) {
	rows := make([]sql.Row, to-from)
	for i := range rows {
		rows[i] = make(sql.Row, len(a.outputs))
		for j, out := range a.outputs {
			v, err := out.result(from + i)
			if err != nil {
				return nil, err
			}
			rows[i][j] = v
		}
	}
	return rows, nil
}
