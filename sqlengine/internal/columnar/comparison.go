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

// mirrored returns the outcome of the same comparison with its sides swapped.
func (o outcome) mirrored() outcome {
	return (o & equal) | (o&less)<<2 | (o&greater)>>2
}

// when returns the cases in which the comparison has the value want.
func (o outcome) when(want bool) outcome {
	if want {
		return o
	}
	return ^o
}

// comparison returns nil unless a loop over integers can decide e.
func (w *worker) comparison(e expression.Comparer) predicate {
	if outcomeOf(e) == 0 {
		return nil
	}

	left, leftIsColumn := e.Left().(*expression.GetField)
	right, rightIsColumn := e.Right().(*expression.GetField)
	switch {
	case leftIsColumn && len(columnsOf(w.ctx, e.Right())) == 0:
		return w.againstConstant(e, left.Index(), 1)
	case rightIsColumn && len(columnsOf(w.ctx, e.Left())) == 0:
		return w.againstConstant(e, right.Index(), -1)
	case leftIsColumn && rightIsColumn && w.compareAsStored(left.Index(), right.Index()):
		return w.compareNumbers(e, intColumn(left.Index()), intColumn(right.Index()))
	}

	a := w.exact(e.Left())
	b := w.exact(e.Right())
	if a.eval == nil || b.eval == nil {
		return nil
	}
	if !isExact(e.Left().Type(w.ctx)) || !isExact(e.Right().Type(w.ctx)) {
		return nil
	}
	scale := max(a.scale, b.scale)
	return w.compareNumbers(e, a.at(scale), b.at(scale))
}

// compareAsStored reports whether SQL compares two columns as the integers that store them compare.
func (w *worker) compareAsStored(left, right int) bool {
	t := w.Fields[left].Type
	if !t.Equals(w.Fields[right].Type) {
		return false
	}
	d, ok := domainOf(t)
	return ok && !d.float && !d.rounded && w.hasFixedOffset(t)
}

// compareNumbers decides the comparison e from its two sides as integers.
func (w *worker) compareNumbers(e sql.Expression, left, right batchFunc[int64]) predicate {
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
			// The order is 0, 1 or 2, for less, equal or greater. That is the place of its bit in an outcome.
			order := bit(a.values[i] >= b.values[i]) + bit(a.values[i] > b.values[i])
			kept[n] = row
			n += int(wanted>>order&1) & bit(!a.null(i) && !b.null(i))
		}
		return kept[:n], nil
	}
}

// These bound the years that SQL knows, less a margin for time zones.
var (
	firstMicro = time.Date(1, 1, 5, 0, 0, 0, 0, time.UTC).UnixMicro()
	lastMicro  = time.Date(9999, 12, 25, 0, 0, 0, 0, time.UTC).UnixMicro()
)

// A domain numbers the ordinary values of a type, in order. The row engine must judge the
// values beyond it, such as NaN or the year 10000.
type domain struct {
	first, last int64
	value       func(int64) any // returns the stored value that has a number
	float       bool            // the numbers are the ordinals of floats, rather than the stored integers
	rounded     bool            // SQL sees fewer digits than are stored
	day         int64           // the length of a day, for timestamps
}

// domainOf returns a type's domain, if it has one.
func domainOf(t iceberg.Type) (domain, bool) {
	var d domain
	switch t := t.(type) {
	case iceberg.Int32Type:
		d = domain{first: math.MinInt32, last: math.MaxInt32}
		d.value = func(n int64) any { return int32(n) }
	case iceberg.Int64Type:
		d = domain{first: math.MinInt64, last: math.MaxInt64}
		d.value = func(n int64) any { return n }
	case iceberg.DecimalType:
		if t.Precision() > maxDigits {
			return domain{}, false
		}
		last := powersOfTen[t.Precision()] - 1
		d = domain{first: -last, last: last}
		d.value = func(n int64) any { return iceberg.Decimal{Val: decimal128.FromI64(n), Scale: t.Scale()} }
	case iceberg.DateType:
		d = domain{first: firstMicro / microsPerDay, last: lastMicro / microsPerDay}
		d.value = func(n int64) any { return iceberg.Date(n) }
	case iceberg.TimestampType, iceberg.TimestampTzType:
		d = domain{first: firstMicro, last: lastMicro, day: microsPerDay}
		d.value = func(n int64) any { return iceberg.Timestamp(n) }
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		const day = int64(24 * time.Hour)
		const last = math.MaxInt64 - 4*day
		d = domain{first: -last, last: last, day: day, rounded: true}
		d.value = func(n int64) any { return iceberg.TimestampNano(n) }
	case iceberg.Float32Type:
		last := ordinal(math.MaxFloat32)
		d = domain{first: -last, last: last, float: true}
		d.value = func(n int64) any { return float32(fromOrdinal(n)) }
	case iceberg.Float64Type:
		last := ordinal(math.MaxFloat64)
		d = domain{first: -last, last: last, float: true}
		d.value = func(n int64) any { return fromOrdinal(n) }
	default:
		return domain{}, false
	}
	return d, true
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
	magnitude := math.Float64frombits(uint64(max(n, -n)))
	return math.Copysign(magnitude, float64(n))
}

