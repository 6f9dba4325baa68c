package predicate

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// An interval is a length of time. Its months and days follow the calendar, so a day
// ago is at the same time of day, while its microseconds are time that passes.
type interval struct {
	months int64
	days   int64
	micros int64
}

const (
	microsPerDay = 86400e6
	// maxIntervalMicros, about 10,000 years, keeps the arithmetic on intervals within 64 bits.
	maxIntervalMicros = 10_000 * 366 * microsPerDay
)

var units = map[string]interval{
	"year":        {months: 12},
	"quarter":     {months: 3},
	"month":       {months: 1},
	"week":        {days: 7},
	"day":         {days: 1},
	"dayofyear":   {days: 1},
	"hour":        {micros: 3600e6},
	"minute":      {micros: 60e6},
	"second":      {micros: 1e6},
	"millisecond": {micros: 1e3},
	"microsecond": {micros: 1},
}

// unitName returns the key in units for a word such as DAYS, and reports whether there is one.
func unitName(word string) (string, bool) {
	name := strings.TrimSuffix(strings.ToLower(word), "s")
	_, ok := units[name]
	return name, ok
}

// intervalOf returns so many of a unit. As in Spark, only seconds may have a fraction.
func intervalOf(amount, unit value) (interval, error) {
	word, _ := unit.(string)
	name, ok := unitName(word)
	if !ok {
		return interval{}, fmt.Errorf("%s is not a unit; use YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, "+
			"SECOND, MILLISECOND or MICROSECOND", show(unit))
	}
	count, err := asNumber(amount)
	if err != nil {
		return interval{}, err
	}
	if name != "second" && !count.IsInt() { // MySQL would round it, perhaps to nothing.
		return interval{}, fault.Errorf(ErrAmbiguous,
			"the interval %s is not a whole number; use a smaller unit", show(count))
	}
	return units[name].times(count)
}

// times multiplies an interval. A part of a day becomes microseconds.
func (iv interval) times(factor *big.Rat) (interval, error) {
	scale := func(n int64) *big.Rat { return new(big.Rat).Mul(big.NewRat(n, 1), factor) }
	if !scale(iv.days).IsInt() {
		iv = iv.elapsed()
	}
	var parts [3]int64
	limits := [3]int64{maxIntervalMicros / (30 * microsPerDay), maxIntervalMicros / microsPerDay, maxIntervalMicros}
	for i, n := range [3]int64{iv.months, iv.days, iv.micros} {
		scaled := scale(n)
		if new(big.Rat).Abs(scaled).Cmp(big.NewRat(limits[i], 1)) > 0 {
			return interval{}, errors.New("the interval is too long")
		}
		if !scaled.IsInt() {
			return interval{}, errors.New("the interval is not a whole number of months or microseconds")
		}
		parts[i] = scaled.Num().Int64()
	}
	return interval{months: parts[0], days: parts[1], micros: parts[2]}, nil
}

func (iv interval) negated() interval {
	return interval{months: -iv.months, days: -iv.days, micros: -iv.micros}
}

func (iv interval) plus(other interval) (interval, error) {
	sum := interval{months: iv.months + other.months, days: iv.days + other.days, micros: iv.micros + other.micros}
	return sum.times(big.NewRat(1, 1)) // That checks its length.
}

// elapsed counts each day as 24 hours.
func (iv interval) elapsed() interval {
	return interval{months: iv.months, micros: iv.days*microsPerDay + iv.micros}
}

// inDialect says what an INTERVAL means on a day that clocks change. To Spark, each whole 24 hours
// of it are a day of the calendar. To Trino, each day is 24 hours.
func (tr translator) inDialect(iv interval) interval {
	total := iv.elapsed()
	switch tr.dialect {
	case sqltext.Spark:
		return interval{months: iv.months, days: total.micros / microsPerDay, micros: total.micros % microsPerDay}
	case sqltext.Trino:
		return total
	default:
		return iv
	}
}

