package civil

import (
	"strconv"
	"strings"
	"time"
)

// These are the letters that follow a % in a format.
const (
	dateSpecifiers  = "abcDdejMmUuVvWwXxYy"
	clockSpecifiers = "fHhIiklprSsT"
)

// weekModes has the mode of each specifier for a week or its year.
var weekModes = map[byte]WeekMode{'U': 0, 'u': 1, 'V': 2, 'v': 3, 'X': 2, 'x': 3}

// shorthands has the specifiers that stand for several.
var shorthands = map[byte]string{'r': "%h:%i:%s %p", 'T': "%H:%i:%s"}

// A Format is a pattern such as '%Y-%m-%d'.
type Format string

// HasDate reports whether f shows a part of the date.
func (f Format) HasDate() bool { return f.has(dateSpecifiers) }

// HasClock reports whether f shows a part of the time of day.
func (f Format) HasClock() bool { return f.has(clockSpecifiers) }

// HasMicros reports whether f shows the fraction of a second.
func (f Format) HasMicros() bool { return f.has("f") }

// HasNames reports whether f shows the name of a month or a day.
func (f Format) HasNames() bool { return f.has("abMW") }

func (f Format) has(specifiers string) bool {
	for f != "" {
		char, isSpecifier := f.next()
		if isSpecifier && strings.IndexByte(specifiers, char) >= 0 {
			return true
		}
	}
	return false
}

// next consumes a character or a specifier.
func (f *Format) next() (char byte, isSpecifier bool) {
	char = (*f)[0]
	*f = (*f)[1:]
	if char != '%' || *f == "" {
		return char, false
	}
	char = (*f)[0]
	*f = (*f)[1:]
	return char, true
}

// Write spells v. It reports false if v lacks a part that f shows, or if f is empty.
func (f Format) Write(v Value) (string, bool) {
	var out []byte
	if v.Clock < 0 {
		out = append(out, '-')
	}
	out, ok := f.appendTo(out, v)
	return string(out), ok && f != ""
}

func (f Format) appendTo(out []byte, v Value) ([]byte, bool) {
	ok := true
	for ok && f != "" {
		char, isSpecifier := f.next()
		switch {
		case isSpecifier && strings.IndexByte(dateSpecifiers, char) >= 0:
			out, ok = appendDatePart(out, char, v)
		case isSpecifier && strings.IndexByte(clockSpecifiers, char) >= 0:
			out = appendClockPart(out, char, v)
		default:
			out = append(out, char)
		}
	}
	return out, ok
}

func appendDatePart(out []byte, specifier byte, v Value) ([]byte, bool) {
	switch specifier {
	case 'Y':
		return appendPadded(out, int64(v.Year), 4), true
	case 'y':
		return appendPadded(out, int64(v.Year%100), 2), true
	case 'm':
		return appendPadded(out, int64(v.Month), 2), true
	case 'c':
		return appendPadded(out, int64(v.Month), 1), true
	case 'M':
		return append(out, time.Month(v.Month).String()...), v.Month != 0
	case 'b':
		return append(out, time.Month(v.Month).String()[:3]...), v.Month != 0
	case 'd':
		return appendPadded(out, int64(v.Day), 2), true
	case 'e':
		return appendPadded(out, int64(v.Day), 1), true
	case 'D':
		return append(appendPadded(out, int64(v.Day), 1), ordinalSuffix(v.Day)...), v.Kind != Time
	}
	if !v.Complete() {
		return out, false
	}

	switch specifier {
	case 'j':
		return appendPadded(out, v.YearDay(), 3), true
	case 'W':
		return append(out, time.Weekday(v.Weekday()).String()...), true
	case 'a':
		return append(out, time.Weekday(v.Weekday()).String()[:3]...), true
	case 'w':
		return appendPadded(out, v.Weekday(), 1), true
	case 'X', 'x':
		year, _ := v.Week(weekModes[specifier])
		return appendPadded(out, int64(year), 4), true
	default:
		_, week := v.Week(weekModes[specifier])
		return appendPadded(out, week, 2), true
	}
}

func ordinalSuffix(day int) string {
	switch day {
	case 1, 21, 31:
		return "st"
	case 2, 22:
		return "nd"
	case 3, 23:
		return "rd"
	default:
		return "th"
	}
}

func appendClockPart(out []byte, specifier byte, v Value) []byte {
	hours, minutes, seconds, micros := v.Parts()
	onDial := (hours+11)%12 + 1
	switch specifier {
	case 'H':
		return appendPadded(out, hours, 2)
	case 'k':
		return appendPadded(out, hours, 1)
	case 'h', 'I':
		return appendPadded(out, onDial, 2)
	case 'l':
		return appendPadded(out, onDial, 1)
	case 'i':
		return appendPadded(out, minutes, 2)
	case 'S', 's':
		return appendPadded(out, seconds, 2)
	case 'f':
		return appendPadded(out, micros, MaxDigits)
	case 'p':
		if hours%24 < 12 {
			return append(out, "AM"...)
		}
		return append(out, "PM"...)
	default:
		out, _ = Format(shorthands[specifier]).appendTo(out, v) // Every value has a clock.
		return out
	}
}

func appendPadded(out []byte, n int64, width int) []byte {
	text := strconv.FormatInt(n, 10)
	for range width - len(text) {
		out = append(out, '0')
	}
	return append(out, text...)
}
