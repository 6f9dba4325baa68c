package predicate

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	// Despite its name, test_driver has the parser's only value type that works without the rest of TiDB.
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"
)

// A value is the result of evaluating a constant. It is nil for NULL, or a *big.Rat (TRUE and FALSE
// are 1 and 0), a string, a []byte, a dateTime, or a time.Duration for a time of day.
type value any

// maxBits bounds the work of arithmetic. Every double fits.
const maxBits = 4096

// constant evaluates an expression that names no column.
func (tr translator) constant(node ast.ExprNode) (value, error) {
	switch n := unwrap(node).(type) {
	case *driver.ValueExpr:
		return valueOf(n)
	case *ast.UnaryOperationExpr:
		return tr.arithmetic(n, n.Op, ast.NewValueExpr(0, "", ""), n.V)
	case *ast.BinaryOperationExpr:
		return tr.arithmetic(n, n.Op, n.L, n.R)
	case *ast.FuncCallExpr:
		return tr.call(n)
	case *ast.FuncCastExpr:
		return tr.cast(n)
	case *ast.ColumnNameExpr:
		if _, err := tr.column(n); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("column %s stands where a constant must; %s", describe(n), supported)
	default:
		return nil, unsupported(n)
	}
}

func valueOf(n *driver.ValueExpr) (value, error) {
	switch v := n.GetValue().(type) {
	case nil, string, []byte:
		return v, nil
	case driver.BinaryLiteral:
		return []byte(v), nil
	default:
		return asNumber(fmt.Sprint(v))
	}
}

// numeral matches a decimal number that is small enough to compute with exactly.
var numeral = regexp.MustCompile(`^[+-]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][+-]?\d{1,3})?$`)

func asNumber(v value) (*big.Rat, error) {
	switch v := v.(type) {
	case *big.Rat:
		return v, nil
	case string:
		text := strings.TrimSpace(v)
		if !numeral.MatchString(text) {
			break
		}
		if n, ok := new(big.Rat).SetString(text); ok {
			return n, nil
		}
	}
	return nil, fmt.Errorf("%s is not a number", show(v))
}

