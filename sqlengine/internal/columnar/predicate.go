package columnar

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"

	"github.com/sinter/sinter/storage"
)

// A predicate returns those of the rows for which a condition has the value want.
// A row for which it is NULL has neither value. The result is valid until the next call.
type predicate func(c *storage.Columns, rows []int32, want bool) ([]int32, error)

// predicate compiles a condition.
func (w *worker) predicate(e sql.Expression) predicate {
	switch e := e.(type) {
	case *expression.And:
		return junction(w.predicate(e.LeftChild), w.predicate(e.RightChild), true)
	case *expression.Or:
		return junction(w.predicate(e.LeftChild), w.predicate(e.RightChild), false)
	case *expression.Not:
		p := w.predicate(e.Child)
		return func(c *storage.Columns, rows []int32, want bool) ([]int32, error) {
			return p(c, rows, !want)
		}
	case *expression.IsNull:
		if column, ok := e.Child.(*expression.GetField); ok {
			return isNull(column.Index())
		}
	case expression.Comparer:
		if p := w.comparison(e); p != nil {
			return p
		}
	}
	return w.rowPredicate(e)
}

// junction is AND or OR. A row is TRUE for AND, or FALSE for OR, if it is so on both sides.
// It has the opposite value if it has that on either side.
func junction(left, right predicate, isAnd bool) predicate {
	var rest, merged []int32
	return func(c *storage.Columns, rows []int32, want bool) ([]int32, error) {
		first, err := left(c, rows, want)
		if err != nil {
			return nil, err
		}
		if want == isAnd {
			return right(c, first, want)
		}

		rest = without(rest[:0], rows, first)
		second, err := right(c, rest, want)
		merged = union(merged[:0], first, second)
		return merged, err
	}
}

// without appends to dst the rows that are not in a subset of them.
func without(dst, rows, subset []int32) []int32 {
	for _, row := range rows {
		if len(subset) > 0 && subset[0] == row {
			subset = subset[1:]
		} else {
			dst = append(dst, row)
		}
	}
	return dst
}

// union appends to dst two sets that share no row, in order.
func union(dst, a, b []int32) []int32 {
	for len(a) > 0 && len(b) > 0 {
		if a[0] < b[0] {
			dst = append(dst, a[0])
			a = a[1:]
		} else {
			dst = append(dst, b[0])
			b = b[1:]
		}
	}
	dst = append(dst, a...)
	return append(dst, b...)
}

func isNull(column int) predicate {
	var kept []int32
	return func(c *storage.Columns, rows []int32, want bool) ([]int32, error) {
		v := c.Vectors[column]
		kept = kept[:0]
		for _, row := range rows {
			null := v.Nulls != nil && v.Nulls[v.Entry(row)]
			if null == want {
				kept = append(kept, row)
			}
		}
		return kept, nil
	}
}

// A truth is one of SQL's three truth values.
type truth int8

const (
	unknown truth = iota
	no
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// rowPredicate leaves a condition to the row engine.
func (w *worker) rowPredicate(e sql.Expression) predicate {
	truths := newScalar(w, e, func(v any) (truth, error) {
		if v == nil {
			return unknown, nil
		}
		b, err := sql.ConvertToBool(w.ctx, v)
		return truthOf(b), err
	})
	var kept []int32
	return func(c *storage.Columns, rows []int32, want bool) ([]int32, error) {
		results, err := truths.eval(c, rows)
		if err != nil {
			return nil, err
		}
		kept = resize(kept, len(rows))
		n := 0
		wanted := truthOf(want)
		for i, row := range rows {
			kept[n] = row
			n += bit(results[i] == wanted)
		}
		return kept[:n], nil
	}
}

// bit lets a loop count without a branch, which the CPU would often mispredict.
func bit(b bool) (n int) {
	if b {
		n = 1
	}
	return n
}
