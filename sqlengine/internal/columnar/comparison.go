package columnar

import (
	"math"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"

	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// An outcome says, with a bit each, whether a comparison holds if its left side is less, equal or greater.
type outcome uint8

const (
	less outcome = 1 << iota
	equal
	greater
)

func outcomeOf(e sql.Expression) outcome {
	switch e.(type) {
	case *expression.LessThan:
		return less
	case *expression.LessThanOrEqual:
		return less | equal
	case *expression.Equals:
		return equal
	case *expression.GreaterThanOrEqual:
		return greater | equal
	case *expression.GreaterThan:
		return greater
	default:
		return 0
	}
}

func (o outcome) mirrored() outcome { return o&equal | o&less<<2 | o&greater>>2 }

func (o outcome) when(want bool) outcome {
	if want {
		return o
	}
	return ^o
}

// comparison returns nil unless a loop over integers can decide e.
func (w *worker) comparison(e expression.Comparer) predicate {
	holds := outcomeOf(e)
	if holds == 0 {
		return nil
	}
	left, leftIsColumn := e.Left().(*expression.GetField)
	right, rightIsColumn := e.Right().(*expression.GetField)
	switch {
	case leftIsColumn && len(columnsOf(w.ctx, e.Right())) == 0:
		return w.againstConstant(e, left.Index(), 1)
	case rightIsColumn && len(columnsOf(w.ctx, e.Left())) == 0:
		return w.againstConstant(e, right.Index(), -1)
	case leftIsColumn && rightIsColumn && w.Fields[left.Index()].Type.Equals(w.Fields[right.Index()].Type):
		if d, ok := domainOf(w.Fields[left.Index()].Type); ok && !d.float && !d.rounded && w.hasFixedOffset(w.Fields[left.Index()].Type) {
			return w.compareNumbers(e, columnNumber(left.Index()), columnNumber(right.Index()))
		}
	}
	a, b := w.exact(e.Left()), w.exact(e.Right())
	if a.eval == nil || b.eval == nil || !isExact(e.Left().Type(w.ctx)) || !isExact(e.Right().Type(w.ctx)) {
		return nil
	}
	scale := max(a.scale, b.scale)
	return w.compareNumbers(e, a.at(scale), b.at(scale))
}

func (w *worker) compareNumbers(e sql.Expression, left, right number[int64]) predicate {
	holds := outcomeOf(e)
	slow := w.rowPredicate(e)
	var kept []int32
	return func(c *storage.Columns, rows []int32, want bool) ([]int32, error) {
		a, aOK := left(c, rows)
		b, bOK := right(c, rows)
		if !aOK || !bOK {
			return slow(c, rows, want)
		}
		kept = resize(kept, len(rows))
		n := 0
		wanted := holds.when(want)
		for i, row := range rows {
			kept[n] = row
			n += int(wanted>>(bit(a.values[i] >= b.values[i])+bit(a.values[i] > b.values[i]))&1) & bit(!a.null(i) && !b.null(i))
		}
		return kept[:n], nil
	}
}

// The years that SQL knows, less a margin for time zones.
var firstMicro, lastMicro = time.Date(1, 1, 5, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Date(9999, 12, 25, 0, 0, 0, 0, time.UTC).UnixMicro()

// A domain numbers the ordinary values of a type, in order.
type domain struct {
	first, last    int64
	value          func(int64) any
	float, rounded bool // rounded if SQL sees fewer digits
	day            int64
}

func domainOf(t iceberg.Type) (domain, bool) {
	switch t := t.(type) {
	case iceberg.Int32Type:
		return domain{first: math.MinInt32, last: math.MaxInt32, value: func(n int64) any { return int32(n) }}, true
	case iceberg.Int64Type:
		return domain{first: math.MinInt64, last: math.MaxInt64, value: func(n int64) any { return n }}, true
	case iceberg.DecimalType:
		last := powersOfTen[min(t.Precision(), maxDigits)] - 1
		stored := func(n int64) any { return iceberg.Decimal{Val: decimal128.FromI64(n), Scale: t.Scale()} }
		return domain{first: -last, last: last, value: stored}, t.Precision() <= maxDigits
	case iceberg.DateType:
		return domain{first: firstMicro / microsPerDay, last: lastMicro / microsPerDay, value: func(n int64) any { return iceberg.Date(n) }}, true
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return domain{first: firstMicro, last: lastMicro, day: microsPerDay, value: func(n int64) any { return iceberg.Timestamp(n) }}, true
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		const day, last = int64(24 * time.Hour), math.MaxInt64 - int64(96*time.Hour)
		return domain{first: -last, last: last, day: day, rounded: true, value: func(n int64) any { return iceberg.TimestampNano(n) }}, true
	case iceberg.Float32Type:
		last := ordinal(math.MaxFloat32)
		return domain{first: -last, last: last, float: true, value: func(n int64) any { return float32(fromOrdinal(n)) }}, true
	case iceberg.Float64Type:
		last := ordinal(math.MaxFloat64)
		return domain{first: -last, last: last, float: true, value: func(n int64) any { return fromOrdinal(n) }}, true
	default:
		return domain{}, false
	}
}

// ordinal numbers floats in order. Both zeros are 0, and a NaN lies beyond an infinity.
func ordinal(f float64) int64 {
	n := int64(math.Float64bits(f))
	if n < 0 {
		return math.MinInt64 - n
	}
	return n
}

func fromOrdinal(n int64) float64 {
	return math.Copysign(math.Float64frombits(uint64(max(n, -n))), float64(n))
}

// A cut divides a domain into the values below, equal to and above a constant.
type cut struct {
	domain
	equalFrom, aboveFrom int64
	// Near a change of the clocks, instants do not keep their order: those in [doubtFrom, doubtTo) may not.
	doubtFrom, doubtTo int64
}

// findCut asks the row engine where the constant lies, by bisection. So its
// rules for mixed types, rounding and parsing hold without being repeated here.
func (w *worker) findCut(e expression.Comparer, column, sign int, d domain) (c cut, ok bool) {
	t := w.Fields[column].Type
	row := make(sql.Row, len(w.Fields))
	warnings := w.session.warnings
	w.session.warnings = nil
	ok = true
	order := func(n int64) int {
		row[column] = value.ToSQL(t, d.value(n), w.Zone)
		got, err := e.Compare(w.ctx, row)
		ok = ok && err == nil && w.session.warnings == nil
		return sign * got
	}
	first := func(least int) int64 {
		low, high := d.first, d.last
		for low < high && ok {
			if middle := low + int64(uint64(high-low)/2); order(middle) >= least {
				high = middle
			} else {
				low = middle + 1
			}
		}
		return low
	}
	// A conversion that cannot hold the domain's ends does not keep its order.
	if order(d.first) >= 0 || order(d.last) <= 0 {
		ok = false
	}
	c = cut{domain: d, equalFrom: first(0), aboveFrom: first(1)}
	w.session.warnings = warnings
	if !w.hasFixedOffset(t) {
		c.doubtFrom, c.doubtTo = w.nearChange(c)
	}
	return c, ok
}

// nearChange returns the two days around a cut if the zone's offset changes in them.
func (w *worker) nearChange(c cut) (from, to int64) {
	from, to = min(c.equalFrom, c.aboveFrom)-2*c.day, max(c.equalFrom, c.aboveFrom)+2*c.day
	perSecond := c.day / (24 * 60 * 60)
	if _, end := time.Unix(from/perSecond, 0).In(w.Zone).ZoneBounds(); end.IsZero() || end.Unix() > to/perSecond {
		return 0, 0
	}
	return from, to
}

// againstConstant compares a column with a constant, which is on the right if sign is 1.
func (w *worker) againstConstant(e expression.Comparer, column, sign int) predicate {
	d, ok := domainOf(w.Fields[column].Type)
	if !ok {
		return nil
	}
	holds := outcomeOf(e)
	slow := w.rowPredicate(e)
	values := ordinals(column, d.float)
	if sign < 0 {
		holds = holds.mirrored()
	}
	find := sync.OnceValues(func() (cut, bool) { return w.findCut(e, column, sign, d) })
	var kept, unsure, merged []int32
	return func(c *storage.Columns, rows []int32, want bool) ([]int32, error) {
		at, ok := find()
		if !ok {
			return slow(c, rows, want)
		}
		v, _ := values(c, rows)
		kept, unsure = at.apply(v, rows, holds.when(want), resize(kept, len(rows)), unsure[:0])
		if len(unsure) == 0 {
			return kept, nil
		}
		decided, err := slow(c, unsure, want)
		merged = union(merged[:0], kept, decided)
		return merged, err
	}
}

// apply selects the rows with a wanted outcome, and those that the cut cannot judge.
func (c *cut) apply(v numbers[int64], rows []int32, wanted outcome, kept, unsure []int32) (_, _ []int32) {
	n := 0
	size := uint64(c.last - c.first)
	doubts := uint64(c.doubtTo - c.doubtFrom)
	for i, x := range v.values {
		if v.null(i) {
			continue
		}
		if uint64(x-c.first) > size || uint64(x-c.doubtFrom) < doubts {
			unsure = append(unsure, rows[i])
			continue
		}
		kept[n] = rows[i]
		n += int(wanted >> ((bit(x >= c.equalFrom) + bit(x >= c.aboveFrom)) & 3) & 1)
	}
	return kept[:n], unsure
}

// ordinals reads a column as the numbers of its domain.
func ordinals(column int, float bool) number[int64] {
	if !float {
		return columnNumber(column)
	}
	return mapNumber(gathered(column, func(v *storage.Vector) []float64 { return v.Floats }), ordinal)
}
