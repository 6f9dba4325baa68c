// Package civil has MySQL's calendar and clock: how it reads, writes, rounds and adds dates and times.
// It knows nothing of zones or of the query engine.
package civil

import (
	"fmt"
	"math"
	"time"
)

// A Kind is one of SQL's types for dates and times.
type Kind int

// The kinds.
const (
	Date Kind = iota
	Datetime
	Time
)

// Lengths of time, in microseconds. A time.Duration could not span the calendar.
const (
	Second int64 = 1e6
	Minute       = 60 * Second
	Hour         = 60 * Minute
	Day          = 24 * Hour

	// MaxTime is the largest TIME, and its negative the smallest.
	MaxTime = 838*Hour + 59*Minute + 59*Second
)

const (
	// MaxDigits is the most digits that a fraction of a second has.
	MaxDigits = 6

	maxYear = 9999

	// These are day numbers, as TO_DAYS gives them.
	firstDay = 366     // 0001-01-01
	epochDay = 719528  // 1970-01-01
	lastDay  = 3652424 // 9999-12-31
)

// A Value is a DATE, a DATETIME or a TIME. As in MySQL, a date's month or day may be 0.
type Value struct {
	Kind             Kind
	Year, Month, Day int   // all 0 in a Time
	Clock            int64 // the microseconds since midnight; in a Time they may be negative, or more than a day
}

// FromTime returns what t shows in UTC, to the nearest microsecond. It reports false outside the years 0 to 9999.
func FromTime(kind Kind, t time.Time) (Value, bool) {
	t = t.UTC().Round(time.Microsecond)
	year, month, day := t.Date()
	v := Value{Kind: kind, Year: year, Month: int(month), Day: day}
	if kind != Date {
		v.Clock = (t.UnixMicro()%Day + Day) % Day
	}
	return v, 0 <= year && year <= maxYear
}

// FromDays returns the date with a day number. It reports false outside the years 1 to 9999.
func FromDays(n int64) (Value, bool) {
	if n < firstDay || n > lastDay {
		return Value{}, false
	}
	return FromTime(Date, time.UnixMicro((n-epochDay)*Day))
}

// TimeOf returns a TIME of so many microseconds.
func TimeOf(micros int64) Value { return Value{Kind: Time, Clock: micros} }

// FullYear returns the year that one of two digits stands for.
func FullYear(year int) int {
	if year < 70 {
		return 2000 + year
	}
	return 1900 + year
}

// Complete reports whether v has a month and a day.
func (v Value) Complete() bool { return v.Month != 0 && v.Day != 0 }

// valid reports whether the date exists, or would with a month or day in place of a 0.
func (v Value) valid() bool {
	return v.Year <= maxYear && v.Month <= 12 && v.Day <= 31 && (v.Month == 0 || v.Day <= v.LastDay())
}

// LastDay returns the number of days in v's month.
func (v Value) LastDay() int {
	if v.Year == 0 && v.Month == 2 { // To MySQL, the year 0 is no leap year.
		return 28
	}
	return time.Date(v.Year, time.Month(v.Month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}

// Time returns a complete date and its clock as a time in UTC.
func (v Value) Time() time.Time {
	midnight := time.Date(v.Year, time.Month(v.Month), v.Day, 0, 0, 0, 0, time.UTC)
	return midnight.Add(time.Duration(v.Clock) * time.Microsecond)
}

// Days returns the number of v's day, where 0000-01-01 is 1.
func (v Value) Days() int64 {
	midnight := time.Date(v.Year, time.Month(v.Month), v.Day, 0, 0, 0, 0, time.UTC)
	days := midnight.UnixMicro()/Day + epochDay
	if v.Year == 0 && v.Month <= 2 { // Go's year 0 has a leap day.
		days++
	}
	return days
}

// Micros returns the length of a Time, or else the microseconds since the start of day number 0.
func (v Value) Micros() int64 {
	if v.Kind == Time {
		return v.Clock
	}
	return v.Days()*Day + v.Clock
}

// YearDay returns the day of the year, from 1.
func (v Value) YearDay() int64 { return v.Days() - newYear(v.Year) + 1 }

// newYear returns the day number of a year's first day.
func newYear(year int) int64 { return Value{Year: year, Month: 1, Day: 1}.Days() }

// Parts splits the clock, without its sign.
func (v Value) Parts() (hour, minute, second, micro int64) {
	n := max(v.Clock, -v.Clock)
	return n / Hour, n % Hour / Minute, n % Minute / Second, n % Second
}

// Plus returns v moved by some microseconds. It reports false if that leaves the years 1 to 9999.
func (v Value) Plus(micros int64) (Value, bool) {
	if v.Kind == Time {
		return TimeOf(v.Clock + micros), true
	}
	sum := v.Micros() + micros
	moved, ok := FromDays(sum / Day)
	moved.Kind = v.Kind
	moved.Clock = sum % Day
	return moved, ok
}

// Round rounds the fraction of a second, with halves away from 0. It reports false if that leads beyond the year 9999.
func (v Value) Round(digits int) (Value, bool) {
	step := int64(math.Pow10(MaxDigits - digits))
	half := step / 2
	if v.Clock < 0 {
		half = -half
	}
	v.Clock = (v.Clock + half) / step * step
	return v.carry()
}

// carry moves a date whose clock has reached midnight to the next day.
func (v Value) carry() (Value, bool) {
	if v.Kind == Time || v.Clock < Day {
		return v, true
	}
	return v.Plus(0)
}

// Text spells v as a client sees it, with so many digits of a second.
func (v Value) Text(digits int) string {
	return v.spell("%04d-%02d-%02d", " ", "%02d:%02d:%02d", digits)
}

// Number spells v as the number that it is in arithmetic, such as 20240131235959.5.
func (v Value) Number(digits int) string { return v.spell("%04d%02d%02d", "", "%02d%02d%02d", digits) }

func (v Value) spell(dateLayout, separator, clockLayout string, digits int) string {
	var out []byte
	if v.Kind != Time {
		out = fmt.Appendf(out, dateLayout, v.Year, v.Month, v.Day)
	}
	switch {
	case v.Kind == Date:
		return string(out)
	case v.Kind == Datetime:
		out = append(out, separator...)
	case v.Clock < 0:
		out = append(out, '-')
	}

	hour, minute, second, micro := v.Parts()
	out = fmt.Appendf(out, clockLayout, hour, minute, second)
	if digits > 0 {
		out = fmt.Appendf(out, ".%06d", micro)
		out = out[:len(out)-MaxDigits+digits]
	}
	return string(out)
}