// interval evaluates an INTERVAL, which normalize has turned into a call. The arguments
// are pairs of an amount and a unit, or else one string such as '1 day 2 hours'.
func (tr translator) interval(args []value) (value, error) {
	text, _ := args[0].(string)
	var err error
	if len(args) == 1 {
		args, err = wordsOfInterval(text)
	} else if unit, ok := args[1].(string); ok && strings.Contains(unit, " to ") {
		args, err = fieldsOfInterval(text, unit)
	}
	if err != nil {
		return nil, err
	}
	sum, err := sumOfIntervals(args)
	return tr.inDialect(sum), err
}

// sumOfIntervals adds up pairs of an amount and a unit.
func sumOfIntervals(pairs []value) (interval, error) {
	var sum interval
	for i := 0; i+1 < len(pairs); i += 2 {
		term, err := intervalOf(pairs[i], pairs[i+1])
		if err != nil {
			return interval{}, err
		}
		sum, err = sum.plus(term)
		if err != nil {
			return interval{}, err
		}
	}
	return sum, nil
}

// wordsOfInterval splits '1 day 2 hours' into amounts and units.
func wordsOfInterval(text string) ([]value, error) {
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	if len(words) == 0 || len(words)%2 != 0 {
		return nil, fmt.Errorf("%s is not an interval; write INTERVAL 7 DAYS or INTERVAL '1 day 2 hours'", show(text))
	}
	pairs := make([]value, len(words))
	for i, word := range words {
		pairs[i] = word
	}
	return pairs, nil
}

// intervalFields are the units that an interval such as '1 02:03:04' DAY TO SECOND can span, in order.
var intervalFields = []string{"year", "month", "day", "hour", "minute", "second"}

var (
	fieldsPattern  = regexp.MustCompile(`^([+-]?)(\d+-\d+|\d+([ :]\d+)+(\.\d+)?)$`)
	fieldSeparator = regexp.MustCompile(`[- :]`)
)

// fieldsOfInterval splits the text of an interval with a range such as "day to second" into amounts and units.
func fieldsOfInterval(text, span string) ([]value, error) {
	from, to, _ := strings.Cut(span, " to ")
	first := slices.Index(intervalFields, from)
	last := slices.Index(intervalFields, to)
	match := fieldsPattern.FindStringSubmatch(strings.TrimSpace(text))
	var amounts []string
	if match != nil {
		amounts = fieldSeparator.Split(match[2], -1)
	}
	if first < 0 || match == nil || len(amounts) != last-first+1 {
		return nil, fmt.Errorf("%s is not an interval of the form %s", show(text), strings.ToUpper(span))
	}

	var pairs []value
	for i, amount := range amounts {
		pairs = append(pairs, match[1]+amount, intervalFields[first+i])
	}
	return pairs, nil
}

// shift returns a date or a timestamp plus an interval. A date stays one if it moves by whole days.
func (tr translator) shift(v value, by interval) (dateTime, error) {
	m, err := tr.read(v)
	if err != nil {
		return dateTime{}, err
	}
	_, isText := v.(string)
	if m.isDate && by.micros%microsPerDay != 0 || isText && !m.isDate {
		m, err = tr.toTimestamp(v)
	}

	if by.months != 0 || by.days != 0 {
		m = tr.withClock(m, addMonths(tr.clockOf(m), by.months).AddDate(0, 0, int(by.days)))
	}
	// A time.Duration would hold only 292 years.
	seconds := m.t.Unix() + by.micros/1e6
	nanos := int64(m.t.Nanosecond()) + by.micros%1e6*1e3
	m.t = time.Unix(seconds, nanos).UTC()
	return m, err
}

func addMonths(from time.Time, months int64) time.Time {
	to := from.AddDate(0, int(months), 0)
	if to.Day() != from.Day() { // A month after 31 January is the end of February.
		return to.AddDate(0, 0, -to.Day())
	}
	return to
}
