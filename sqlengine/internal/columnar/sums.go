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
	parts  []*[]T
	merged []T
}

func (p *perWorker[T]) addPart() *[]T {
	p.parts = append(p.parts, new([]T))
	return p.parts[len(p.parts)-1]
}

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

type count struct {
	arg sql.Expression
	perWorker[int64]
}

func (o *count) newPart(w *worker) (part, error) {
	arg, err := w.own(o.arg)
	if err != nil {
		return nil, err
	}
	counts := o.addPart()
	null := w.predicate(expression.NewIsNull(arg))
	return func(b *grouped) (_ handover, err error) {
		var skipped []int32
		if !neverNull(arg) {
			skipped, err = null(b.Columns, b.rows, true)
		}
		*counts = extend(*counts, b.known)
		n := *counts
		for i, group := range b.groups {
			if len(skipped) > 0 && skipped[0] == b.rows[i] {
				skipped = skipped[1:]
			} else {
				n[group]++
			}
		}
		return nil, err
	}, nil
}

func (o *count) finish(workers []*aggregator, groups int) error {
	return o.merge(workers, groups, func(into *int64, n int64) error { *into += n; return nil })
}

func (o *count) result(group int) (any, error) { return o.merged[group], nil }

type exactSum struct {
	kind  aggregate.Kind
	arg   sql.Expression
	terms sql.Type
	scale int
	perWorker[aggregate.Total]
}

func (o *exactSum) newPart(w *worker) (part, error) {
	arg, err := w.own(o.arg)
	if err != nil {
		return nil, err
	}
	totals := o.addPart()
	fast := w.exact(arg)
	slow := newScalar(w, arg, same)
	o.scale = fast.scale
	return func(b *grouped) (handover, error) {
		*totals = extend(*totals, b.known)
		if fast.eval != nil {
			if terms, ok := fast.eval(b.Columns, b.rows); ok {
				addTerms(*totals, b.groups, terms)
				return nil, nil
			}
		}
		terms, err := slow.eval(b.Columns, b.rows)
		for i := 0; i < len(terms) && err == nil; i++ {
			err = (*totals)[b.groups[i]].Add(terms[i])
		}
		return nil, err
	}, nil
}

func addTerms(totals []aggregate.Total, groups []int32, terms numbers[int64]) {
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

// A floatSum adds its terms in the table's order, since their rounding depends on it.
type floatSum struct {
	kind   aggregate.Kind
	arg    sql.Expression
	sums   []float64
	counts []int64
}

func (o *floatSum) newPart(w *worker) (part, error) {
	arg, err := w.own(o.arg)
	if err != nil {
		return nil, err
	}
	eval := w.floatTerms(arg)
	return func(b *grouped) (handover, error) {
		terms, err := eval(b)
		terms = numbers[float64]{slices.Clone(terms.values), slices.Clone(terms.nulls)}
		groups := slices.Clone(b.groups)
		const bytesPerTerm = 13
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
		}, err
	}, nil
}

func (w *worker) floatTerms(e sql.Expression) func(*grouped) (numbers[float64], error) {
	var out numbers[float64]
	fast := w.float(e)
	slow := newScalar(w, e, func(v any) (any, error) {
		if _, ok := v.(float64); ok || v == nil {
			return v, nil
		}
		v, _, err := types.Float64.Convert(w.ctx, v)
		return v, err
	})
	return func(b *grouped) (numbers[float64], error) {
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
