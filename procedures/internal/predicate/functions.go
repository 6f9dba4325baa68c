package predicate

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// A function is one of the functions of dates and times in Spark, Trino, Dremio or MySQL.
// Where they share a name, the arguments or the dialect tell which is meant.
type function struct {
	least, most int // how many arguments it takes
	// rising is the position, from 1, of an argument whose order the result keeps, or 0 if it has none.
	// Only there may a column stand.
	rising int
	apply  evaluator
}

type evaluator func(tr translator, args []value) (value, error)

// functions is filled by init, because some of them lead back to it.
var functions map[string]function

func init() {
	functions = map[string]function{
		"now":               {0, 1, 0, translator.currentTimestamp},
		"current_timestamp": {0, 1, 0, translator.currentTimestamp},
		"localtimestamp":    {0, 1, 0, translator.localTimestamp},
		"current_date":      {0, 0, 0, translator.currentDate},
		"curdate":           {0, 0, 0, translator.currentDate},

		ast.DateLiteral:          {1, 1, 0, translator.date},
		ast.TimestampLiteral:     {1, 1, 0, translator.timestamp},
		ast.TimeLiteral:          {1, 1, 0, func(_ translator, args []value) (value, error) { return asTime(args[0]) }},
		"date":                   {1, 1, 1, translator.date},
		"to_date":                {1, 2, 1, translator.date},
		"from_iso8601_date":      {1, 1, 0, translator.date},
		"make_date":              {3, 3, 0, makeDate},
		"timestamp":              {1, 1, 1, translator.timestampFunction},
		"to_timestamp":           {1, 2, 1, translator.timestamp},
		"date_parse":             {2, 2, 0, translator.timestamp},
		"to_timestamp_ltz":       {1, 2, 1, translator.timestampWithZone},
		"from_iso8601_timestamp": {1, 1, 0, translator.timestampWithZone},
		"to_timestamp_ntz":       {1, 2, 0, translator.timestampWithoutZone},

		"timestamp_seconds": {1, 1, 0, sinceEpoch(time.Second)},
		"timestamp_millis":  {1, 1, 0, sinceEpoch(time.Millisecond)},
		"timestamp_micros":  {1, 1, 0, sinceEpoch(time.Microsecond)},
		"from_unixtime":     {1, 2, 0, translator.fromUnixTime},
		"unix_timestamp":    {0, 2, 1, translator.unixTimestamp},

		"at_timezone":        {2, 2, 1, translator.atTimeZone},
		"to_utc_timestamp":   {2, 2, 0, translator.toUTC},
		"from_utc_timestamp": {2, 2, 0, translator.fromUTC},

		"interval":         {1, math.MaxInt, 0, translator.interval},
		"make_interval":    {0, 7, 0, makeInterval("year", "month", "week", "day", "hour", "minute", "second")},
		"make_ym_interval": {0, 2, 0, makeInterval("year", "month")},
		"make_dt_interval": {0, 4, 0, makeInterval("day", "hour", "minute", "second")},
		"date_add":         {2, 2, 0, dateAdd(+1)},
		"dateadd":          {2, 2, 0, dateAdd(+1)},
		"date_sub":         {2, 2, 0, dateAdd(-1)},
		"add_months":       {2, 2, 1, translator.addMonths},
		"timestampadd":     {3, 3, 0, translator.timestampAdd},

		"date_trunc":        {2, 2, 2, translator.dateTrunc},
		"trunc":             {2, 2, 1, translator.trunc},
		"last_day":          {1, 1, 1, translator.lastDay},
		"last_day_of_month": {1, 1, 1, translator.lastDay},
		"year":              {1, 1, 1, field(time.Time.Year)},
		"month":             {1, 1, 0, field(func(t time.Time) int { return int(t.Month()) })},
		"day":               {1, 1, 0, field(time.Time.Day)},
		"hour":              {1, 1, 0, field(time.Time.Hour)},

		"system.years":  {1, 1, 1, transform(func(t time.Time) value { return number(t.Year() - 1970) })},
		"system.months": {1, 1, 1, transform(monthsSinceEpoch)},
		"system.days":   {1, 1, 1, transform(func(t time.Time) value { return dateOf(t) })},
		"system.hours":  {1, 1, 1, transform(hoursSinceEpoch)},

		"date_format":     {2, 2, 0, translator.dateFormat},
		"format_datetime": {2, 2, 0, translator.dateFormat},
		"concat":          {1, math.MaxInt, 0, translator.concat},
	}
}

