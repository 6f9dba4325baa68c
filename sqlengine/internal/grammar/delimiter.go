package grammar

import (
	"regexp"
	"strings"
)

var delimiterLine = regexp.MustCompile(`(?i)^DELIMITER[ \t]+(\S+)[^\n]*`)

// SkipDelimiters returns a script without the DELIMITER lines that it starts with,
// and the Options.Delimiter that then holds. That command is the client's own.
func SkipDelimiters(script, delimiter string) (rest, now string) {
	for {
		lex := &lexer{src: script, delimiter: delimiter}
		lex.skipEmpty()
		m := delimiterLine.FindStringSubmatch(script[lex.pos:])
		if m == nil {
			return script, delimiter
		}
		script = script[lex.pos+len(m[0]):]
		delimiter = m[1]
	}
}

// acceptDelimiter moves past the script's own delimiter, if that comes next.
func (l *lexer) acceptDelimiter() bool {
	if l.delimiter == "" || !l.at(l.delimiter) {
		return false
	}
	l.pos += len(l.delimiter)
	return true
}

// stopAtDelimiter ends the token just scanned before a delimiter such as $$, which could pass for a part of it.
func (l *lexer) stopAtDelimiter(t token) {
	if l.delimiter == "" || t.kind != word && t.kind != number && t.kind != variable {
		return
	}
	if i := strings.Index(l.src[t.pos:l.pos], l.delimiter); i > 0 {
		l.pos = t.pos + i
	}
}
