package columnar

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/fixes/aggregate"
)

// perWorker holds a value for each group of each worker, to be merged at the end.
type perWorker[T any] struct {
	parts  []*[]T // for each worker, by local group
	merged []T    // by global group
}

// addWorker returns the place for the next worker's values.
func (p *perWorker[T]) addWorker() *[]T {
	values := new([]T)
	p.parts = append(p.parts, values)
	return values
}

// merge adds each worker's values to those of their global groups.
func (p *perWorker[T]) merge(workers []*aggregator, groups int, add func(into *T, v T) error) error {
	p.merged = make([]T, groups)
	for i, values := range p.parts {
		for local, v := range *values {
			if err := add(&p.merged[workers[i].global[local]], v); err != nil {
				return err
			}
		}
		*values = nil
	}
	return nil
}

// count is COUNT.
type count struct {
	arg sql.Expression
	perWorker[int64]
}

func (o *count) newAccumulator(w *worker) (accumulator, error) {
	arg, err := w.bind(o.arg)
	if err != nil {
		return nil, err
	}
	counts := o.addWorker()
	null := w.predicate(expression.NewIsNull(arg))
	return func(b *groupedBatch) (mergeStep, error) {
		var skipped []int32 // the rows where the argument is NULL
		if !neverNull(arg) {
			var err error
			skipped, err = null(b.Columns, b.rows, true)
			if err != nil {
				return nil, err
			}
		}

		*counts = extend(*counts, b.groupCount)
		n := *counts
		for i, group := range b.groups {
			if len(skipped) > 0 && skipped[0] == b.rows[i] {
				skipped = skipped[1:]
			} else {
				n[group]++
			}
		}
		return nil, nil
	}, nil
}

func (o *count) finish(workers []*aggregator, groups int) error {
	return o.merge(workers, groups, func(into *int64, n int64) error {
		*into += n
		return nil
	})
}

func (o *count) result(group int) (any, error) { return o.merged[group], nil }

// exactSum is SUM or AVG of integers or decimals.
type exactSum struct {
	kind  aggregate.Kind
	arg   sql.Expression
	terms sql.Type // the type of arg
	scale int      // of the terms that are added as unscaled integers
	perWorker[aggregate.Total]
}

func (o *exactSum) newAccumulator(w *worker) (accumulator, error) {
	arg, err := w.bind(o.arg)
	if err != nil {
		return nil, err
	}
	totals := o.addWorker()
	fast := w.exact(arg)
	slow := newScalar(w, arg, unconverted)
	o.scale = fast.scale
	return func(b *groupedBatch) (mergeStep, error) {
		*totals = extend(*totals, b.groupCount)
		if fast.eval != nil {
			if terms, ok := fast.eval(b.Columns, b.rows); ok {
				addTerms(*totals, b.groups, terms)
				return nil, nil
			}
		}

		terms, err := slow.eval(b.Columns, b.rows)
		if err != nil {
			return nil, err
		}
		for i, term := range terms {
			if err := (*totals)[b.groups[i]].Add(term); err != nil {
				return nil, err
			}
		}
		return nil, nil
	}, nil
}

func addTerms(totals []aggregate.Total, groups []int32, terms batchValues[int64]) {
	for i, n := range terms.values {
		if !terms.null(i) {
			totals[groups[i]].AddUnscaled(n)
		}
	}
}

func (o *exactSum) finish(workers []*aggregator, groups int) error {
	return o.merge(workers, groups, (*aggregate.Total).Merge)
}

func (o *exactSum) result(group int) (any, error) {
	return o.merged[group].Result(o.kind, o.terms, o.scale)
}

// floatSum is SUM or AVG of floats. The reader adds the terms in the table's order, since rounding depends on it.
type floatSum struct {
	kind   aggregate.Kind
	arg    sql.Expression
	sums   []float64
	counts []int64
}

func (o *floatSum) newAccumulator(w *worker) (accumulator, error) {
	arg, err := w.bind(o.arg)
	if err != nil {
		return nil, err
	}
	eval := w.floatTerms(arg)
	return func(b *groupedBatch) (mergeStep, error) {
		terms, err := eval(b)
		if err != nil {
			return nil, err
		}

		// The worker reuses these slices while the merge step waits.
		terms = batchValues[float64]{values: slices.Clone(terms.values), nulls: slices.Clone(terms.nulls)}
		groups := slices.Clone(b.groups)
		const bytesPerTerm = 8 + 1 + 4 // its value, its NULL flag and its group
		b.size += bytesPerTerm * len(groups)

		return func(global []int32, n int) error {
			o.sums = extend(o.sums, n)
			o.counts = extend(o.counts, n)
			for i, local := range groups {
				if !terms.null(i) {
					o.sums[global[local]] += terms.values[i]
					o.counts[global[local]]++
				}
			}
			return nil
		}, nil
	}, nil
}

// floatTerms returns a function that evaluates e as doubles, with the row engine where it must.
func (w *worker) floatTerms(e sql.Expression) func(*groupedBatch) (batchValues[float64], error) {
	var out batchValues[float64]
	fast := w.float(e)
	slow := newScalar(w, e, func(v any) (any, error) {
		if _, ok := v.(float64); ok || v == nil {
			return v, nil
		}
		v, _, err := types.Float64.Convert(w.ctx, v)
		return v, err
	})
	return func(b *groupedBatch) (batchValues[float64], error) {
		if fast != nil {
			if terms, ok := fast(b.Columns, b.rows); ok {
				return terms, nil
			}
		}

		values, err := slow.eval(b.Columns, b.rows)
		out.values = resize(out.values, len(values))
		out.nulls = resize(out.nulls, len(values))
		for i, v := range values {
			out.values[i], _ = v.(float64)
			out.nulls[i] = v == nil
		}
		return out, err
	}
}

func (o *floatSum) finish(_ []*aggregator, groups int) error {
	o.sums = extend(o.sums, groups)
	o.counts = extend(o.counts, groups)
	return nil
}

func (o *floatSum) result(group int) (any, error) {
	switch {
	case o.counts[group] == 0:
		return nil, nil
	case o.kind == aggregate.Avg:
		return o.sums[group] / float64(o.counts[group]), nil
	default:
		return o.sums[group], nil
	}
}
