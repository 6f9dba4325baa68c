package predicate

import (
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sinter/sinter/internal/sqltext"
)

// A rising term is a function of a column of dates or times that never falls as the column rises,
// such as date(ts). So comparing it with a constant selects a range of the column. The ends of
// that range are found by bisection, with the same functions that evaluate constants.
type rising struct {
	tr     translator
	node   ast.ExprNode
	column column
	scale  scale
}

// A scale is how a type stores its values: as so many units since 1970.
type scale struct {
	unit    time.Duration
	zoned   bool
	largest int64
	literal func(int64) iceberg.Literal
}

func scaleOf(typ iceberg.Type) (scale, bool) {
	days := func(n int64) iceberg.Literal { return iceberg.DateLiteral(n) }
	micros := func(n int64) iceberg.Literal { return iceberg.TimestampLiteral(n) }
	nanos := func(n int64) iceberg.Literal { return iceberg.TimestampNsLiteral(n) }
	switch typ.(type) {
	case iceberg.DateType:
		return scale{unit: day, largest: math.MaxInt32, literal: days}, true
	case iceberg.TimestampType:
		return scale{unit: time.Microsecond, largest: math.MaxInt64, literal: micros}, true
	case iceberg.TimestampTzType:
		return scale{unit: time.Microsecond, zoned: true, largest: math.MaxInt64, literal: micros}, true
	case iceberg.TimestampNsType:
		return scale{unit: time.Nanosecond, largest: math.MaxInt64, literal: nanos}, true
	case iceberg.TimestampTzNsType:
		return scale{unit: time.Nanosecond, zoned: true, largest: math.MaxInt64, literal: nanos}, true
	default:
		return scale{}, false
	}
}

func (s scale) valueOf(n int64) dateTime {
	switch s.unit {
	case day:
		return dateOf(time.Unix(n*int64(day/time.Second), 0).UTC())
	case time.Microsecond:
		return dateTime{t: time.UnixMicro(n).UTC(), zoned: s.zoned}
	default:
		return dateTime{t: time.Unix(0, n).UTC(), zoned: s.zoned}
	}
}

// appliesFunctionToColumn reports whether a node is one of the functions, with a column somewhere in its arguments.
func appliesFunctionToColumn(node ast.ExprNode) bool {
	c, ok := callOf(node)
	if !ok {
		return false
	}
	for _, arg := range c.args {
		if isColumn(arg) || appliesFunctionToColumn(arg) {
			return true
		}
	}
	return false
}

// rising returns the term of a function of a column, or says why it selects no range.
func (tr translator) rising(node ast.ExprNode) (rising, error) {
	inner := node
	for !isColumn(inner) {
		c, ok := callOf(inner)
		if !ok || c.rising == 0 || c.rising > len(c.args) {
			return rising{}, fmt.Errorf("%s selects no single range of a column; compare the column itself, or "+
				"its date(), date_trunc() or year()", describe(node))
		}
		for i, arg := range c.args {
			if i+1 == c.rising {
				inner = arg
			} else if _, err := tr.constant(arg); err != nil {
				return rising{}, err
			}
		}
	}

	col, err := tr.column(inner)
	if err != nil {
		return rising{}, err
	}
	s, ok := scaleOf(col.typ)
	if !ok {
		return rising{}, fmt.Errorf("%s needs a date or a timestamp, and column %s is a %s; compare it with a %[3]s",
			describe(node), col.name, col.typ)
	}
	return rising{tr: tr, node: node, column: col, scale: s}, nil
}

// at evaluates the term for a stored value of its column.
func (r rising) at(n int64) (value, error) {
	m := r.scale.valueOf(n)
	if m.zoned && r.tr.dialect == sqltext.Trino {
		m.zone = time.UTC // Trino gives Iceberg's instants this zone, whatever the session's is.
	}
	tr := r.tr
	tr.columnValue = m
	return tr.constant(r.node)
}

// rows selects the rows where "term op v" is TRUE.
func (r rising) rows(op iceberg.Operation, v value) (expr, error) {
	below, notBelow, err := r.split(v, 0)
	if err != nil {
		return nil, err
	}
	notAbove, above, err := r.split(v, +1)
	if err != nil {
		return nil, err
	}
	return notNullAnd(r.column, map[iceberg.Operation]expr{
		iceberg.OpLT:   below,
		iceberg.OpLTEQ: notAbove,
		iceberg.OpEQ:   iceberg.NewAnd(notBelow, notAbove),
		iceberg.OpNEQ:  iceberg.NewOr(below, above),
		iceberg.OpGTEQ: notBelow,
		iceberg.OpGT:   above,
	}[op]), nil
}

// split cuts the column at its first value for which comparing the term with v gives at least sign.
func (r rising) split(v value, sign int) (before, from expr, err error) {
	reaches := func(n int64) bool {
		order, failure := r.compareAt(n, v)
		if failure != nil {
			err = failure
		}
		return order >= sign
	}
	low := -r.scale.largest - 1
	high := r.scale.largest
	switch {
	case reaches(low):
		return noRows, allRows, err
	case !reaches(high):
		return allRows, noRows, err
	}
	for low+1 < high {
		middle := low&high + (low^high)>>1 // This is their mean, without overflow.
		if reaches(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	first := r.scale.literal(high)
	return iceberg.LiteralPredicate(iceberg.OpLT, r.column.ref(), first),
		iceberg.LiteralPredicate(iceberg.OpGTEQ, r.column.ref(), first), err
}

// compareAt compares the term, for a stored value of its column, with a constant.
func (r rising) compareAt(n int64, v value) (int, error) {
	result, err := r.at(n)
	if err != nil {
		return 0, err
	}
	switch result := result.(type) {
	case *big.Rat:
		other, err := asNumber(v)
		if err != nil {
			return 0, err
		}
		return result.Cmp(other), nil
	case dateTime:
		other, err := r.tr.comparand(v, result.isDate)
		if !result.zoned && !other.zoned {
			return result.t.Compare(other.t), err
		}
		loc := r.tr.now.Location()
		return result.instant(loc).Compare(other.instant(loc)), err
	default:
		return 0, fmt.Errorf("%s is NULL for every row", describe(r.node))
	}
}

// comparand reads a constant that is compared with a date or a timestamp. Beside a date, Spark cuts a string to one.
func (tr translator) comparand(v value, besideDate bool) (dateTime, error) {
	if _, isText := v.(string); isText && besideDate && tr.dialect == sqltext.Spark {
		return tr.toDate(v)
	}
	return tr.read(v)
}
