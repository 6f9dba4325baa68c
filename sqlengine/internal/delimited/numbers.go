package delimited

import (
	"regexp"
	"strings"
)

// numberForms match the numbers whose decimal mark can be a point, and a comma. Their digits may be
// in groups, as in 1,234,567 or 1 234 or India's 12,34,567.
var numberForms = [2]*regexp.Regexp{point: numberForm(`\.`, `,`), comma: numberForm(`,`, `\.`)}

func numberForm(decimal, thousands string) *regexp.Regexp {
	gap := `[` + thousands + `'’\pZ]`
	grouped := `[1-9](\d{0,2}(` + gap + `\d{3})+|\d?(` + gap + `\d\d)+` + gap + `\d{3})`
	return regexp.MustCompile(`^[-+−]?(\d*|` + grouped + `)(` + decimal + `\d+)?([eE][-+]?\d+)?$`)
}

// plainNumber writes a number that has a decimal point, or a decimal comma, as SQL does.
var plainNumber = [2]*strings.Replacer{
	point: strings.NewReplacer(",", "", "'", "", "’", "", "−", "-"),
	comma: strings.NewReplacer(".", "", "'", "", "’", "", "−", "-", ",", "."),
}

// Numbers reads one file's numbers, with a decimal point or a decimal comma.
// Only the file's other numbers can tell whether 1,234 is about a thousand or about one.
type Numbers struct {
	Separator string // what the file has between its fields

	// Both arrays are indexed by point and comma.
	proved   [2]bool  // some number can only have this as its decimal mark
	doubtful [2]doubt // the first number that was read with this decimal mark, but could have the other
}

// A doubt is a number whose mark may separate thousands. Its line is 0 if there is none.
type doubt struct {
	line int
	text string
}

const (
	point = 0
	comma = 1
)

// Observe learns from a number ahead of its turn, and returns the decimal marks that it can have.
func (n *Numbers) Observe(text string) (possible [2]bool) {
	for mark, form := range numberForms {
		possible[mark] = form.MatchString(text)
	}
	for mark := range possible {
		if possible[mark] && !possible[1-mark] {
			n.proved[mark] = true
		}
	}
	return possible
}

// Read returns a number with a decimal point and without thousands separators, and any other text as it is.
// The result is right only if Check passes after the last number.
func (n *Numbers) Read(text string, line int) string {
	if strings.Trim(text, "-0123456789") == "" {
		return text
	}
	possible := n.Observe(text)
	if !possible[point] && !possible[comma] {
		return text
	}

	mark := point
	switch {
	case !possible[point]:
		mark = comma
	case possible[comma] && strings.ContainsAny(text, ".,"):
		mark = n.guess(text, line)
	}
	return plainNumber[mark].Replace(strings.Join(strings.Fields(text), ""))
}

// guess returns the decimal mark for a number such as 1,234, and notes the doubt for Check.
func (n *Numbers) guess(text string, line int) int {
	mark := point
	if strings.Contains(text, ",") {
		mark = comma
	}
	if n.proved[1-mark] {
		mark = 1 - mark
	}
	if n.doubtful[mark].line == 0 {
		n.doubtful[mark] = doubt{line: line, text: text}
	}
	return mark
}

// Check fails if a number that was read could have meant another.
func (n *Numbers) Check() error {
	proved := n.proved
	// A point is the decimal mark by default, except in a file with semicolons.
	// Those come from the countries that write 1.234 for a thousand.
	if !proved[comma] && !strings.HasPrefix(n.Separator, ";") {
		proved[point] = true
	}

	for mark, d := range n.doubtful {
		settled := proved[mark] && !proved[1-mark]
		if d.line > 0 && !settled {
			return errorAt(d.line, "cannot tell whether %s has a decimal mark or a thousands separator; "+
				"read the field into a @variable, and SET the column to it, with REPLACE if need be", d.text)
		}
	}
	return nil
}
