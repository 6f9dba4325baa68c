package sqltext

import (
	"strings"
	"unicode/utf8"
)

// A Kind is a class of tokens.
type Kind uint8

// The kinds of tokens.
const (
	EOF         Kind = iota // the end of the text
	Word                    // a keyword or a bare name
	QuotedName              // `name`
	Quoted                  // 'text'
	Typographic             // ‘text’, as a word processor leaves it
	Number                  // a word that starts with a digit, or x'0a' or b'01'; "1.5" is three tokens
	Param                   // ?
	Variable                // @name or @@name
	Symbol                  // any other single character
	NamePart                // a Word beside a dot, and so no keyword; the lexer leaves it to IsNamePart
)

// A Token is one word, literal or symbol. The zero Token is an EOF.
type Token struct {
	Kind   Kind
	Spaced bool   // it follows white space or a comment
	Pos    int    // the offset of its first byte
	Text   string // as it was written, except that a string is respelled by MySQL's rules
}

// Is reports whether t is one of the given keywords or symbols, in any letter case.
func (t Token) Is(choices ...string) bool {
	if t.Kind != Word && t.Kind != Symbol {
		return false
	}
	for _, c := range choices {
		if len(c) == len(t.Text) && strings.EqualFold(c, t.Text) {
			return true
		}
	}
	return false
}

// IsInteger reports whether t has only digits.
func (t Token) IsInteger() bool {
	return t.Kind == Number && strings.Trim(t.Text, "0123456789") == ""
}

// IsName reports whether t can be a name. In MySQL a name may start with a digit.
func (t Token) IsName() bool {
	if t.Kind == Number {
		return !t.IsInteger()
	}
	return t.Kind == Word || t.Kind == QuotedName || t.Kind == NamePart
}

// Value returns the token's text without its quotes and escapes.
func (t Token) Value() string {
	switch t.Kind {
	case QuotedName:
		quote := t.Text[:1]
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], quote+quote, quote)
	case Quoted:
		return unescape(t.Text)
	case Typographic:
		_, first := utf8.DecodeRuneInString(t.Text)
		_, last := utf8.DecodeLastRuneInString(t.Text)
		return t.Text[first : len(t.Text)-last]
	default:
		return t.Text
	}
}

// escapes holds what a character means after a backslash. Any other stands for itself.
// The wildcards % and _ keep their backslash, so that LIKE can see it.
var escapes = map[byte]string{
	'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`,
}

// unescape returns the value of a MySQL string literal.
func unescape(literal string) string {
	quote := literal[0]
	var b strings.Builder
	for i := 1; i < len(literal)-1; i++ {
		switch literal[i] {
		case quote: // A quote within the string is doubled.
			i++
		case '\\':
			i++
			if s, ok := escapes[literal[i]]; ok {
				b.WriteString(s)
				continue
			}
		}
		b.WriteByte(literal[i])
	}
	return b.String()
}
