package delimited

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// fraction matches a number with a point or a comma in it.
	fraction = regexp.MustCompile(`^[-+]?\d*[.,]\d+([eE][-+]?\d+)?$`)
	// grouped matches those of them in which that mark could also separate thousands.
	grouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
)

// Numbers reads one file's numbers, with a decimal point or a decimal comma.
// Only the file's other numbers can tell whether 1,234 is about a thousand or about one.
type Numbers struct {
	Separator string // what the file has between its fields

	// Both arrays are indexed by point and comma.
	proved   [2]bool  // some number can only have this as its decimal mark
	doubtful [2]doubt // the first number in which the mark could mean either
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

// Read returns text with a decimal point. The result is right only if Check passes after the last number.
func (n *Numbers) Read(text string, line int) string {
	text = strings.TrimSpace(text)
	if !strings.ContainsAny(text, ".,") || !fraction.MatchString(text) {
		return text
	}

	mark := point
	if strings.Contains(text, ",") {
		mark = comma
	}
	if !grouped.MatchString(text) {
		n.proved[mark] = true
	} else if n.doubtful[mark].line == 0 {
		n.doubtful[mark] = doubt{line: line, text: text}
	}
	return strings.Replace(text, ",", ".", 1)
}

// Check returns the line of a number whose mark may have separated thousands.
func (n *Numbers) Check() (line int, err error) {
	proved := n.proved
	// A point is the decimal mark by default, except in a file with semicolons.
	// Those come from the countries that write 1.234 for a thousand.
	if !proved[comma] && !strings.HasPrefix(n.Separator, ";") {
		proved[point] = true
	}

	for mark, d := range n.doubtful {
		settled := proved[mark] && !proved[1-mark]
		if d.line > 0 && !settled {
			return d.line, fmt.Errorf("cannot tell whether %s has a decimal mark or a thousands separator; "+
				"read the field into a @variable, and SET the column to it, with REPLACE if need be", d.text)
		}
	}
	return 0, nil
}