func number(n int) *big.Rat { return big.NewRat(int64(n), 1) }

// currentTimestamp may take the number of fractional digits to keep.
func (tr translator) currentTimestamp(args []value) (value, error) {
	now := tr.present()
	if len(args) == 0 {
		return now, nil
	}
	digits, err := asNumber(args[0])
	if err != nil || !digits.IsInt() || digits.Sign() < 0 || digits.Cmp(number(9)) > 0 {
		return nil, fmt.Errorf("the precision %s is not from 0 to 9", show(args[0]))
	}
	now.t = now.t.Truncate(time.Duration(math.Pow10(9 - int(digits.Num().Int64()))))
	return now, nil
}

func (tr translator) localTimestamp(args []value) (value, error) {
	now, err := tr.currentTimestamp(args)
	if err != nil {
		return nil, err
	}
	return tr.timestampWithoutZone([]value{now})
}

func (tr translator) currentDate([]value) (value, error) { return tr.toDate(tr.present()) }

func (tr translator) date(args []value) (value, error) {
	v, err := tr.parsed(args)
	if err != nil {
		return nil, err
	}
	return tr.toDate(v)
}

func makeDate(_ translator, args []value) (value, error) {
	return asDateTime(fmt.Sprintf("%04s-%s-%s", show(args[0]), show(args[1]), show(args[2])))
}

// timestamp is CAST(x AS TIMESTAMP). Spark takes a number as seconds, and Trino drops a value's zone.
func (tr translator) timestamp(args []value) (value, error) {
	if _, isNumber := args[0].(*big.Rat); isNumber && len(args) == 1 && tr.dialect == sqltext.Spark {
		return sinceEpoch(time.Second)(tr, args)
	}
	if _, isTime := args[0].(dateTime); isTime && tr.dialect == sqltext.Trino {
		return tr.timestampWithoutZone(args)
	}
	v, err := tr.parsed(args)
	if err != nil {
		return nil, err
	}
	return tr.toTimestamp(v)
}

// timestampFunction is timestamp(x), which MySQL has too. It takes a number only if MySQL finds no date in its digits.
func (tr translator) timestampFunction(args []value) (value, error) {
	const firstWithoutMonth, lastWithoutMonth = 13_00_00_00_00, 99_99_99_99_99
	n, isNumber := args[0].(*big.Rat)
	if isNumber && (n.Cmp(big.NewRat(firstWithoutMonth, 1)) < 0 || n.Cmp(big.NewRat(lastWithoutMonth, 1)) > 0) {
		return nil, fault.Errorf(ErrAmbiguous, "timestamp(%s) is seconds since 1970 to Spark, but the digits "+
			"of a date to MySQL; write timestamp_seconds(...) or TIMESTAMP '2024-01-31 12:00:00'", show(n))
	}
	return tr.timestamp(args)
}

func (tr translator) timestampWithZone(args []value) (value, error) {
	v, err := tr.parsed(args)
	if err != nil {
		return nil, err
	}
	m, err := tr.read(v)
	return tr.zoned(m), err
}

func (tr translator) timestampWithoutZone(args []value) (value, error) {
	v, err := tr.parsed(args)
	if err != nil {
		return nil, err
	}
	m, err := tr.read(v)
	if _, isText := v.(string); isText && m.zoned {
		m.zone = m.t.Location() // Text keeps its clock, and loses its offset.
	}
	return dateTime{t: tr.clockOf(m)}, err
}

