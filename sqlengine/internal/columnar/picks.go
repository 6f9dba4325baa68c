package columnar

import (
	"math"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"

	"github.com/sinter/sinter/sqlengine/internal/fixes/aggregate"
	"github.com/sinter/sinter/sqlengine/internal/memory"
	"github.com/sinter/sinter/storage"
)

// picks is an output that takes one value from each group.
type picks struct{ values []any }

func (p *picks) finish(_ []*aggregator, groups int) error { //nolint:unparam // An output's may fail.
	p.values = extend(p.values, groups)
	return nil
}

func (p *picks) result(group int) (any, error) { return p.values[group], nil } //nolint:unparam // An output's may fail.

// first is an expression that is no aggregate, such as a key.
type first struct {
	arg sql.Expression
	picks
}

func (o *first) newPart(w *worker) (part, error) {
	arg, err := w.own(o.arg)
	if err != nil {
		return nil, err
	}
	s := newScalar(w, arg, same)
	return func(b *grouped) (_ handover, err error) {
		if len(b.fresh) == 0 {
			return nil, nil
		}
		values := make([]any, len(b.fresh))
		from := b.known - len(b.fresh)
		for i := 0; i < len(values) && err == nil; i++ {
			values[i], err = s.compute(b.Columns, b.fresh[i])
			b.held += memory.Size(values[i])
		}
		return func(global []int32, _ int) error {
			for i, v := range values {
				if int(global[from+i]) == len(o.values) {
					o.values = append(o.values, v)
				}
			}
			return nil
		}, err
	}, nil
}

// best is MIN or MAX. A worker hands over the values that beat all it had seen
// before, so that of equal values the table's first wins.
type best struct {
	ctx  *sql.Context
	kind aggregate.Kind
	arg  sql.Expression
	picks
}

func (o *best) newPart(w *worker) (part, error) {
	arg, err := w.own(o.arg)
	if err != nil {
		return nil, err
	}
	t := arg.Type(w.ctx)
	s := newScalar(w, arg, same)
	contend := w.contenders(arg, o.kind)
	return func(b *grouped) (handover, error) {
		rows, groups := contend(b)
		if len(rows) == 0 {
			return nil, nil
		}
		values, err := s.eval(b.Columns, rows)
		values = slices.Clone(values)
		groups = slices.Clone(groups)
		b.size += b.Size(rows)
		if len(values) > 0 { // The new groups' values are taken to be like this one.
			b.held += int64(len(b.fresh)) * memory.Size(values[0])
		}
		return func(global []int32, n int) (err error) {
			o.values = extend(o.values, n)
			for i := 0; i < len(values) && err == nil; i++ {
				into := &o.values[global[groups[i]]]
				*into, err = o.kind.Better(o.ctx, t, *into, values[i])
			}
			return err
		}, err
	}, nil
}

// contenders returns a function that picks the rows that may hold a group's best value.
func (w *worker) contenders(e sql.Expression, kind aggregate.Kind) func(*grouped) (rows, groups []int32) {
	ranks := w.exact(e).eval
	if column, ok := e.(*expression.GetField); ok {
		t := w.Fields[column.Index()].Type
		switch d, ok := domainOf(t); {
		case ok && d.float:
			ranks = mapNumber(w.float(e), floatRank)
		case ok && !d.rounded && w.hasFixedOffset(t):
			ranks = columnNumber(column.Index())
		case t.Type() == "string" || t.Type() == "binary":
			return leaders(gathered(column.Index(), func(v *storage.Vector) [][]byte { return v.Bytes }), kind, slices.Compare, slices.Clone)
		}
	}
	if ranks == nil {
		return func(b *grouped) (rows, groups []int32) { return b.rows, b.groups }
	}
	return leaders(ranks, kind, func(a, b int64) int { return bit(a > b) - bit(a < b) }, func(n int64) int64 { return n })
}

func floatRank(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	return ordinal(f)
}

// A leader is the best value of a group so far.
type leader[T any] struct {
	value T
	batch int // the last that improved it, counting from 1
	place int // among that batch's contenders
}

func leaders[T any](ranks number[T], kind aggregate.Kind, compare func(a, b T) int, keep func(T) T) func(*grouped) (_, _ []int32) {
	var (
		leading      []leader[T]
		rows, groups []int32
		batch        int
	)
	sign := 1 - 2*bit(kind == aggregate.Min)
	return func(b *grouped) (_, _ []int32) {
		in, ok := ranks(b.Columns, b.rows)
		if !ok {
			return b.rows, b.groups
		}
		leading = extend(leading, b.known)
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
			l.value = keep(v)
			rows[l.place] = b.rows[i]
		}
		return rows, groups
	}
}
