package columnar

import (
	"math"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/storage"
)

// numbers has a value for each of some rows.
type numbers[T any] struct {
	values []T
	nulls  []bool // may be nil
}

func (n numbers[T]) null(i int) bool { return n.nulls != nil && n.nulls[i] }

// A number evaluates an expression for some rows. The result is valid until the
// next call. If it is not ok, as after an overflow, the row engine must decide.
type number[T any] func(c *storage.Columns, rows []int32) (_ numbers[T], ok bool)

func columnNumber(column int) number[int64] {
	return gathered(column, func(v *storage.Vector) []int64 { return v.Ints })
}

func gathered[T any](column int, entries func(*storage.Vector) []T) number[T] {
	var values []T
	var nulls []bool
	return func(c *storage.Columns, rows []int32) (numbers[T], bool) {
		v := c.Vectors[column]
		if v.Codes == nil && len(rows) == v.Entries {
			return numbers[T]{entries(v), v.Nulls}, true
		}
		values = gather(values, entries(v), v.Codes, rows)
		if v.Nulls == nil {
			return numbers[T]{values: values}, true
		}
		nulls = gather(nulls, v.Nulls, v.Codes, rows)
		return numbers[T]{values, nulls}, true
	}
}

func gather[T any](dst, entries []T, codes, rows []int32) []T {
	dst = resize(dst, len(rows))
	if codes == nil {
		for i, row := range rows {
			dst[i] = entries[row]
		}
		return dst
	}
	for i, row := range rows {
		dst[i] = entries[codes[row]]
	}
	return dst
}

func constant[T any](v T) number[T] {
	var values []T
	return func(_ *storage.Columns, rows []int32) (numbers[T], bool) {
		for len(values) < len(rows) {
			values = append(values, v)
		}
		return numbers[T]{values: values[:len(rows)]}, true
	}
}

func mapNumber[A, B any](in number[A], f func(A) B) number[B] {
	var values []B
	return func(c *storage.Columns, rows []int32) (numbers[B], bool) {
		a, ok := in(c, rows)
		values = resize(values, len(a.values))
		for i, v := range a.values {
			values[i] = f(v)
		}
		return numbers[B]{values, a.nulls}, ok
	}
}

// operator applies a function, which reports whether all its results are right.
func operator[T any](left, right number[T], apply func(dst, a, b []T) bool) number[T] {
	var values []T
	var nulls []bool
	return func(c *storage.Columns, rows []int32) (numbers[T], bool) {
		a, aOK := left(c, rows)
		b, bOK := right(c, rows)
		values = resize(values, len(rows))
		if !aOK || !bOK || !apply(values, a.values, b.values) {
			return numbers[T]{}, false
		}
		if a.nulls == nil && b.nulls == nil {
			return numbers[T]{values: values}, true
		}
		nulls = resize(nulls, len(rows))
		for i := range nulls {
			nulls[i] = a.null(i) || b.null(i)
		}
		return numbers[T]{values, nulls}, true
	}
}

func everyRow(_ *storage.Columns, rows []int32, _ bool) ([]int32, error) { return rows, nil }

// choose gives each row the branch of its first true condition, or else NULL.
func choose[T any](conditions []predicate, branches []number[T]) number[T] {
	var byRow, out numbers[T]
	var rest []int32
	return func(c *storage.Columns, rows []int32) (numbers[T], bool) {
		if len(rows) == 0 {
			return numbers[T]{}, true
		}
		end := int(rows[len(rows)-1]) + 1
		byRow.values = resize(byRow.values, end)
		byRow.nulls = resize(byRow.nulls, end)
		rest = append(rest[:0], rows...)
		for i, condition := range conditions {
			chosen, err := condition(c, rest, true)
			if err != nil {
				return numbers[T]{}, false
			}
			result, ok := branches[i](c, chosen)
			if !ok {
				return numbers[T]{}, false
			}
			for j, row := range chosen {
				byRow.values[row], byRow.nulls[row] = result.values[j], result.null(j)
			}
			rest = without(rest[:0], rest, chosen)
		}
		for _, row := range rest {
			byRow.nulls[row] = true
		}
		out.values = gather(out.values, byRow.values, nil, rows)
		out.nulls = gather(out.nulls, byRow.nulls, nil, rows)
		return out, true
	}
}

// float compiles an expression as a double, or returns nil.
func (w *worker) float(e sql.Expression) number[float64] {
	t := e.Type(w.ctx)
	switch e := e.(type) {
	case *expression.GetField:
		if types.IsFloat(t) {
			return gathered(e.Index(), func(v *storage.Vector) []float64 { return v.Floats })
		}
	case *expression.Literal:
		v, _, err := types.Float64.Convert(w.ctx, e.Value())
		if f, ok := v.(float64); ok && err == nil && types.IsNumber(t) {
			return constant(f)
		}
	case *expression.Arithmetic:
		if a, b := w.float(e.LeftChild), w.float(e.RightChild); a != nil && b != nil && types.IsFloat(t) {
			return operator(a, b, func(dst, a, b []float64) bool { return floatArithmetic(e.Op, dst, a, b) })
		}
	}
	if x := w.exact(e); x.eval != nil && types.IsSigned(t) {
		return mapNumber(x.eval, func(n int64) float64 { return float64(n) })
	}
	return nil
}

func floatArithmetic(op string, dst, a, b []float64) bool {
	for i := range dst {
		switch op {
		case "+":
			dst[i] = a[i] + b[i]
		case "-":
			dst[i] = a[i] - b[i]
		case "*":
			dst[i] = a[i] * b[i]
		default:
			return false
		}
		if math.IsNaN(dst[i]) || math.IsInf(dst[i], 0) {
			return false
		}
	}
	return true
}