// sinceEpoch returns the function that makes an instant of so many units since 1970.
func sinceEpoch(unit time.Duration) evaluator {
	return func(tr translator, args []value) (value, error) {
		count, err := asNumber(args[0])
		if err != nil {
			return nil, err
		}
		elapsed, err := interval{micros: unit.Microseconds()}.times(count)
		if err != nil {
			return nil, err
		}
		return tr.shift(dateTime{t: time.Unix(0, 0), zoned: true}, elapsed)
	}
}

// fromUnixTime takes, after the seconds, a zone in Trino and a pattern elsewhere.
func (tr translator) fromUnixTime(args []value) (value, error) {
	m, err := sinceEpoch(time.Second)(tr, args)
	switch {
	case err != nil:
		return nil, err
	case len(args) == 2 && tr.dialect == sqltext.Trino:
		return tr.atTimeZone([]value{m, args[1]})
	case len(args) == 2:
		return tr.dateFormat([]value{m, args[1]})
	case tr.dialect == sqltext.Spark:
		return tr.dateFormat([]value{m, "yyyy-MM-dd HH:mm:ss"})
	default:
		return m, nil
	}
}

func (tr translator) unixTimestamp(args []value) (value, error) {
	if len(args) == 0 {
		args = []value{tr.present()}
	}
	m, err := tr.timestampWithZone(args)
	if err != nil {
		return nil, err
	}
	return big.NewRat(m.(dateTime).t.Unix(), 1), nil
}

func (tr translator) timeAndZone(args []value) (dateTime, *time.Location, error) {
	m, err := tr.read(args[0])
	if err != nil {
		return dateTime{}, nil, err
	}
	loc, err := asZone(args[1])
	return tr.zoned(m), loc, err
}

// atTimeZone is Trino's x AT TIME ZONE z: the same instant, on the calendar of another zone.
func (tr translator) atTimeZone(args []value) (value, error) {
	m, loc, err := tr.timeAndZone(args)
	m.zone = loc
	return m, err
}

// toUTC is Spark's to_utc_timestamp. It takes an instant's clock in UTC for a clock in a zone.
func (tr translator) toUTC(args []value) (value, error) {
	m, loc, err := tr.timeAndZone(args)
	if err != nil {
		return nil, err
	}
	return dateTime{t: whenClockShows(m.t.UTC(), loc), zoned: true}, nil
}

// fromUTC is the inverse of toUTC.
func (tr translator) fromUTC(args []value) (value, error) {
	m, loc, err := tr.timeAndZone(args)
	if err != nil {
		return nil, err
	}
	return dateTime{t: m.clock(loc), zoned: true}, nil
}

// makeInterval returns the function whose arguments are amounts of some units.
func makeInterval(units ...string) evaluator {
	return func(tr translator, args []value) (value, error) {
		var pairs []value
		for i, amount := range args {
			pairs = append(pairs, amount, units[i])
		}
		sum, err := sumOfIntervals(pairs)
		if units[0] == "day" { // Only make_dt_interval has the type of an INTERVAL in days and hours.
			sum = tr.inDialect(sum)
		}
		return sum, err
	}
}

// dateAdd returns date_add, or with a negative sign date_sub. With a number of days it is Spark's,
// and gives a date. With an INTERVAL it is MySQL's, and moves the hands of a clock.
func dateAdd(sign int) evaluator {
	return func(tr translator, args []value) (value, error) {
		by, isInterval := args[1].(interval)
		start, err := tr.read(args[0])
		if err != nil {
			return nil, err
		}
		if isInterval {
			start = dateTime{t: tr.clockOf(start), isDate: start.isDate && by.micros%microsPerDay == 0}
		} else {
			by, err = intervalOf(args[1], "day")
			if err != nil {
				return nil, err
			}
			start, _ = tr.toDate(args[0]) // It has been read above.
		}
		if sign < 0 {
			by = by.negated()
		}
		return tr.shift(start, by)
	}
}

