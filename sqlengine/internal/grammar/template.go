package grammar

import (
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// Template makes a hole of each part of an expression that only the query
// engine can evaluate: of its parameters, variables and subqueries.
func (e Expr) Template() Template {
	text := string(e)
	tokens := sqltext.Tokens(text)
	var template Template
	done := 0 // the offset up to which the text is in the template
	for i := 0; i < len(tokens); i++ {
		n := holeLength(tokens[i:])
		if n == 0 {
			continue
		}
		last := tokens[i+n-1]
		end := last.Pos + len(last.Text)
		template = append(template, Piece{Text: text[done:tokens[i].Pos]}, Piece{Hole: Expr(text[tokens[i].Pos:end])})
		done = end
		i += n - 1
	}
	return append(template, Piece{Text: text[done:]})
}

// holeLength counts the tokens of the parameter, variable or subquery that tokens start with, if any.
func holeLength(tokens []token) int {
	switch {
	case tokens[0].Kind == sqltext.Variable:
		return 1
	case len(tokens) == 1:
		return 0
	case tokens[0].Is(":") && tokens[1].Kind == sqltext.Word && strings.HasPrefix(tokens[1].Text, "v"):
		return 2
	case tokens[0].Is("(") && tokens[1].Is("SELECT", "WITH"):
		return enclosedLength(tokens)
	default:
		return 0
	}
}

// enclosedLength counts the tokens from an opening parenthesis to its closing one. It is 0 if there is none.
func enclosedLength(tokens []token) int {
	depth := 0
	for i, t := range tokens {
		if t.Is("(") {
			depth++
		} else if t.Is(")") {
			depth--
		}
		if depth == 0 {
			return i + 1
		}
	}
	return 0
}
