package columnar

import (
	"math"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"

	"github.com/sinter/sinter/sqlengine/internal/fixes/aggregate"
	"github.com/sinter/sinter/sqlengine/internal/memory"
)

// valuePerGroup is the common part of the outputs that take one of the values of each group.
type valuePerGroup struct{ values []any }

func (p *valuePerGroup) finish(_ []*aggregator, groups int) error { //nolint:unparam // It implements output.
	p.values = extend(p.values, groups)
	return nil
}

func (p *valuePerGroup) result(group int) (any, error) { //nolint:unparam // It implements output.
	return p.values[group], nil
}

// firstValue is an expression that is no aggregate, such as a key. It takes its value from a group's first row.
type firstValue struct {
	arg sql.Expression
	valuePerGroup
}

func (o *firstValue) newAccumulator(w *worker) (accumulator, error) {
	arg, err := w.bind(o.arg)
	if err != nil {
		return nil, err
	}
	s := newScalar(w, arg, unconverted)
	return func(b *groupedBatch) (mergeStep, error) {
		if len(b.firstRows) == 0 {
			return nil, nil
		}
		values := make([]any, len(b.firstRows))
		for i, row := range b.firstRows {
			v, err := s.compute(b.Columns, row)
			if err != nil {
				return nil, err
			}
			values[i] = v
			b.held += memory.Size(v)
		}

		firstNew := b.groupCount - len(b.firstRows)
		return func(global []int32, _ int) error {
			for i, v := range values {
				// A group that is new to this worker may have a value from another already.
				if int(global[firstNew+i]) == len(o.values) {
					o.values = append(o.values, v)
				}
			}
			return nil
		}, nil
	}, nil
}

// minMax is MIN or MAX. A worker sends the reader the values that beat all it has seen
// before, so that of equal values the table's first wins.
type minMax struct {
	ctx  *sql.Context
	kind aggregate.Kind
	arg  sql.Expression
	valuePerGroup
}

func (o *minMax) newAccumulator(w *worker) (accumulator, error) {
	arg, err := w.bind(o.arg)
	if err != nil {
		return nil, err
	}
	t := arg.Type(w.ctx)
	s := newScalar(w, arg, unconverted)
	candidates := w.candidates(arg, o.kind)
	return func(b *groupedBatch) (mergeStep, error) {
		rows, groups := candidates(b)
		if len(rows) == 0 {
			return nil, nil
		}
		values, err := s.eval(b.Columns, rows)
		if err != nil {
			return nil, err
		}

		// The worker reuses these slices while the merge step waits.
		values = slices.Clone(values)
		groups = slices.Clone(groups)
		b.size += b.Size(rows)
		b.held += int64(len(b.firstRows)) * memory.Size(values[0]) // Assume that each new group's value is this large.

		return func(global []int32, n int) error {
			o.values = extend(o.values, n)
			for i, v := range values {
				group := global[groups[i]]
				better, err := o.kind.Better(o.ctx, t, o.values[group], v)
				if err != nil {
					return err
				}
				o.values[group] = better
			}
			return nil
		}, nil
	}, nil
}

// A candidateFunc picks the rows of a batch that may hold a group's least or greatest value, with their groups.
// The result is valid until the next call.
type candidateFunc func(*groupedBatch) (rows, groups []int32)

// candidates returns the candidateFunc of MIN or MAX of e. If only the row engine can compare
// the values of e, every row is a candidate.
func (w *worker) candidates(e sql.Expression, kind aggregate.Kind) candidateFunc {
	ranks := w.exact(e).eval
	if column, ok := e.(*expression.GetField); ok {
		t := w.Fields[column.Index()].Type
		d, hasDomain := domainOf(t)
		switch {
		case hasDomain && d.float:
			ranks = mapValues(w.float(e), floatRank)
		case hasDomain && !d.rounded && w.hasFixedOffset(t):
			ranks = intColumn(column.Index())
		case t.Type() == "string" || t.Type() == "binary":
			return leaders(bytesColumn(column.Index()), kind, slices.Compare, slices.Clone)
		}
	}
	if ranks == nil {
		return func(b *groupedBatch) (rows, groups []int32) { return b.rows, b.groups }
	}

	compare := func(a, b int64) int { return bit(a > b) - bit(a < b) }
	return leaders(ranks, kind, compare, func(n int64) int64 { return n })
}

// floatRank numbers floats in order, with NaN above every number.
func floatRank(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	return ordinal(f)
}

// A leader is the best value of a group so far.
type leader[T any] struct {
	value T
	batch int // the last batch that improved it, counting from 1
	place int // its index among that batch's candidates
}

// leaders returns a candidateFunc that picks at most one row of a batch for each group:
// the best one, if it beats the group's leader. The function clone copies a value out of its batch.
func leaders[T any](ranks batchFunc[T], kind aggregate.Kind, compare func(a, b T) int, clone func(T) T) candidateFunc {
	var (
		leading      []leader[T]
		rows, groups []int32
		batch        int
	)
	sign := 1
	if kind == aggregate.Min {
		sign = -1
	}

	return func(b *groupedBatch) ([]int32, []int32) {
		in, ok := ranks(b.Columns, b.rows)
		if !ok {
			return b.rows, b.groups
		}

		leading = extend(leading, b.groupCount)
		rows = rows[:0]
		groups = groups[:0]
		batch++
		for i, v := range in.values {
			l := &leading[b.groups[i]]
			if in.null(i) || l.batch > 0 && sign*compare(v, l.value) <= 0 {
				continue
			}
			if l.batch != batch {
				l.batch = batch
				l.place = len(rows)
				rows = append(rows, 0)
				groups = append(groups, b.groups[i])
			}
			l.value = clone(v)
			rows[l.place] = b.rows[i]
		}
		return rows, groups
	}
}
