package predicate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// A token is one of the lexer's, except that a dotted name is one token, and so is "==".
type token struct {
	sqltext.Token
	parts []string // the parts of a name, without their quotes; nil for any other token
}

// tokenize splits a predicate into tokens, and drops its comments.
func tokenize(text string) ([]token, error) {
	lexer := sqltext.NewLexer(text, sqltext.Options{})
	var tokens []token
	for {
		next, err := lexer.Next()
		if err != nil {
			return nil, fmt.Errorf("%w at %.40q", err, text[next.Pos:])
		}

		tok := token{Token: next}
		switch {
		case tok.Kind == sqltext.EOF:
			return tokens, nil
		case tok.Kind == sqltext.Word, tok.Kind == sqltext.QuotedName:
			tok.parts, err = dottedName(lexer, next)
			if err != nil {
				return nil, err
			}
			tok.Text = text[tok.Pos:lexer.Offset()]
		case tok.Is("=") && acceptAdjacent(lexer, "="):
			tok.Text = "=="
		case tok.Text[0] < ' ':
			return nil, fmt.Errorf("it has the control character %q", tok.Text[0])
		}
		tokens = append(tokens, tok)
	}
}

// dottedName reads the rest of a name whose first part has been read. No space may stand around a dot.
func dottedName(lexer *sqltext.Lexer, part sqltext.Token) ([]string, error) {
	var parts []string
	for {
		if !isNamePart(part) {
			return nil, errEmptyPart
		}
		parts = append(parts, part.Value())
		if !acceptAdjacent(lexer, ".") {
			return parts, nil
		}

		var err error
		part, err = lexer.Next()
		if err != nil {
			return nil, err
		}
		if part.Spaced {
			return nil, errEmptyPart
		}
	}
}

var errEmptyPart = errors.New("a part of a name is empty")

// isNamePart reports whether t can be a part of a dotted name, as the 2024 in db.2024 can.
func isNamePart(t sqltext.Token) bool {
	if t.Kind == sqltext.Number {
		return !strings.HasSuffix(t.Text, "'") // The lexer counts x'0a' as a number.
	}
	return t.IsName() && t.Value() != ""
}

// acceptAdjacent reads a symbol, if it comes next with no space before it.
func acceptAdjacent(lexer *sqltext.Lexer, symbol string) bool {
	next := lexer.Peek()
	if next.Spaced || !next.Is(symbol) {
		return false
	}
	_, err := lexer.Next()
	return err == nil
}
