package sqltext

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	typographicQuotes = "‘’‚‛“”„‟«»"
	byteOrderMark     = '\uFEFF'
)

var (
	errOpenComment = errors.New("the comment is never closed")
	errOpenQuote   = errors.New("the quote is never closed")
	errNUL         = errors.New("found a NUL byte; the text must be UTF-8")
	errBadDigits   = errors.New("expected hexadecimal or binary digits in quotes")
)

// Options choose among the ways to read SQL text.
type Options struct {
	Dialect Dialect

	// AnsiQuotes makes "x" a name rather than a string, as MySQL's mode ANSI_QUOTES does.
	AnsiQuotes bool

	// ExecutableComments makes the content of /*! ... */ count, as it does in a MySQL statement.
	ExecutableComments bool

	// Typography allows for text that is pasted from a document. Typographic quotes enclose a token,
	// and a byte order mark or a space such as U+00A0 ends a word. Without this option, every
	// character beyond ASCII can be part of a bare name.
	Typography bool

	// Delimiter is what the DELIMITER command of a script has chosen, if anything.
	// The lexer returns it as the symbol ";".
	Delimiter string
}

// A Lexer splits text into tokens, and skips the white space and comments between them.
// Its Options may change between two tokens. A copy of a Lexer reads on independently.
//
// The tokenizer of Vitess, the query engine's parser, cannot serve in its place: it recurses on
// hostile input, loses positions when it looks ahead, and has other rules for comments.
type Lexer struct {
	Options

	src        string
	pos        int
	executable bool // pos is inside /*! ... */
}

// NewLexer returns a lexer at the start of text.
func NewLexer(text string, opts Options) *Lexer {
	return &Lexer{Options: opts, src: text}
}

// Offset returns the number of bytes that have been read.
func (l *Lexer) Offset() int { return l.pos }

// InExecutableComment reports whether the lexer has read a /*! but not yet its */.
func (l *Lexer) InExecutableComment() bool { return l.executable }

// Next reads a token. With an error, it returns an EOF token whose Pos says where the fault starts.
func (l *Lexer) Next() (Token, error) {
	before := l.pos
	l.skipBlanks()
	t := Token{Pos: l.pos, Spaced: l.pos > before}
	if l.pos == len(l.src) {
		return t, nil
	}
	if l.acceptDelimiter() {
		t.Kind = Symbol
		t.Text = ";"
		return t, nil
	}

	kind, err := l.scan()
	if err != nil {
		return t, err
	}
	t.Kind = kind
	l.stopAtDelimiter(t)

	t.Text = l.src[t.Pos:l.pos]
	if t.Kind == Quoted {
		t.Text = l.Dialect.respell(t.Text)
	}
	return t, nil
}

// Peek returns the token that Next would return, without reading it.
func (l *Lexer) Peek() Token {
	ahead := *l
	t, _ := ahead.Next() // Next reports the error when the token is read.
	return t
}

// NamePart reads the part of a dotted name that starts exactly here: a name in quotes, or a word,
// which may be all digits. Its Value is empty if there is none.
func (l *Lexer) NamePart() (Token, error) {
	if l.at("`") || l.AnsiQuotes && l.at(`"`) {
		return l.Next()
	}
	start := l.pos
	l.skipWhile(l.isWordRune)
	return Token{Kind: Word, Pos: start, Text: l.src[start:l.pos]}, nil
}

// SkipEmptyStatements skips white space, comments, semicolons and delimiters.
func (l *Lexer) SkipEmptyStatements() {
	for {
		l.skipBlanks()
		if l.at(";") {
			l.pos++
		} else if !l.acceptDelimiter() {
			return
		}
	}
}

// skipBlanks skips white space and comments. It stops at a comment that never ends, for scan to report.
func (l *Lexer) skipBlanks() {
	for l.pos < len(l.src) {
		r, size := utf8.DecodeRuneInString(l.src[l.pos:])
		switch {
		case l.isBlank(r):
			l.pos += size
		case l.atLineComment():
			l.skipWhile(func(r rune) bool { return r != '\n' })
		case l.executable && l.at("*/"):
			l.pos += len("*/")
			l.executable = false
		case l.at("/*"):
			length := strings.Index(l.src[l.pos+len("/*"):], "*/")
			if length < 0 {
				return
			}
			if l.ExecutableComments && l.at("/*!") {
				l.pos += len("/*!")
				l.skipWhile(unicode.IsDigit) // This is the least version of MySQL that is to run the content.
				l.executable = true
			} else {
				l.pos += length + len("/**/")
			}
		default:
			return
		}
	}
}

