package predicate

import (
	"errors"
	"fmt"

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
		if part.Value() == "" {
			return nil, errors.New("a part of a name is empty")
		}
		parts = append(parts, part.Value())
		if !acceptAdjacent(lexer, ".") {
			return parts, nil
		}

		var err error
		part, err = lexer.NamePart()
		if err != nil {
			return nil, err
		}
	}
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