// arithmetic evaluates "left op right" exactly. The node whole is the expression to name in an error.
func (tr translator) arithmetic(whole ast.Node, op opcode.Op, left, right ast.ExprNode) (value, error) {
	apply, ok := operators[op]
	if !ok {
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
	if _, ok := l.(dateTime); ok {
		return nil, fmt.Errorf("%s needs a unit, as in CURRENT_DATE - INTERVAL 7 DAY", describe(whole))
	}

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

	n := apply(new(big.Rat), a, b)
	if n.Num().BitLen() > maxBits || n.Denom().BitLen() > maxBits {
		return nil, fmt.Errorf("%s has too many digits", describe(whole))
	}
	return n, nil
}

var operators = map[opcode.Op]func(z, x, y *big.Rat) *big.Rat{
	opcode.Plus:  (*big.Rat).Add,
	opcode.Minus: (*big.Rat).Sub,
	opcode.Mul:   (*big.Rat).Mul,
	opcode.Div:   (*big.Rat).Quo,
}

// call evaluates a function of dates and times. The parser also makes calls of DATE '...' and of INTERVAL.
func (tr translator) call(n *ast.FuncCallExpr) (value, error) {
	now := dateTime{t: tr.now.Truncate(time.Microsecond), zoned: true}
	name := n.FnName.L
	args := len(n.Args)
	switch {
	case (name == ast.Now || name == ast.CurrentTimestamp) && args == 0:
		return now, nil
	case (name == ast.CurrentDate || name == ast.Curdate) && args == 0:
		return now.date(tr.now.Location()), nil
	case (name == ast.DateAdd || name == ast.DateSub) && args == 3:
		return tr.addInterval(n, name == ast.DateSub)
	case (name == ast.DateLiteral || name == ast.Date) && args == 1:
		return tr.convert(n.Args[0], tr.toDate)
	case (name == ast.TimestampLiteral || name == ast.Timestamp) && args == 1:
		return tr.convert(n.Args[0], toTimestamp)
	case name == ast.TimeLiteral && args == 1:
		return tr.convert(n.Args[0], toTime)
	}
	return nil, unsupported(n)
}

// convert applies a conversion to a constant, and passes NULL through.
func (tr translator) convert(node ast.ExprNode, to func(value) (value, error)) (value, error) {
	v, err := tr.constant(node)
	if err != nil || v == nil {
		return nil, err
	}
	return to(v)
}

func (tr translator) toDate(v value) (value, error) {
	m, err := asDateTime(v)
	return m.date(tr.now.Location()), err
}

func toTimestamp(v value) (value, error) { return asDateTime(v) }
func toTime(v value) (value, error)      { return asTime(v) }

// addInterval evaluates a date or timestamp plus an INTERVAL, or minus one if subtract is set.
func (tr translator) addInterval(n *ast.FuncCallExpr, subtract bool) (value, error) {
	unit, ok := n.Args[2].(*ast.TimeUnitExpr)
	if !ok {
		return nil, unsupported(n)
	}
	step, ok := units[strings.ToLower(unit.Unit.String())]
	if !ok {
		return nil, fmt.Errorf("the unit %s is not supported; use YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, "+
			"SECOND or MICROSECOND", unit.Unit)
	}

	start, err := tr.convert(n.Args[0], toTimestamp)
	if err != nil {
		return nil, err
	}
	amount, err := tr.constant(n.Args[1])
	if err != nil || amount == nil {
		return nil, err
	}
	count, err := asNumber(amount)
	if err != nil || start == nil {
		return nil, err
	}

	if subtract {
		count = new(big.Rat).Neg(count)
	}
	return start.(dateTime).add(count, step, tr.now.Location())
}

func (tr translator) cast(n *ast.FuncCastExpr) (value, error) {
	v, err := tr.constant(n.Expr)
	if err != nil || v == nil {
		return nil, err
	}

	switch n.Tp.GetType() {
	case mysql.TypeDate:
		return tr.toDate(v)
	case mysql.TypeDatetime:
		return toTimestamp(v)
	case mysql.TypeDuration:
		return toTime(v)
	case mysql.TypeLonglong:
		return castExactly(n, v, 0)
	case mysql.TypeNewDecimal:
		return castExactly(n, v, max(n.Tp.GetDecimal(), 0))
	case mysql.TypeFloat:
		return castFloat(v, 32)
	case mysql.TypeDouble:
		return castFloat(v, 64)
	case mysql.TypeVarString:
		hasLength := n.Tp.GetFlen() >= 0
		if _, ok := v.(string); ok && !hasLength {
			return v, nil
		}
	}
	return nil, unsupported(n)
}

// castExactly refuses to drop digits, since Spark truncates where MySQL rounds.
func castExactly(cast ast.Node, v value, scale int) (value, error) {
	n, err := asNumber(v)
	if err != nil {
		return nil, err
	}
	if digits, exact := n.FloatPrec(); !exact || digits > scale {
		return nil, fmt.Errorf("%s would round; write the rounded value", describe(cast))
	}
	return n, nil
}

func castFloat(v value, bits int) (value, error) {
	n, err := asNumber(v)
	if err != nil {
		return nil, err
	}
	f, _ := n.Float64()
	if bits == 32 {
		f = float64(float32(f))
	}
	if rounded := new(big.Rat).SetFloat64(f); rounded != nil {
		return rounded, nil
	}
	return nil, fmt.Errorf("%s is out of range for a float of %d bits", show(v), bits)
}

// show prints a value for a message.
func show(v value) string {
	switch v := v.(type) {
	case *big.Rat:
		digits, _ := v.FloatPrec()
		return abbreviate(v.FloatString(digits))
	case string:
		return strconv.Quote(abbreviate(v))
	case []byte:
		return abbreviate(fmt.Sprintf("x'%x'", v))
	case dateTime:
		return v.t.Format(time.DateTime)
	case time.Duration:
		return time.Time{}.Add(v).Format(time.TimeOnly)
	default:
		return "NULL"
	}
}
