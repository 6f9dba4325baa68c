package grammar

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	typographicQuotes = "‘’‚‛“”„‟«»"
	byteOrderMark     = '\uFEFF'
)

// A lexer splits text into tokens by MySQL's rules, but see dialect. Vitess's tokenizer cannot
// serve: it recurses on hostile input, loses positions when it looks ahead, and
// has other ideas of a comment.
type lexer struct {
	src        string
	ansiQuotes bool
	dialect    dialect // of the current statement
	delimiter  string
	pos        int
	start      int  // of the current statement
	params     int  // seen so far
	executable bool // inside /*! ... */, whose content counts
}

// statement returns the tokens up to the next semicolon.
func (l *lexer) statement() ([]token, error) {
	l.skipEmpty()
	l.start = l.pos
	l.dialect = l.peekDialect()
	var tokens []token
	for {
		t, err := l.next()
		if err != nil || t.kind == eof || t.is(";") {
			return tokens, err
		}
		tokens = append(tokens, t)
	}
}

// skipEmpty skips white space, comments and empty statements.
func (l *lexer) skipEmpty() {
	for l.skipBlank(); ; l.skipBlank() {
		if l.at(";") {
			l.pos++
		} else if !l.acceptDelimiter() {
			return
		}
	}
}

func (l *lexer) at(prefix string) bool { return strings.HasPrefix(l.src[l.pos:], prefix) }

func (l *lexer) skipWhile(ok func(rune) bool) {
	l.pos = len(l.src) - len(strings.TrimLeftFunc(l.src[l.pos:], ok))
}

// skipBlank stops at a comment that never ends, for next to report.
func (l *lexer) skipBlank() {
	for {
		l.skipWhile(isBlank)
		switch {
		case l.at("#"), l.at("--") && (l.pos+2 == len(l.src) || l.src[l.pos+2] <= ' '):
			l.skipWhile(func(r rune) bool { return r != '\n' })
		case l.executable && l.at("*/"):
			l.pos += len("*/")
			l.executable = false
		case l.at("/*"):
			length := strings.Index(l.src[l.pos+2:], "*/")
			if length < 0 {
				return
			}
			if !l.at("/*!") {
				l.pos += length + len("/**/")
				continue
			}
			l.pos += len("/*!")
			l.skipWhile(unicode.IsDigit)
			l.executable = true
		default:
			return
		}
	}
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark }

func isWordRune(r rune) bool {
	if r >= utf8.RuneSelf {
		return !isBlank(r) && !strings.ContainsRune(typographicQuotes, r)
	}
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

func (l *lexer) next() (token, error) {
	before := l.pos
	l.skipBlank()
	t := token{pos: l.pos, spaced: l.pos > before}
	if l.pos == len(l.src) {
		return t, nil
	}
	if l.acceptDelimiter() {
		t.kind = symbol
		t.src = ";"
		return t, nil
	}
	var problem string
	t.kind, problem = l.scan()
	if problem != "" {
		return t, l.errorAt(t.pos, problem)
	}
	l.stopAtDelimiter(t)
	t.src = l.src[t.pos:l.pos]
	if t.kind == text {
		t.src = l.dialect.respell(t.src)
	}
	if t.kind == param {
		l.params++
		t.src = ":v" + strconv.Itoa(l.params)
	}
	return t, nil
}

// scan moves past one token, or says why it cannot.
func (l *lexer) scan() (k kind, problem string) {
	if l.at("/*") {
		return eof, "the comment is never closed"
	}
	r, size := utf8.DecodeRuneInString(l.src[l.pos:])
	l.pos += size
	switch {
	case r == 0:
		return eof, "found a NUL byte; the text must be UTF-8"
	case r == '`', r == '"' && (l.ansiQuotes || l.dialect == trinoDialect):
		return quotedName, l.scanQuoted(byte(r), false)
	case r == '\'' && l.dialect == trinoDialect:
		return text, l.scanTrinoString()
	case r == '\'', r == '"':
		return text, l.scanQuoted(byte(r), true)
	case strings.ContainsRune(typographicQuotes, r):
		return typographic, l.scanTypographic()
	case r == '?':
		return param, ""
	case r == '@':
		l.skipWhile(func(r rune) bool { return r == '@' || r == '.' || isWordRune(r) })
		return variable, ""
	case '0' <= r && r <= '9':
		l.skipWhile(isWordRune)
		return number, ""
	case strings.ContainsRune("xXbB", r) && l.at("'"):
		return number, l.scanHex()
	case isWordRune(r):
		l.skipWhile(isWordRune)
		return word, ""
	default:
		return symbol, ""
	}
}

func (l *lexer) scanQuoted(quote byte, backslashes bool) (problem string) {
	for ; l.pos < len(l.src); l.pos++ {
		switch c := l.src[l.pos]; {
		case c == '\\' && backslashes, c == quote && l.pos+1 < len(l.src) && l.src[l.pos+1] == quote:
			l.pos++
		case c == quote:
			l.pos++
			return ""
		}
	}
	return "the quote is never closed"
}

func (l *lexer) scanTypographic() (problem string) {
	length := strings.IndexAny(l.src[l.pos:], typographicQuotes)
	if length < 0 {
		return "the quote is never closed"
	}
	_, size := utf8.DecodeRuneInString(l.src[l.pos+length:])
	l.pos += length + size
	return ""
}

func (l *lexer) scanHex() (problem string) {
	l.pos++
	l.skipWhile(func(r rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, r) })
	if !l.at("'") {
		return "expected hexadecimal or binary digits in quotes"
	}
	l.pos++
	return ""
}

// A SyntaxError says where a statement went wrong.
type SyntaxError struct {
	Problem string
	Near    string // the text from there on; empty at the end
	Line    int    // within the statement, from 1
}

func (e *SyntaxError) Error() string {
	where := "at the end of the statement"
	if e.Near != "" {
		where = "near '" + e.Near + "' at line " + strconv.Itoa(e.Line)
	}
	return "syntax error " + where + ": " + e.Problem
}

func (l *lexer) errorAt(pos int, problem string) error {
	const maxNear = 40
	near := l.src[pos:min(pos+maxNear, len(l.src))]
	if i := strings.IndexAny(near, "\r\n\x00"); i >= 0 {
		near = near[:max(i, 1)]
	}
	return &SyntaxError{
		Problem: problem,
		Near:    strings.ToValidUTF8(near, ""),
		Line:    1 + strings.Count(l.src[l.start:pos], "\n"),
	}
}