// A cut divides a domain into the values below, equal to and above a constant.
type cut struct {
	domain
	equalFrom int64 // the first value that is not below the constant
	aboveFrom int64 // the first value that is above it

	// Near a change of the clocks, instants may show in another order than they have.
	// So the row engine must judge those in [doubtFrom, doubtTo).
	doubtFrom, doubtTo int64
}

// findCut asks the row engine where the constant lies, by bisection. So the engine's rules for
// mixed types, rounding and parsing hold without being repeated here. It gives up if a
// comparison fails or warns.
func (w *worker) findCut(e expression.Comparer, column, sign int, d domain) (cut, bool) {
	t := w.Fields[column].Type
	row := make(sql.Row, len(w.Fields))

	// The user must not see warnings about values that are not in the table.
	warnings := w.session.warnings
	w.session.warnings = nil
	defer func() { w.session.warnings = warnings }()

	// order compares the value that has a number with the constant.
	ok := true
	order := func(n int64) int {
		row[column] = value.ToSQL(t, d.value(n), w.Zone)
		got, err := e.Compare(w.ctx, row)
		if err != nil || w.session.warnings != nil {
			ok = false
		}
		return sign * got
	}
	// search returns the first number whose order is at least the given one.
	search := func(least int) int64 {
		low, high := d.first, d.last
		for low < high && ok {
			middle := low + int64(uint64(high-low)/2)
			if order(middle) >= least {
				high = middle
			} else {
				low = middle + 1
			}
		}
		return low
	}

	// A conversion that cannot hold the domain's ends does not keep its order.
	if order(d.first) >= 0 || order(d.last) <= 0 {
		return cut{}, false
	}
	c := cut{domain: d, equalFrom: search(0), aboveFrom: search(1)}
	if !w.hasFixedOffset(t) {
		c.doubtFrom, c.doubtTo = w.nearChange(c)
	}
	return c, ok
}

// nearChange returns the range from two days before a cut to two days after it, if the zone's
// offset changes within that. Otherwise it returns an empty range.
func (w *worker) nearChange(c cut) (from, to int64) {
	from = min(c.equalFrom, c.aboveFrom) - 2*c.day
	to = max(c.equalFrom, c.aboveFrom) + 2*c.day
	perSecond := c.day / (24 * 60 * 60)

	_, nextChange := time.Unix(from/perSecond, 0).In(w.Zone).ZoneBounds()
	if nextChange.IsZero() || nextChange.Unix() > to/perSecond {
		return 0, 0
	}
	return from, to
}

// againstConstant compares a column with a constant, which is on the right if sign is 1 and on the left if it is -1.
// It returns nil if the column's type has no domain.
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
		kept = resize(kept, len(rows))
		kept, unsure = at.apply(v, rows, holds.when(want), kept, unsure[:0])
		if len(unsure) == 0 {
			return kept, nil
		}

		decided, err := slow(c, unsure, want)
		merged = union(merged[:0], kept, decided)
		return merged, err
	}
}

// apply fills kept with the rows that have a wanted outcome, and appends to unsure those that the cut cannot judge.
func (c *cut) apply(v batchValues[int64], rows []int32, wanted outcome, kept, unsure []int32) ([]int32, []int32) {
	n := 0
	size := uint64(c.last - c.first)
	doubts := uint64(c.doubtTo - c.doubtFrom)
	for i, x := range v.values {
		if v.null(i) {
			continue
		}
		// As unsigned numbers, one comparison tests both ends of a range.
		if uint64(x-c.first) > size || uint64(x-c.doubtFrom) < doubts {
			unsure = append(unsure, rows[i])
			continue
		}
		// The order is as in compareNumbers. Masking it lets the compiler drop its check of the shift.
		order := bit(x >= c.equalFrom) + bit(x >= c.aboveFrom)
		kept[n] = rows[i]
		n += int(wanted >> (order & 3) & 1)
	}
	return kept[:n], unsure
}

// ordinals reads a column as the numbers of its domain.
func ordinals(column int, float bool) batchFunc[int64] {
	if !float {
		return intColumn(column)
	}
	return mapValues(floatColumn(column), ordinal)
}