// atLineComment reports whether a comment to the end of the line starts here.
// Two hyphens start one only before white space or a control character, so a--1 is a subtraction.
func (l *Lexer) atLineComment() bool {
	if l.at("--") {
		after := l.pos + len("--")
		return after == len(l.src) || l.src[after] <= ' '
	}
	return l.at("#")
}

// scan moves past one token.
func (l *Lexer) scan() (Kind, error) {
	if l.at("/*") {
		return EOF, errOpenComment
	}

	r, size := utf8.DecodeRuneInString(l.src[l.pos:])
	l.pos += size
	switch {
	case r == 0:
		return EOF, errNUL
	case r == '`', r == '"' && (l.AnsiQuotes || l.Dialect == Trino):
		return QuotedName, l.scanQuoted(byte(r), false)
	case r == '\'' && l.Dialect == Trino:
		return Quoted, l.scanTrinoString()
	case r == '\'', r == '"':
		return Quoted, l.scanQuoted(byte(r), true)
	case l.isTypographicQuote(r):
		return Typographic, l.scanTypographic()
	case r == '?':
		return Param, nil
	case r == '@':
		l.skipWhile(func(r rune) bool { return r == '@' || r == '.' || l.isWordRune(r) })
		return Variable, nil
	case isDigit(r):
		l.skipWhile(l.isWordRune)
		return Number, nil
	case l.at("'") && strings.ContainsRune("xXbB", r):
		return Number, l.scanQuotedDigits()
	case l.isWordRune(r):
		l.skipWhile(l.isWordRune)
		return Word, nil
	default:
		return Symbol, nil
	}
}

// scanQuoted moves past the closing quote. A doubled quote does not close the token.
// If backslashes is set, neither does one after a backslash.
func (l *Lexer) scanQuoted(quote byte, backslashes bool) error {
	for i := l.pos; i < len(l.src); i++ {
		c := l.src[i]
		switch {
		case c == '\\' && backslashes:
			i++
		case c == quote && i+1 < len(l.src) && l.src[i+1] == quote:
			i++
		case c == quote:
			l.pos = i + 1
			return nil
		}
	}
	l.pos = len(l.src)
	return errOpenQuote
}

// scanTypographic moves past the next typographic quote of any shape, since languages pair them differently.
func (l *Lexer) scanTypographic() error {
	length := strings.IndexAny(l.src[l.pos:], typographicQuotes)
	if length < 0 {
		return errOpenQuote
	}
	_, size := utf8.DecodeRuneInString(l.src[l.pos+length:])
	l.pos += length + size
	return nil
}

// scanQuotedDigits moves past what follows the letter in x'0a' or b'01'.
func (l *Lexer) scanQuotedDigits() error {
	l.pos++
	l.skipWhile(func(r rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, r) })
	if !l.at("'") {
		return errBadDigits
	}
	l.pos++
	return nil
}

// acceptDelimiter moves past the script's own delimiter, if that comes next.
func (l *Lexer) acceptDelimiter() bool {
	if l.Delimiter == "" || !l.at(l.Delimiter) {
		return false
	}
	l.pos += len(l.Delimiter)
	return true
}

// stopAtDelimiter ends the token just scanned before a delimiter such as $$, which could pass for a part of it.
func (l *Lexer) stopAtDelimiter(t Token) {
	if l.Delimiter == "" {
		return
	}
	if t.Kind == Word || t.Kind == Number || t.Kind == Variable {
		if i := strings.Index(l.src[t.Pos:l.pos], l.Delimiter); i > 0 {
			l.pos = t.Pos + i
		}
	}
}

func (l *Lexer) at(prefix string) bool {
	return strings.HasPrefix(l.src[l.pos:], prefix)
}

func (l *Lexer) skipWhile(ok func(rune) bool) {
	for i, r := range l.src[l.pos:] {
		if !ok(r) {
			l.pos += i
			return
		}
	}
	l.pos = len(l.src)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func (l *Lexer) isBlank(r rune) bool {
	return unicode.IsSpace(r) || l.Typography && r == byteOrderMark
}

func (l *Lexer) isTypographicQuote(r rune) bool {
	return l.Typography && r >= utf8.RuneSelf && strings.ContainsRune(typographicQuotes, r)
}

func (l *Lexer) isWordRune(r rune) bool {
	if r < utf8.RuneSelf {
		isLetter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		return isLetter || isDigit(r) || r == '_' || r == '$'
	}
	if l.Typography {
		return !l.isBlank(r) && !l.isTypographicQuote(r)
	}
	return true
}