func (tr translator) addMonths(args []value) (value, error) {
	start, err := tr.toDate(args[0])
	if err != nil {
		return nil, err
	}
	by, err := intervalOf(args[1], "month")
	if err != nil {
		return nil, err
	}
	return tr.shift(start, by)
}

// timestampAdd takes a unit, an amount and a time. Unlike with an INTERVAL, Spark and Trino
// agree here: days follow the calendar, and hours are time that passes.
func (tr translator) timestampAdd(args []value) (value, error) {
	by, err := intervalOf(args[1], args[0])
	if err != nil {
		return nil, err
	}
	start := args[2]
	if m, ok := start.(dateTime); ok && m.isDate && by.micros != 0 {
		start, _ = tr.toTimestamp(m) // A date always converts.
	}
	return tr.shift(start, by)
}

// unitAliases are Spark's other names for the units of a truncation.
var unitAliases = map[string]string{"yyyy": "year", "yy": "year", "mon": "month", "mm": "month", "dd": "day"}

// dateTrunc takes a unit and a time. Weeks begin on Monday.
func (tr translator) dateTrunc(args []value) (value, error) {
	word, _ := args[0].(string)
	name := strings.ToLower(word)
	if alias, ok := unitAliases[name]; ok {
		name = alias
	}
	unit, ok := units[name]
	if !ok || name == "dayofyear" {
		return nil, fmt.Errorf("%s is not a unit to truncate to; use 'year', 'quarter', 'month', 'week', 'day', "+
			"'hour', 'minute' or 'second'", show(args[0]))
	}
	m, err := tr.read(args[1])
	if err != nil {
		return nil, err
	}
	if tr.dialect == sqltext.Spark {
		m = tr.zoned(m)
	}

	clock := tr.clockOf(m)
	if unit.months > 0 {
		month := clock.Month() - (clock.Month()-1)%time.Month(unit.months)
		clock = time.Date(clock.Year(), month, 1, 0, 0, 0, 0, time.UTC)
	} else {
		// Truncate counts from the first day of the year 1, which was a Monday.
		clock = clock.Truncate(time.Duration(unit.elapsed().micros) * time.Microsecond)
	}
	return tr.withClock(m, clock), nil
}

// trunc takes a date and a unit. Spark makes NULL of a unit below a week, which would pass for no argument at all.
func (tr translator) trunc(args []value) (value, error) {
	word, _ := args[1].(string)
	if name := strings.ToLower(word); name == "day" || name == "dd" || units[name].micros > 0 {
		return nil, fmt.Errorf("trunc has no unit %s; use date_trunc", show(word))
	}
	date, err := tr.toDate(args[0])
	if err != nil {
		return nil, err
	}
	start, err := tr.dateTrunc([]value{args[1], date})
	if err != nil {
		return nil, err
	}
	return tr.toDate(start)
}

func (tr translator) lastDay(args []value) (value, error) {
	date, err := tr.toDate(args[0])
	return dateOf(time.Date(date.t.Year(), date.t.Month()+1, 0, 0, 0, 0, 0, time.UTC)), err
}

// field returns the function that gives one part of a date or a time.
func field(part func(time.Time) int) evaluator {
	return func(tr translator, args []value) (value, error) {
		m, err := tr.read(args[0])
		return number(part(tr.clockOf(m))), err
	}
}

// transform returns one of Iceberg's partition transforms as Spark offers it. They all work in UTC.
func transform(of func(time.Time) value) evaluator {
	return func(tr translator, args []value) (value, error) {
		m, err := tr.read(args[0])
		return of(m.clock(time.UTC)), err
	}
}

func hoursSinceEpoch(t time.Time) value { return ticks(t.Truncate(time.Hour), time.Hour) }

func monthsSinceEpoch(t time.Time) value { return number((t.Year()-1970)*12 + int(t.Month()) - 1) }
