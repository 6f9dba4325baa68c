package predicate

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"

	// Despite its name, test_driver has the parser's only value type that works without the rest of TiDB.
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"
)

// A value is the result of evaluating a constant. It is nil for NULL, or a *big.Rat (TRUE and FALSE
// are 1 and 0), a string, a []byte, a dateTime, an interval, or a time.Duration for a time of day.
type value any

// constant evaluates an expression that names no column.
func (tr translator) constant(node ast.ExprNode) (value, error) {
	if c, ok := callOf(node); ok {
		return tr.call(c)
	}
	switch n := unwrap(node).(type) {
	case *driver.ValueExpr:
		return valueOf(n)
	case *ast.UnaryOperationExpr:
		return tr.signed(n)
	case *ast.BinaryOperationExpr:
		return tr.arithmetic(n, n.Op, n.L, n.R)
	case *ast.FuncCastExpr:
		return tr.cast(n)
	case *ast.ColumnNameExpr:
		if tr.columnValue != nil {
			return tr.columnValue, nil
		}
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

func (tr translator) cast(n *ast.FuncCastExpr) (value, error) {
	v, err := tr.constant(n.Expr)
	if err != nil || v == nil {
		return nil, err
	}

	switch n.Tp.GetType() {
	case mysql.TypeLonglong:
		return castExactly(n, v, 0)
	case mysql.TypeNewDecimal:
		return castExactly(n, v, max(n.Tp.GetDecimal(), 0))
	case mysql.TypeFloat:
		return castFloat(v, 32)
	case mysql.TypeDouble:
		return castFloat(v, 64)
	case mysql.TypeVarString:
		if hasLength := n.Tp.GetFlen() >= 0; !hasLength {
			return tr.toText(v)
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
	case interval:
		return "an interval"
	case time.Duration:
		return time.Time{}.Add(v).Format(time.TimeOnly)
	default:
		return "NULL"
	}
}
