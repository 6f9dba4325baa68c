package sqltext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// SparkString returns text, which must be valid UTF-8, as a string literal of Spark SQL.
// It escapes the dollar sign too, because Spark may substitute a variable for ${...}.
func SparkString(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\'' || r == '\\':
			b.WriteString(`\` + string(r))
		case r == '$' || unicode.IsControl(r):
			fmt.Fprintf(&b, `\u%04X`, r)
		default:
			b.WriteRune(r)
		}
	}
	return "'" + b.String() + "'"
}

// sparkEscape matches a run of UTF-16 units, a code point, an octal byte, or any other escape.
// Other escapes are matched only so that the second of two backslashes cannot start one.
var sparkEscape = regexp.MustCompile(`(?s)(?:\\u[[:xdigit:]]{4})+|\\U[[:xdigit:]]{8}|\\[01][0-7]{2}|\\.`)

// decodedEscaper escapes what a numeric escape stood for, within either kind of quotes.
var decodedEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`, "\x00", `\0`)

// fromSpark respells a string literal of Spark's, quotes included, so that MySQL's
// rules give it the same value. MySQL has no numeric escapes, and reads \u00e9 as "u00e9".
func fromSpark(literal string) string {
	return sparkEscape.ReplaceAllStringFunc(literal, func(escape string) string {
		switch {
		case strings.HasPrefix(escape, `\u`) && len(escape) > 2:
			var units []uint16
			for _, digits := range strings.Split(escape, `\u`)[1:] {
				units = append(units, uint16(parseCode(digits, 16)))
			}
			return decodedEscaper.Replace(string(utf16.Decode(units)))
		case strings.HasPrefix(escape, `\U`) && len(escape) > 2:
			return decodedEscaper.Replace(string(parseCode(escape[2:], 16)))
		case len(escape) == 4 && (escape[1] == '0' || escape[1] == '1'):
			return decodedEscaper.Replace(string(parseCode(escape[1:], 8)))
		}
		return escape
	})
}

func parseCode(digits string, base int) rune {
	code, _ := strconv.ParseUint(digits, base, 32) // The pattern admits only digits that fit.
	return rune(code)
}
