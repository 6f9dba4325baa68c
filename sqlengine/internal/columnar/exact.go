package columnar

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// maxDigits is how many decimal digits always fit in an int64.
const maxDigits = 18

var powersOfTen = func() (powers [maxDigits + 1]int64) {
	for i := range powers {
		powers[i] = int64(math.Pow10(i))
	}
	return powers
}()

// An exact is an integer or decimal expression. Its eval is nil if only the row engine can evaluate it.
type exact struct {
	eval  number[int64] // unscaled
	scale int
}

func isExact(t sql.Type) bool { return types.IsSigned(t) || types.IsDecimal(t) }

// at returns the expression at a scale that is at least its own.
func (x exact) at(scale int) number[int64] {
	if scale == x.scale {
		return x.eval
	}
	return operator(x.eval, constant(powersOfTen[scale-x.scale]), multiplyInts)
}

func (w *worker) exact(e sql.Expression) (x exact) {
	t := e.Type(w.ctx)
	switch e := e.(type) {
	case *expression.GetField:
		return exactColumn(e.Index(), w.Fields[e.Index()].Type)
	case *expression.Literal:
		if d, ok := e.Value().(*apd.Decimal); ok && d.Exponent <= 0 && d.Exponent >= -maxDigits && d.NumDigits() <= maxDigits {
			x = exact{constant(d.Coeff.Int64() * int64(1-2*bit(d.Negative))), int(-d.Exponent)}
		} else if n, err := value.Integer(e.Value()); err == nil && types.IsInteger(t) {
			return exact{constant(n), 0}
		}
	case value.Checked:
		x = exactArithmetic(e.Op, w.exact(e.LeftChild), w.exact(e.RightChild))
	case *expression.Arithmetic:
		x = exactArithmetic(e.Op, w.exact(e.LeftChild), w.exact(e.RightChild))
	case *expression.Case:
		x = w.exactCase(e)
	}
	// With more decimals than its type, the row engine might round a value.
	if d, ok := t.(sql.DecimalType); types.IsSigned(t) && x.scale == 0 || ok && x.scale <= int(d.Scale()) {
		return x
	}
	return exact{}
}

func exactColumn(column int, t iceberg.Type) exact {
	switch t := t.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Int64Type:
		return exact{columnNumber(column), 0}
	case iceberg.DecimalType:
		if t.Precision() <= maxDigits {
			return exact{columnNumber(column), t.Scale()}
		} else if t.Scale() <= maxDigits {
			return exact{narrowed(column), t.Scale()}
		}
	}
	return exact{}
}

// narrowed reads a column of wide decimals, whose values are mostly small.
func narrowed(column int) number[int64] {
	wide := gathered(column, func(v *storage.Vector) [][]byte { return v.Bytes })
	var values []int64
	return func(c *storage.Columns, rows []int32) (numbers[int64], bool) {
		in, _ := wide(c, rows)
		values = resize(values, len(rows))
		for i, digits := range in.values {
			values[i] = 0
			if len(digits) == 0 {
				continue
			}
			high := digits[:len(digits)-8]
			low := digits[len(digits)-8:]
			values[i] = int64(binary.BigEndian.Uint64(low))
			if slices.ContainsFunc(high, func(b byte) bool { return b != byte(values[i]>>63) }) {
				return numbers[int64]{}, false
			}
		}
		return numbers[int64]{values, in.nulls}, true
	}
}

func exactArithmetic(op string, a, b exact) exact {
	switch scale := max(a.scale, b.scale); {
	case a.eval == nil || b.eval == nil:
	case op == "+":
		return exact{operator(a.at(scale), b.at(scale), addInts), scale}
	case op == "-":
		return exact{operator(a.at(scale), b.at(scale), subtractInts), scale}
	case op == "*" && a.scale+b.scale <= maxDigits:
		return exact{operator(a.eval, b.eval, multiplyInts), a.scale + b.scale}
	}
	return exact{}
}

func addInts(dst, a, b []int64) bool {
	var overflow int64
	for i := range dst {
		dst[i] = a[i] + b[i]
		overflow |= (a[i] ^ dst[i]) & (b[i] ^ dst[i])
	}
	return overflow >= 0
}

func subtractInts(dst, a, b []int64) bool {
	var overflow int64
	for i := range dst {
		dst[i] = a[i] - b[i]
		overflow |= (a[i] ^ b[i]) & (a[i] ^ dst[i])
	}
	return overflow >= 0
}

// multiplyInts is sure of its results if the widest operands leave room for the sign.
func multiplyInts(dst, a, b []int64) bool {
	var aBits, bBits int64
	for i := range dst {
		x, y := a[i], b[i]
		dst[i] = x * y
		aBits = aBits | (x ^ x>>63)
		bBits = bBits | (y ^ y>>63)
	}
	return bits.Len64(uint64(aBits))+bits.Len64(uint64(bBits)) < 63
}

// exactCase compiles CASE WHEN ... THEN ... [ELSE ...] END.
func (w *worker) exactCase(e *expression.Case) exact {
	var conditions []predicate
	var results []exact
	scale := 0
	for _, b := range e.Branches {
		conditions = append(conditions, w.predicate(b.Cond))
		results = append(results, w.exact(b.Value))
	}
	if e.Else != nil {
		conditions = append(conditions, everyRow)
		results = append(results, w.exact(e.Else))
	}
	for _, r := range results {
		scale = max(scale, r.scale)
		if r.eval == nil || e.Expr != nil {
			return exact{}
		}
	}
	branches := make([]number[int64], len(results))
	for i, r := range results {
		branches[i] = r.at(scale)
	}
	return exact{choose(conditions, branches), scale}
}
