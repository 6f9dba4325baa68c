package grammar

import (
	"strings"
	"unicode/utf8"

	"github.com/sinter/sinter/internal/sqltext"
)

type kind uint8

const (
	eof         kind = iota
	word             // a keyword or a bare name
	quotedName       // `name`
	text             // 'text'
	typographic      // ‘text’, as a word processor leaves it
	number           // starts with a digit; "1.5" is three tokens
	param            // ?
	variable         // @name or @@name
	symbol           // any other single character
)

type token struct {
	kind   kind
	spaced bool // follows white space or a comment
	pos    int
	src    string
}

// is reports whether t is one of the given keywords or symbols.
func (t token) is(choices ...string) bool {
	if t.kind != word && t.kind != symbol {
		return false
	}
	for _, c := range choices {
		if len(c) == len(t.src) && strings.EqualFold(c, t.src) {
			return true
		}
	}
	return false
}

// isName reports whether t can be a name. In MySQL one may start with a digit.
func (t token) isName() bool {
	return t.kind == word || t.kind == quotedName || t.kind == number && !isDigits(t.src)
}

// startsWith reports whether tokens start with the given sequence of keywords and symbols.
func startsWith(tokens []token, sequence ...string) bool {
	if len(tokens) < len(sequence) {
		return false
	}
	for i, s := range sequence {
		if !tokens[i].is(s) {
			return false
		}
	}
	return true
}

func (t token) isInteger() bool { return t.kind == number && isDigits(t.src) }

// isPlaceholder reports whether t stands for a value that is known only when the statement runs.
func isPlaceholder(t token) bool {
	return t.kind == param || t.kind == variable
}

func isDigits(s string) bool { return strings.Trim(s, "0123456789") == "" }

// value is the token without its quotes and escapes.
func (t token) value() string {
	switch t.kind {
	case quotedName:
		quote := t.src[:1]
		return strings.ReplaceAll(t.src[1:len(t.src)-1], quote+quote, quote)
	case text:
		return unescape(t.src)
	case typographic:
		_, first := utf8.DecodeRuneInString(t.src)
		_, last := utf8.DecodeLastRuneInString(t.src)
		return t.src[first : len(t.src)-last]
	default:
		return t.src
	}
}

var escapes = map[byte]string{
	'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`,
}

func unescape(quoted string) string {
	var b strings.Builder
	for i := 1; i < len(quoted)-1; i++ {
		switch quoted[i] {
		case quoted[0]:
			i++
		case '\\':
			i++
			if s, ok := escapes[quoted[i]]; ok {
				b.WriteString(s)
				continue
			}
		}
		b.WriteByte(quoted[i])
	}
	return b.String()
}

// Quote returns s as a SQL string literal.
func Quote(s string) string { return sqltext.String(s) }

// QuoteName returns s as a quoted SQL name.
func QuoteName(s string) string { return sqltext.QuoteName(s) }

// render turns tokens back into text in which another parser finds the same
// tokens, whatever it takes for a comment or allows in a bare name.
func render(tokens []token) string {
	var b strings.Builder
	for i, t := range tokens {
		if i > 0 && (t.spaced || wouldFuse(tokens[i-1], t)) {
			b.WriteByte(' ')
		}
		if t.kind == quotedName || t.kind == word && strings.ContainsFunc(t.src, needsQuotes) {
			b.WriteString(sqltext.QuoteName(t.value()))
		} else {
			b.WriteString(t.src)
		}
	}
	return b.String()
}

func needsQuotes(r rune) bool { return r == '$' || r >= utf8.RuneSelf }

// wouldFuse reports whether two tokens need a space between them. Vitess takes
// the "--" of "a--1" for a comment, and would drop the WHERE clause after it.
func wouldFuse(a, b token) bool {
	switch {
	case a.is("-") && b.is("-"), a.is("/") && b.is("/"):
		return true
	case a.kind == param || b.kind == param:
		return a.kind != symbol && b.kind != symbol
	default:
		return b.kind == text && (a.kind == variable || a.kind == number)
	}
}
