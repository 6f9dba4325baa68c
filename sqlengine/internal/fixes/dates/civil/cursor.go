package civil

import (
	"math"
	"strings"
)

const (
	spaces      = " \t\n\v\f\r"
	digits      = "0123456789"
	punctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	letters     = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

	anyWidth = math.MaxInt
	// huge stands for any larger number. It is beyond the calendar even as microseconds, and a few can be added.
	huge = 1 << 59
)

// A cursor is the rest of a text that is being read.
type cursor string

// span consumes up to width characters of a set, and returns them.
func (c *cursor) span(set string, width int) string {
	n := 0
	for n < len(*c) && n < width && strings.IndexByte(set, (*c)[n]) >= 0 {
		n++
	}
	taken := string((*c)[:n])
	*c = (*c)[n:]
	return taken
}

// skip consumes all characters of a set, and returns them.
func (c *cursor) skip(set string) string { return c.span(set, anyWidth) }

// take consumes one character if it is of a set.
func (c *cursor) take(set string) bool { return c.span(set, 1) != "" }

// at reports whether the text goes on with a character of each set.
func (c *cursor) at(sets ...string) bool {
	ahead := *c
	for _, set := range sets {
		if !ahead.take(set) {
			return false
		}
	}
	return true
}

// number consumes up to width digits, and returns their value and how many there were.
func (c *cursor) number(width int) (n int64, count int) {
	taken := c.span(digits, width)
	for _, digit := range []byte(taken) {
		n = min(n*10+int64(digit-'0'), huge)
	}
	return n, len(taken)
}

// micros consumes up to six digits of a fraction of a second.
func (c *cursor) micros() (n int64, count int) {
	n, count = c.number(MaxDigits)
	return n * int64(math.Pow10(MaxDigits-count)), count
}

// fraction consumes a point and its digits, if they come next. It rounds them, so it may return a whole second.
func (c *cursor) fraction() (micros int64, count int) {
	if !c.take(".") {
		return 0, 0
	}
	micros, count = c.micros()
	if c.at("56789") {
		micros++
	}
	c.skip(digits)
	return micros, count
}

// blank reports whether only white space is left.
func (c *cursor) blank() bool { return strings.Trim(string(*c), spaces) == "" }
