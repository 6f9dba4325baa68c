package delimited

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	fraction = regexp.MustCompile(`^[-+]?\d*[.,]\d+([eE][-+]?\d+)?$`)
	grouped  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
)

// Numbers reads one file's numbers, with a decimal point or a decimal comma.
// Whether 1,234 is a thousand or one, only the file's other numbers can tell.
type Numbers struct {
	Separator string

	proved   [2]bool // that a point, or a comma, is the decimal mark
	doubtful [2]doubt
}

type doubt struct {
	line int
	text string
}

const point, comma = 0, 1

// Read returns text with a decimal point. It holds only if Check passes in the end.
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
		n.doubtful[mark] = doubt{line, text}
	}
	return strings.Replace(text, ",", ".", 1)
}

// Check returns the line of a number whose mark may have separated thousands.
func (n *Numbers) Check() (line int, err error) {
	proved := n.proved
	// Semicolons come from the countries that write 1.234 for a thousand.
	proved[point] = proved[point] || !strings.HasPrefix(n.Separator, ";") && !proved[comma]
	for mark, d := range n.doubtful {
		if d.line > 0 && (!proved[mark] || proved[1-mark]) {
			return d.line, fmt.Errorf("cannot tell whether %s has a decimal mark or a thousands separator; "+
				"read the field into a @variable, and SET the column to it, with REPLACE if need be", d.text)
		}
	}
	return 0, nil
}
