package grammar

import (
	"strings"
	"unicode/utf8"

	"github.com/sinter/sinter/internal/sqltext"
)

// A token is one of the lexer's. The passes before the parser may replace its text.
type token = sqltext.Token

// startsWith reports whether tokens start with the given sequence of keywords and symbols.
func startsWith(tokens []token, sequence ...string) bool {
	if len(tokens) < len(sequence) {
		return false
	}
	for i, s := range sequence {
		if !tokens[i].Is(s) {
			return false
		}
	}
	return true
}

// isBare reports whether t is a word without quotes.
func isBare(t token) bool { return t.Kind == sqltext.Word || t.Kind == sqltext.NamePart }

// isPlaceholder reports whether t stands for a value that is known only when the statement runs.
func isPlaceholder(t token) bool {
	return t.Kind == sqltext.Param || t.Kind == sqltext.Variable
}

// render turns tokens back into text in which another parser finds the same
// tokens, whatever it takes for a comment or allows in a bare name.
func render(tokens []token) string {
	var b strings.Builder
	for i, t := range tokens {
		if i > 0 && (t.Spaced || wouldFuse(tokens[i-1], t)) {
			b.WriteByte(' ')
		}
		if needsQuotes(t) {
			b.WriteString(sqltext.QuoteName(t.Value()))
		} else {
			b.WriteString(t.Text)
		}
	}
	return b.String()
}

// needsQuotes reports whether t is a name that render must put in backquotes.
func needsQuotes(t token) bool {
	if isBare(t) {
		return strings.ContainsFunc(t.Text, func(r rune) bool { return r == '$' || r >= utf8.RuneSelf })
	}
	return t.Kind == sqltext.QuotedName
}

// wouldFuse reports whether two tokens need a space between them. Vitess takes
// the "--" of "a--1" for a comment, and would drop the WHERE clause after it.
func wouldFuse(a, b token) bool {
	switch {
	case a.Is("-") && b.Is("-"), a.Is("/") && b.Is("/"):
		return true
	case a.Kind == sqltext.Param || b.Kind == sqltext.Param:
		return a.Kind != sqltext.Symbol && b.Kind != sqltext.Symbol
	default:
		return b.Kind == sqltext.Quoted && (a.Kind == sqltext.Variable || a.Kind == sqltext.Number)
	}
}
