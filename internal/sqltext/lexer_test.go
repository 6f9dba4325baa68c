package sqltext

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// lex returns the tokens up to the end of text, or up to and including the one that has an error.
func lex(text string, opts Options) ([]Token, error) {
	lexer := NewLexer(text, opts)
	var tokens []Token
	for {
		t, err := lexer.Next()
		if err != nil {
			return append(tokens, t), err
		}
		if t.Kind == EOF {
			return tokens, nil
		}
		tokens = append(tokens, t)
	}
}

func TestTokens(t *testing.T) {
	tokens, err := lex("a.`b` /* c */'d'1e3 ?@@e.f x'0a' # g", Options{})
	require.NoError(t, err)
	require.Equal(t, []Token{
		{Kind: Word, Pos: 0, Text: "a"},
		{Kind: Symbol, Pos: 1, Text: "."},
		{Kind: QuotedName, Pos: 2, Text: "`b`"},
		{Kind: Quoted, Pos: 13, Text: "'d'", Spaced: true},
		{Kind: Number, Pos: 16, Text: "1e3"},
		{Kind: Param, Pos: 20, Text: "?", Spaced: true},
		{Kind: Variable, Pos: 21, Text: "@@e.f"},
		{Kind: Number, Pos: 27, Text: "x'0a'", Spaced: true},
	}, tokens)
}

func TestOptions(t *testing.T) {
	for _, c := range []struct {
		text    string
		opts    Options
		with    []string // the values of the tokens with opts
		without []string // and with no options
	}{
		{`'\u00e9\n'`, Options{Dialect: Spark}, []string{"é\n"}, []string{"u00e9\n"}},
		{`'a\n' "b\n"`, Options{Dialect: Trino}, []string{`a\n`, `b\n`}, []string{"a\n", "b\n"}},
		{`"a""\n"`, Options{AnsiQuotes: true}, []string{`a"\n`}, []string{"a\"\n"}},
		{"a /*!40101 b */ -- c", Options{ExecutableComments: true}, []string{"a", "b"}, []string{"a"}},
		{"\uFEFFa\u00a0«b»", Options{Typography: true}, []string{"a", "b"}, []string{"\uFEFFa\u00a0«b»"}},
		{"a$$ '$$'", Options{Delimiter: "$$"}, []string{"a", ";", "$$"}, []string{"a$$", "$$"}},
	} {
		for opts, want := range map[Options][]string{c.opts: c.with, {}: c.without} {
			tokens, err := lex(c.text, opts)
			require.NoError(t, err, c.text)
			var values []string
			for _, token := range tokens {
				values = append(values, token.Value())
			}
			require.Equal(t, want, values, "%s with %+v", c.text, opts)
		}
	}
}

func TestErrorsSayWhereTheyStart(t *testing.T) {
	for text, want := range map[string]error{
		"a 'b":        errOpenQuote,
		"a `b":        errOpenQuote,
		"a ‘b":        errOpenQuote,
		"a /* b":      errOpenComment,
		"a \x00":      errNUL,
		"a x'no'":     errBadDigits,
		`a 'b\' OR '`: ErrAmbiguousString,
	} {
		tokens, err := lex(text, Options{Dialect: Trino, Typography: true})
		require.ErrorIs(t, err, want, text)
		require.Equal(t, Token{Kind: EOF, Pos: 2, Spaced: true}, tokens[1], text)
	}
}
