package civil

import (
	"math"
	"strings"
)

// A Reading is a value that was found in a text.
type Reading struct {
	Value
	Digits    int  // of the fraction of a second
	Truncated bool // text was left over, or a TIME was cut down to its range

	Zoned  bool  // the text ends in an offset from UTC
	Offset int64 // in microseconds
}

// The places of a DATETIME's fields.
const (
	yearField = iota
	monthField
	dayField
	hourField
	minuteField
	secondField
	fieldCount
)

// ReadDate reads a DATE or a DATETIME. Any punctuation may part its fields, or none.
func ReadDate(text string) (Reading, bool) {
	c := cursor(strings.TrimLeft(text, spaces))
	fields, count := c.dateFields()
	if count <= dayField {
		return Reading{}, false
	}

	var r Reading
	var micros int64
	if count == fieldCount {
		micros, r.Digits = c.fraction()
		if r.Zoned = c.at("+-"); r.Zoned {
			var ok bool
			if r.Offset, ok = ReadOffset(string(c)); !ok {
				return r, false
			}
			c = ""
		}
	}
	r.Truncated = !c.blank()

	kind := Datetime
	if count == dayField+1 {
		kind = Date
	}
	var ok bool
	r.Value, ok = assemble(kind, fields, micros)
	return r, ok && fields != [fieldCount]int64{}
}

// dateFields consumes the fields from the year to the second, and counts them. It counts none if they are malformed.
func (c *cursor) dateFields() (fields [fieldCount]int64, count int) {
	yearWidth, width := c.fieldWidths()
	for count < fieldCount && c.at(digits) {
		if count == yearField {
			fields[count] = c.year(yearWidth)
		} else {
			fields[count], _ = c.number(width)
		}
		count++

		afterDay := count == dayField+1
		if count == fieldCount || afterDay && c.take("T") {
			continue
		}
		if gap := c.skip(punctuation + spaces); !afterDay && strings.ContainsAny(gap, spaces) {
			return fields, 0
		}
	}
	return fields, count
}

// fieldWidths returns the most digits that the year and each other field may have. Without
// punctuation between them, the length of the whole tells whether the year has two digits or four.
func (c *cursor) fieldWidths() (year, other int) {
	ahead := *c
	length := len(ahead.skip(digits + "T"))
	switch {
	case ahead != "" && !ahead.at("."):
		return anyWidth, anyWidth
	case length == len("2024"), length == len("20240131"), length >= len("20240131235959"):
		return 4, 2
	default:
		return 2, 2
	}
}

func (c *cursor) year(width int) int64 {
	year, count := c.number(width)
	if count == 2 {
		return int64(FullYear(int(year)))
	}
	return year
}

// assemble makes a value of its fields, and reports whether they are in range.
func assemble(kind Kind, f [fieldCount]int64, micros int64) (Value, bool) {
	v := Value{Kind: kind, Year: int(f[yearField]), Month: int(f[monthField]), Day: int(f[dayField])}
	if !v.valid() || f[hourField] > 23 || f[minuteField] > 59 || f[secondField] > 59 {
		return v, false
	}
	if kind != Date {
		v.Clock = f[hourField]*Hour + f[minuteField]*Minute + f[secondField]*Second + micros
	}
	return v.carry()
}

// ReadOffset reads an offset from UTC, from -13:59 to +14:00, as microseconds.
func ReadOffset(text string) (int64, bool) {
	c := cursor(text)
	sign := c.span("+-", 1)
	hours, _ := c.number(2)
	if sign == "" || !c.at(":", digits) {
		return 0, false
	}
	c.take(":")
	minutes, _ := c.number(2)
	offset := hours*Hour + minutes*Minute
	if sign == "-" {
		offset = -offset
	}
	return offset, c.blank() && minutes <= 59 && -14*Hour < offset && offset <= 14*Hour
}

// ReadTime reads a TIME, such as 23:59:59.5, -1 12:30 or 235959. For a text with both a date and
// a time it returns the DATETIME.
func ReadTime(text string) (Reading, bool) {
	c := cursor(strings.TrimLeft(text, spaces))
	negative := c.take("-")
	c.skip(spaces)
	if c.holdsDatetime() {
		return ReadDate(string(c))
	}
	if !c.at(digits) && !c.at(":.", digits) {
		return Reading{}, false
	}

	hours, minutes, seconds := c.timeFields()
	micros, count := c.fraction()
	hasExponent := c.at("eE", digits) || c.at("eE", "+-", digits)
	if hasExponent || hours > math.MaxUint32 || minutes > 59 || seconds > 59 {
		return Reading{}, false
	}
	length := min(hours, MaxTime/Hour+1)*Hour + minutes*Minute + seconds*Second + micros
	r := Reading{Value: TimeOf(min(length, MaxTime)), Digits: count, Truncated: length > MaxTime || !c.blank()}
	if negative {
		r.Clock = -r.Clock
	}
	return r, true
}

// holdsDatetime reports whether the text, in place of a TIME, is taken for a DATETIME.
func (c *cursor) holdsDatetime() bool {
	if len(*c) < len("240131235959") {
		return false
	}
	ahead := *c
	_, width := ahead.fieldWidths()
	_, count := ahead.dateFields()
	read := string((*c)[:len(*c)-len(ahead)])
	return count > hourField && width != anyWidth || count > dayField && strings.ContainsAny(read, spaces)
}

// timeFields consumes a TIME up to its fraction.
func (c *cursor) timeFields() (hours, minutes, seconds int64) {
	first, _ := c.number(anyWidth)
	spaced := c.skip(spaces) != ""
	switch {
	case first > math.MaxUint32:
		return first, 0, 0
	case spaced && len(*c) > 1 && c.at(digits):
		hours, _ = c.number(anyWidth)
		hours += 24 * first
	case c.at(":", digits):
		hours = first
	default:
		return first / 1e4, first / 100 % 100, first % 100
	}
	minutes = c.afterColon()
	seconds = c.afterColon()
	return hours, minutes, seconds
}

func (c *cursor) afterColon() int64 {
	if !c.at(":", digits) {
		return 0
	}
	c.take(":")
	n, _ := c.number(anyWidth)
	return n
}
