package columnar

import (
	"math"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/storage"
)

// batchValues has a value for each of some rows.
type batchValues[T any] struct {
	values []T
	nulls  []bool // may be nil
}

func (n batchValues[T]) null(i int) bool { return n.nulls != nil && n.nulls[i] }

// A batchFunc evaluates an expression for some rows. The result is valid until the
// next call. If it is not ok, as after an overflow, the row engine must decide.
type batchFunc[T any] func(c *storage.Columns, rows []int32) (result batchValues[T], ok bool)

func intColumn(column int) batchFunc[int64] {
	return readColumn(column, func(v *storage.Vector) []int64 { return v.Ints })
}

func floatColumn(column int) batchFunc[float64] {
	return readColumn(column, func(v *storage.Vector) []float64 { return v.Floats })
}

func bytesColumn(column int) batchFunc[[]byte] {
	return readColumn(column, func(v *storage.Vector) [][]byte { return v.Bytes })
}

// readColumn reads a column whose values are in the slice that entries returns.
func readColumn[T any](column int, entries func(*storage.Vector) []T) batchFunc[T] {
	var values []T
	var nulls []bool
	return func(c *storage.Columns, rows []int32) (batchValues[T], bool) {
		v := c.Vectors[column]
		if v.Codes == nil && len(rows) == v.Entries {
			return batchValues[T]{values: entries(v), nulls: v.Nulls}, true
		}
		values = gather(values, entries(v), v.Codes, rows)
		if v.Nulls == nil {
			return batchValues[T]{values: values}, true
		}
		nulls = gather(nulls, v.Nulls, v.Codes, rows)
		return batchValues[T]{values: values, nulls: nulls}, true
	}
}

// gather copies the entry of each row to dst. If codes is nil, a row's entry has the row's own index.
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

func constant[T any](v T) batchFunc[T] {
	var values []T
	return func(_ *storage.Columns, rows []int32) (batchValues[T], bool) {
		for len(values) < len(rows) {
			values = append(values, v)
		}
		return batchValues[T]{values: values[:len(rows)]}, true
	}
}

// mapValues applies f to each result of in.
func mapValues[A, B any](in batchFunc[A], f func(A) B) batchFunc[B] {
	var values []B
	return func(c *storage.Columns, rows []int32) (batchValues[B], bool) {
		a, ok := in(c, rows)
		values = resize(values, len(a.values))
		for i, v := range a.values {
			values[i] = f(v)
		}
		return batchValues[B]{values: values, nulls: a.nulls}, ok
	}
}

// operator combines two operands with apply, which reports whether all its results are right.
// A result is NULL where either operand is.
func operator[T any](left, right batchFunc[T], apply func(dst, a, b []T) bool) batchFunc[T] {
	var values []T
	var nulls []bool
	return func(c *storage.Columns, rows []int32) (batchValues[T], bool) {
		a, aOK := left(c, rows)
		b, bOK := right(c, rows)
		values = resize(values, len(rows))
		if !aOK || !bOK || !apply(values, a.values, b.values) {
			return batchValues[T]{}, false
		}

		if a.nulls == nil && b.nulls == nil {
			return batchValues[T]{values: values}, true
		}
		nulls = resize(nulls, len(rows))
		for i := range nulls {
			nulls[i] = a.null(i) || b.null(i)
		}
		return batchValues[T]{values: values, nulls: nulls}, true
	}
}

// everyRow is the condition of ELSE.
func everyRow(_ *storage.Columns, rows []int32, _ bool) ([]int32, error) { return rows, nil }

// choose gives each row the branch of its first true condition, or else NULL.
func choose[T any](conditions []predicate, branches []batchFunc[T]) batchFunc[T] {
	var byRow batchValues[T] // indexed by a row's place in the batch
	var out batchValues[T]
	var rest []int32 // the rows that no condition has chosen yet
	return func(c *storage.Columns, rows []int32) (batchValues[T], bool) {
		if len(rows) == 0 {
			return batchValues[T]{}, true
		}
		end := int(rows[len(rows)-1]) + 1
		byRow.values = resize(byRow.values, end)
		byRow.nulls = resize(byRow.nulls, end)
		rest = append(rest[:0], rows...)

		for i, condition := range conditions {
			chosen, err := condition(c, rest, true)
			if err != nil {
				return batchValues[T]{}, false
			}
			result, ok := branches[i](c, chosen)
			if !ok {
				return batchValues[T]{}, false
			}
			for j, row := range chosen {
				byRow.values[row] = result.values[j]
				byRow.nulls[row] = result.null(j)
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
func (w *worker) float(e sql.Expression) batchFunc[float64] {
	t := e.Type(w.ctx)
	switch e := e.(type) {
	case *expression.GetField:
		if types.IsFloat(t) {
			return floatColumn(e.Index())
		}
	case *expression.Literal:
		v, _, err := types.Float64.Convert(w.ctx, e.Value())
		if f, ok := v.(float64); ok && err == nil && types.IsNumber(t) {
			return constant(f)
		}
	case *expression.Arithmetic:
		a := w.float(e.LeftChild)
		b := w.float(e.RightChild)
		if a != nil && b != nil && types.IsFloat(t) {
			return operator(a, b, func(dst, a, b []float64) bool { return floatArithmetic(e.Op, dst, a, b) })
		}
	}

	if x := w.exact(e); x.eval != nil && types.IsSigned(t) {
		return mapValues(x.eval, func(n int64) float64 { return float64(n) })
	}
	return nil
}

// floatArithmetic leaves a batch to the row engine if a result is NaN or infinite.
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
