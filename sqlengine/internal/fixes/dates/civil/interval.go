package civil

import (
	"strings"
	"unicode"
)

// An Interval is a number of months, or of microseconds.
type Interval struct{ Months, Micros int64 }

// Times returns a multiple of i. One that spans more than the calendar is cut, but still does.
func (i Interval) Times(n int64) Interval {
	limit := huge / max(i.Months, -i.Months, i.Micros, -i.Micros, 1)
	n = min(max(n, -limit), limit)
	return Interval{Months: i.Months * n, Micros: i.Micros * n}
}

// A Unit is what an INTERVAL counts. It has the size of each field, so DAY_MINUTE has three.
type Unit []Interval

var (
	year        = Interval{Months: 12}
	quarter     = Interval{Months: 3}
	month       = Interval{Months: 1}
	week        = Interval{Micros: 7 * Day}
	day         = Interval{Micros: Day}
	hour        = Interval{Micros: Hour}
	minute      = Interval{Micros: Minute}
	second      = Interval{Micros: Second}
	microsecond = Interval{Micros: 1}
)

var units = map[string]Unit{
	"YEAR":               {year},
	"YEAR_MONTH":         {year, month},
	"QUARTER":            {quarter},
	"MONTH":              {month},
	"WEEK":               {week},
	"DAY":                {day},
	"DAY_HOUR":           {day, hour},
	"DAY_MINUTE":         {day, hour, minute},
	"DAY_SECOND":         {day, hour, minute, second},
	"DAY_MICROSECOND":    {day, hour, minute, second, microsecond},
	"HOUR":               {hour},
	"HOUR_MINUTE":        {hour, minute},
	"HOUR_SECOND":        {hour, minute, second},
	"HOUR_MICROSECOND":   {hour, minute, second, microsecond},
	"MINUTE":             {minute},
	"MINUTE_SECOND":      {minute, second},
	"MINUTE_MICROSECOND": {minute, second, microsecond},
	"SECOND":             {second},
	"SECOND_MICROSECOND": {second, microsecond},
	"MICROSECOND":        {microsecond},
}

// UnitNamed returns a unit, or nil if there is none of that name.
func UnitNamed(name string) Unit { return units[strings.ToUpper(name)] }

func (i Interval) belowDay() bool { return i.Months == 0 && i.Micros < Day }

// HasDate reports whether a field of u is a day or longer.
func (u Unit) HasDate() bool { return !u[0].belowDay() }

// HasClock reports whether a field of u is shorter than a day.
func (u Unit) HasClock() bool { return u[len(u)-1].belowDay() }

// HasMicros reports whether u ends in microseconds.
func (u Unit) HasMicros() bool { return u[len(u)-1] == microsecond }

// IsSecond reports whether u is SECOND, the one unit whose amount may have a fraction.
func (u Unit) IsSecond() bool { return len(u) == 1 && u[0] == second }

// Read reads an amount such as '1 12:30'. With too few numbers, it is the first fields that are missing.
func (u Unit) Read(text string) (Interval, bool) {
	numbers := strings.FieldsFunc(text, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsDigit(r) })
	if len(numbers) > len(u) {
		return Interval{}, false
	}

	var sum Interval
	for i, size := range u[len(u)-len(numbers):] {
		c := cursor(numbers[i])
		var n int64
		if size == microsecond && len(c) < MaxDigits {
			n, _ = c.micros()
		} else {
			n, _ = c.number(anyWidth)
		}
		part := size.Times(n)
		sum.Months += part.Months
		sum.Micros += part.Micros
	}
	if strings.HasPrefix(strings.TrimLeft(text, spaces), "-") {
		return sum.Times(-1), true
	}
	return sum, true
}

// Add returns v plus an interval, on the month's last day if that has no day of v's number.
// It reports false if the sum is outside the calendar, or the range of a TIME.
func (v Value) Add(i Interval) (Value, bool) {
	if i.Months == 0 {
		sum, ok := v.Plus(i.Micros)
		return sum, ok && max(sum.Clock, -sum.Clock) <= MaxTime
	}
	months := v.months() + i.Months
	if months < 0 || months/12 > maxYear {
		return v, false
	}
	v.Year = int(months / 12)
	v.Month = int(months%12) + 1
	v.Day = min(v.Day, v.LastDay())
	return v, true
}

// months counts the months before v's.
func (v Value) months() int64 { return int64(v.Year*12 + v.Month - 1) }

// Between counts the whole units, of one field, from one date to another.
func (u Unit) Between(from, to Value) int64 {
	if u[0].Months == 0 {
		return (to.Micros() - from.Micros()) / u[0].Micros
	}
	if to.Micros() < from.Micros() {
		return -u.Between(to, from)
	}
	months := to.months() - from.months()
	if to.Day < from.Day || to.Day == from.Day && to.Clock < from.Clock {
		months--
	}
	return months / u[0].Months
}

// Extract joins the digits of u's fields in v, so that the YEAR_MONTH of 2024-01-31 is 202401.
// It does not know WEEK, which needs a mode.
func (u Unit) Extract(v Value) int64 {
	hours, minutes, seconds, micros := v.Parts()
	var n int64
	for _, field := range u {
		switch field {
		case year:
			n = int64(v.Year)
		case quarter:
			n = int64(v.Month+2) / 3
		case month:
			n = n*100 + int64(v.Month)
		case day:
			n = int64(v.Day)
		case hour:
			n = n*100 + hours
		case minute:
			n = n*100 + minutes
		case second:
			n = n*100 + seconds
		case microsecond:
			n = n*Second + micros
		}
	}
	if v.Clock < 0 {
		return -n
	}
	return n
}
