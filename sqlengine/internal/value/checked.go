package value

import (
	"math"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
)

// Checked is a sum, difference or product of type BIGINT that fails on overflow, as MySQL's does.
// The engine's own arithmetic would wrap around.
type Checked struct{ *expression.Arithmetic }

// WithChildren implements sql.Expression.
func (c Checked) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	e, err := c.Arithmetic.WithChildren(ctx, children...)
	if arithmetic, ok := e.(*expression.Arithmetic); ok {
		return Checked{arithmetic}, err
	}
	return e, err
}

// Eval implements sql.Expression.
func (c Checked) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	var terms [2]int64
	for i, e := range [2]sql.Expression{c.LeftChild, c.RightChild} {
		v, err := e.Eval(ctx, row)
		if v == nil || err != nil {
			return nil, err
		}
		n, inRange, err := types.Int64.Convert(ctx, v)
		if err != nil {
			return nil, err
		}
		if inRange != sql.InRange {
			return nil, c.overflow()
		}
		terms[i] = n.(int64)
	}

	if n, ok := calculate(terms[0], c.Op, terms[1]); ok {
		return n, nil
	}
	return nil, c.overflow()
}

func (c Checked) overflow() error {
	return fault.Errorf(ErrOutOfRange, "%.200s is beyond the range of BIGINT; CAST a term to DECIMAL", c.String())
}

// calculate applies +, - or *, and reports whether the result did not overflow.
func calculate(a int64, op string, b int64) (n int64, ok bool) {
	switch op {
	case "+":
		n = a + b
		return n, (n > a) == (b > 0)
	case "-":
		n = a - b
		return n, (n < a) == (b > 0)
	default:
		if a == math.MinInt64 && b == -1 { // The division below would overflow too, and so not notice.
			return 0, false
		}
		n = a * b
		return n, b == 0 || n/b == a
	}
}
