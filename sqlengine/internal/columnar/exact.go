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
	eval  batchFunc[int64] // the digits without their decimal point
	scale int              // how many of them are decimals
}

func isExact(t sql.Type) bool { return types.IsSigned(t) || types.IsDecimal(t) }

// at returns the expression at a scale that is at least its own.
func (x exact) at(scale int) batchFunc[int64] {
	if scale == x.scale {
		return x.eval
	}
	return operator(x.eval, constant(powersOfTen[scale-x.scale]), multiplyInts)
}

// exact compiles an integer or decimal expression.
func (w *worker) exact(e sql.Expression) exact {
	t := e.Type(w.ctx)
	var x exact
	switch e := e.(type) {
	case *expression.GetField:
		return exactColumn(e.Index(), w.Fields[e.Index()].Type)
	case *expression.Literal:
		if d, ok := e.Value().(*apd.Decimal); ok && fitsInt64(d) {
			x = exactDecimal(d)
		} else if n, err := value.Integer(e.Value()); err == nil && types.IsInteger(t) {
			return exact{eval: constant(n)}
		}
	case value.Checked:
		x = exactArithmetic(e.Op, w.exact(e.LeftChild), w.exact(e.RightChild))
	case *expression.Arithmetic:
		x = exactArithmetic(e.Op, w.exact(e.LeftChild), w.exact(e.RightChild))
	case *expression.Case:
		x = w.exactCase(e)
	}

	// The row engine might round a value that has more decimals than its type.
	if !holdsScale(t, x.scale) {
		return exact{}
	}
	return x
}

// holdsScale reports whether t is a signed integer or decimal type with room for so many decimals.
func holdsScale(t sql.Type, scale int) bool {
	if d, ok := t.(sql.DecimalType); ok {
		return scale <= int(d.Scale())
	}
	return types.IsSigned(t) && scale == 0
}

// fitsInt64 reports whether a decimal's digits fit in an int64, at a scale from 0 to maxDigits.
func fitsInt64(d *apd.Decimal) bool {
	return -maxDigits <= d.Exponent && d.Exponent <= 0 && d.NumDigits() <= maxDigits
}

func exactDecimal(d *apd.Decimal) exact {
	unscaled := d.Coeff.Int64()
	if d.Negative {
		unscaled = -unscaled
	}
	return exact{eval: constant(unscaled), scale: int(-d.Exponent)}
}

func exactColumn(column int, t iceberg.Type) exact {
	switch t := t.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Int64Type:
		return exact{eval: intColumn(column)}
	case iceberg.DecimalType:
		if t.Precision() <= maxDigits {
			return exact{eval: intColumn(column), scale: t.Scale()}
		}
		if t.Scale() <= maxDigits {
			return exact{eval: wideDecimalColumn(column), scale: t.Scale()}
		}
	}
	return exact{}
}

// wideDecimalColumn reads a column of decimals that may have more than maxDigits digits.
// Their values are mostly small. A batch with one that does not fit in an int64 is not ok.
func wideDecimalColumn(column int) batchFunc[int64] {
	wide := bytesColumn(column)
	var values []int64
	return func(c *storage.Columns, rows []int32) (batchValues[int64], bool) {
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
			// In two's complement, the value fits if the high bytes only repeat its sign.
			if slices.ContainsFunc(high, func(b byte) bool { return b != byte(values[i]>>63) }) {
				return batchValues[int64]{}, false
			}
		}
		return batchValues[int64]{values: values, nulls: in.nulls}, true
	}
}

func exactArithmetic(op string, a, b exact) exact {
	if a.eval == nil || b.eval == nil {
		return exact{}
	}

	scale := max(a.scale, b.scale)
	switch {
	case op == "+":
		return exact{eval: operator(a.at(scale), b.at(scale), addInts), scale: scale}
	case op == "-":
		return exact{eval: operator(a.at(scale), b.at(scale), subtractInts), scale: scale}
	case op == "*" && a.scale+b.scale <= maxDigits:
		return exact{eval: operator(a.eval, b.eval, multiplyInts), scale: a.scale + b.scale}
	default:
		return exact{}
	}
}

// addInts reports whether no sum overflowed. One that did has another sign than both of its terms.
func addInts(dst, a, b []int64) bool {
	var overflow int64
	for i := range dst {
		dst[i] = a[i] + b[i]
		overflow |= (a[i] ^ dst[i]) & (b[i] ^ dst[i])
	}
	return overflow >= 0
}

// subtractInts reports whether no difference overflowed. If one did, a has another sign than both b and the result.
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
		aBits |= x ^ (x >> 63)
		bBits |= y ^ (y >> 63)
	}
	return bits.Len64(uint64(aBits))+bits.Len64(uint64(bBits)) < 63
}

// exactCase compiles CASE WHEN ... THEN ... [ELSE ...] END.
func (w *worker) exactCase(e *expression.Case) exact {
	if e.Expr != nil { // This is the other form, CASE x WHEN value THEN ...
		return exact{}
	}

	var conditions []predicate
	var results []exact
	for _, b := range e.Branches {
		conditions = append(conditions, w.predicate(b.Cond))
		results = append(results, w.exact(b.Value))
	}
	if e.Else != nil {
		conditions = append(conditions, everyRow)
		results = append(results, w.exact(e.Else))
	}

	scale := 0
	for _, r := range results {
		if r.eval == nil {
			return exact{}
		}
		scale = max(scale, r.scale)
	}
	branches := make([]batchFunc[int64], len(results))
	for i, r := range results {
		branches[i] = r.at(scale)
	}
	return exact{eval: choose(conditions, branches), scale: scale}
}
