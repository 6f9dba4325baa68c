package predicate

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/sinter/sinter/internal/sqltext"
)

// maxBits bounds the work of arithmetic. Every double fits.
const maxBits = 4096

var operators = map[opcode.Op]func(z, x, y *big.Rat) *big.Rat{
	opcode.Plus:  (*big.Rat).Add,
	opcode.Minus: (*big.Rat).Sub,
	opcode.Mul:   (*big.Rat).Mul,
	opcode.Div:   (*big.Rat).Quo,
}

// signed evaluates a sign before a number or an interval.
func (tr translator) signed(n *ast.UnaryOperationExpr) (value, error) {
	sign, ok := map[opcode.Op]int{opcode.Plus: 1, opcode.Minus: -1}[n.Op]
	if !ok {
		return nil, unsupported(n)
	}
	return tr.arithmetic(n, opcode.Mul, n.V, ast.NewValueExpr(sign, "", ""))
}

// arithmetic evaluates "left op right" exactly. The node whole is the expression to name in an error.
func (tr translator) arithmetic(whole ast.Node, op opcode.Op, left, right ast.ExprNode) (value, error) {
	if _, ok := operators[op]; !ok {
		return nil, unsupported(whole)
	}
	l, err := tr.constant(left)
	if err != nil {
		return nil, err
	}
	r, err := tr.constant(right)
	if err != nil {
		return nil, err
	}
	if l == nil || r == nil {
		return nil, nil
	}

	_, startsWithInterval := l.(interval)
	_, endsWithInterval := r.(interval)
	if op == opcode.Plus && startsWithInterval || op == opcode.Mul && endsWithInterval {
		l, r = r, l
	}
	return tr.combine(whole, op, l, r)
}

// combine applies an operator. An interval is the second term of a sum, or the first factor of a product.
func (tr translator) combine(whole ast.Node, op opcode.Op, l, r value) (value, error) {
	isSum := op == opcode.Plus || op == opcode.Minus
	if by, ok := r.(interval); ok && isSum {
		if op == opcode.Minus {
			by = by.negated()
		}
		if first, ok := l.(interval); ok {
			sum, err := first.plus(by)
			return tr.inDialect(sum), err
		}
		return tr.shift(l, by)
	}

	switch l := l.(type) {
	case interval:
		if isSum {
			return nil, unsupported(whole)
		}
		factor, err := calculate(whole, op, big.NewRat(1, 1), r)
		if err != nil {
			return nil, err
		}
		product, err := l.times(factor)
		return tr.inDialect(product), err
	case dateTime:
		// MySQL would calculate with the digits of the date.
		if !isSum || !l.isDate || tr.dialect != sqltext.Spark {
			return nil, fmt.Errorf("%s needs a unit, as in CURRENT_DATE - INTERVAL 7 DAY", describe(whole))
		}
		days, err := intervalOf(r, "day")
		if err != nil {
			return nil, err
		}
		return tr.combine(whole, op, l, days)
	default:
		return calculate(whole, op, l, r)
	}
}

// calculate applies an operator to two numbers.
func calculate(whole ast.Node, op opcode.Op, l, r value) (*big.Rat, error) {
	a, err := asNumber(l)
	if err != nil {
		return nil, err
	}
	b, err := asNumber(r)
	if err != nil {
		return nil, err
	}
	if op == opcode.Div && b.Sign() == 0 {
		return nil, errors.New("division by zero")
	}

	n := operators[op](new(big.Rat), a, b)
	if n.Num().BitLen() > maxBits || n.Denom().BitLen() > maxBits {
		return nil, fmt.Errorf("%s has too many digits", describe(whole))
	}
	return n, nil
}
