package aggregate

import (
	"math"
	"math/bits"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// A Total is an exact sum and the count of its terms. A copy is independent.
type Total struct {
	// The terms that came as integers are summed in 128 bits, which no count of them can overflow.
	high int64
	low  uint64

	rest  *apd.Decimal // the sum of the other terms; it is never changed in place
	count int64
}

// AddUnscaled adds a term in units of the scale that Result will be given.
func (t *Total) AddUnscaled(n int64) {
	var carry uint64
	t.low, carry = bits.Add64(t.low, uint64(n), 0)
	t.high += n>>63 + int64(carry) // The high half of n is -1 if n is negative, and otherwise 0.
	t.count++
}

// Add adds a SQL value, unless it is NULL.
func (t *Total) Add(v any) error {
	if v == nil {
		return nil
	}
	d, err := types.InternalDecimalType.ConvertToDecimal(v)
	if err != nil {
		return err
	}
	return t.Merge(Total{rest: d, count: 1})
}

// Merge adds the terms of another total.
func (t *Total) Merge(other Total) error {
	var carry uint64
	t.low, carry = bits.Add64(t.low, other.low, 0)
	t.high += other.high + int64(carry)
	t.count += other.count

	var err error
	t.rest, err = add(t.rest, other.rest)
	return err
}

// add returns the sum of two decimals, either of which may be nil, without changing them.
func add(a, b *apd.Decimal) (*apd.Decimal, error) {
	if a == nil {
		return b, nil
	}
	if b == nil {
		return a, nil
	}
	sum := new(apd.Decimal)
	_, err := sql.DecimalCtx.Add(sum, a, b)
	return sum, err
}

// Result returns the sum or average, or nil if there are no terms. It has at least the decimals
// of the terms' type, whichever terms there were. The scale is that of the terms from AddUnscaled.
func (t *Total) Result(k Kind, terms sql.Type, scale int) (any, error) {
	if t.count == 0 {
		return nil, nil
	}
	sum, err := add(t.integerSum(scale), t.rest)
	if err != nil {
		return nil, err
	}

	_, decimals := digits(terms)
	if exponent := -int32(decimals); sum.Exponent > exponent {
		sum, err = add(sum, apd.New(0, exponent)) // Adding 0.00 pads the sum with zeros.
		if err != nil {
			return nil, err
		}
	}

	if k == Sum {
		return sum, nil
	}
	return divide(sum, t.count), nil
}

// integerSum returns the sum of the terms from AddUnscaled.
func (t *Total) integerSum(scale int) *apd.Decimal {
	low := int64(t.low)
	if t.high == low>>63 && low != math.MinInt64 { // The sum and its magnitude fit in an int64.
		return apd.New(low, int32(-scale))
	}
	n := apd.NewBigInt(t.high)
	n.Lsh(n, 64)
	n.Add(n, new(apd.BigInt).SetUint64(t.low))
	return apd.NewWithBigInt(n, int32(-scale))
}

// divide returns sum/count with avgDecimals more decimals. It rounds once, half away from zero.
func divide(sum *apd.Decimal, count int64) *apd.Decimal {
	const shift = 10_000 // 10 to the power of avgDecimals
	q := &apd.Decimal{Exponent: sum.Exponent - avgDecimals}
	q.Coeff.Mul(&sum.Coeff, apd.NewBigInt(shift))
	q.Coeff.Add(&q.Coeff, apd.NewBigInt(count/2))
	q.Coeff.Quo(&q.Coeff, apd.NewBigInt(count))
	q.Negative = sum.Negative && !q.IsZero()
	return q
}

// A totalBuffer holds the exact SUM or AVG of one group.
type totalBuffer struct {
	f     *Func
	arg   sql.Expression
	total Total
}

func (b *totalBuffer) Update(ctx *sql.Context, row sql.Row) error {
	v, err := b.arg.Eval(ctx, row)
	if err != nil {
		return err
	}
	switch n := v.(type) {
	case int32:
		b.total.AddUnscaled(int64(n))
	case int64:
		b.total.AddUnscaled(n)
	default:
		return b.total.Add(v)
	}
	return nil
}

func (b *totalBuffer) Eval(ctx *sql.Context) (any, error) {
	return b.total.Result(b.f.Kind, b.arg.Type(ctx), 0)
}

func (b *totalBuffer) Dispose(ctx *sql.Context) { expression.Dispose(ctx, b.arg) }

// RunningTotals finds the exact SUM or AVG of any run of some rows, as the difference of two totals.
type RunningTotals struct {
	f      *Func
	before []Total // the total before each row, and then that of all
}

// RunningTotals totals rows for a function that is Exact.
func (f *Func) RunningTotals(ctx *sql.Context, rows []sql.Row) (RunningTotals, error) {
	r := RunningTotals{f: f, before: make([]Total, 1, len(rows)+1)}
	buffer := totalBuffer{f: f, arg: f.Arg()}
	for _, row := range rows {
		if err := buffer.Update(ctx, row); err != nil {
			return r, err
		}
		r.before = append(r.before, buffer.total)
	}
	return r, nil
}

// Between returns the function's value for the rows from one index up to, but not including, another.
func (r RunningTotals) Between(ctx *sql.Context, from, to int) (any, error) {
	total := r.before[from].negated()
	if err := total.Merge(r.before[to]); err != nil {
		return nil, err
	}
	return total.Result(r.f.Kind, r.f.Arg().Type(ctx), 0)
}

// negated returns the total that cancels t, in its sum and in its count.
func (t *Total) negated() Total {
	low, borrow := bits.Sub64(0, t.low, 0)
	n := Total{high: -t.high - int64(borrow), low: low, count: -t.count}
	if t.rest != nil {
		n.rest = new(apd.Decimal).Neg(t.rest)
	}
	return n
}
