package civil

import "strings"

// A Number is a decimal number, rounded to six places.
type Number struct {
	Negative bool
	Whole    int64 // without the sign
	Micros   int64 // likewise; rounding may make them a whole second
}

// NumberOf returns an integer as a Number.
func NumberOf(n int64) Number {
	n = min(max(n, -huge), huge)
	return Number{Negative: n < 0, Whole: max(n, -n)}
}

// ReadNumber reads the number that a text starts with, or 0. It reports whether that was all of the text.
func ReadNumber(text string) (Number, bool) {
	c := cursor(strings.TrimLeft(text, spaces))
	var n Number
	n.Negative = c.span("+-", 1) == "-"
	n.Whole, _ = c.number(anyWidth)
	n.Micros, _ = c.fraction()
	return n, c.blank()
}

// Truncate drops the fraction.
func (n Number) Truncate() int64 { return n.signed(n.Whole) }

// Round returns the nearest integer, with halves away from 0.
func (n Number) Round() int64 { return n.signed(n.Whole + (n.Micros+Second/2)/Second) }

// Seconds returns the microseconds in n seconds.
func (n Number) Seconds() int64 { return n.signed(min(n.Whole, huge/Second)*Second + n.Micros) }

func (n Number) signed(magnitude int64) int64 {
	if n.Negative {
		return -magnitude
	}
	return magnitude
}

// Date reads n as YYMMDD, YYYYMMDD, YYMMDDhhmmss or YYYYMMDDhhmmss.
func (n Number) Date() (Value, bool) {
	kind := Date
	date := n.Whole
	var clock int64
	if n.Whole >= 1e8 {
		kind = Datetime
		date = n.Whole / 1e6
		clock = n.Whole % 1e6
	}
	if n.Negative || 0 < date && date < 101 {
		return Value{}, false
	}

	fields := [fieldCount]int64{date / 1e4, date / 100 % 100, date % 100, clock / 1e4, clock / 100 % 100, clock % 100}
	if 0 < date && date < 1e6 {
		fields[yearField] = int64(FullYear(int(fields[yearField])))
	}
	return assemble(kind, fields, n.Micros)
}

// Time reads n as hhmmss. For a number with both a date and a time it returns the DATETIME.
func (n Number) Time() (Value, bool) {
	if n.Whole >= 1e10 {
		return n.Date()
	}
	hours := n.Whole / 1e4
	minutes := n.Whole / 100 % 100
	seconds := n.Whole % 100
	length := hours*Hour + minutes*Minute + seconds*Second
	return TimeOf(n.signed(min(length+n.Micros, MaxTime))), length <= MaxTime && minutes <= 59 && seconds <= 59
}
