package grammar

import (
	"slices"

	"github.com/sinter/sinter/internal/sqltext"
)

// query consumes the rest of the statement, and returns it as text for Vitess.
func (p *parser) query() string {
	return render(withoutSpareParentheses(p.take(len(p.tokens))))
}

var setOperators = []string{"UNION", "INTERSECT", "EXCEPT"}

// withoutSpareParentheses rewrites a query for Vitess, which takes one pair of parentheses around each
// side of a UNION, and none around a whole query. It leaves any other statement as it is.
func withoutSpareParentheses(tokens []token) []token {
	with := withLength(tokens)
	body := tokens[with:]
	if len(body) == 0 || !body[0].Is("(", "SELECT") {
		return tokens
	}
	if indexOutside(body, setOperators...) >= 0 {
		return slices.Concat(tokens[:with], plainOperands(body))
	}
	n := enclosedLength(body)
	if n < 2 {
		return tokens
	}

	inner := withoutSpareParentheses(body[1 : n-1])
	tail := body[n:]
	// An ORDER BY or a LIMIT after the parentheses applies to the result of those within.
	hasTwoTails := len(tail) > 0 && indexOutside(inner, "ORDER", "LIMIT") >= 0
	if hasTwoTails || with > 0 && startsWith(inner, "WITH") {
		inner = slices.Concat(sqltext.Tokens(" SELECT * FROM ("), inner, sqltext.Tokens(") AS `(query)`"))
	}
	return slices.Concat(tokens[:with], spaced(inner), spaced(tail))
}

// plainOperands leaves one pair of parentheses around each operand of a UNION that has any.
func plainOperands(tokens []token) []token {
	var out []token
	for {
		if n := enclosedLength(tokens); n > 1 {
			out = slices.Concat(out, tokens[:1], withoutSpareParentheses(tokens[1:n-1]), tokens[n-1:n])
			tokens = tokens[n:]
		}
		next := indexOutside(tokens, setOperators...) + 1
		if next == 0 {
			return append(out, tokens...)
		}
		if next < len(tokens) && tokens[next].Is("ALL", "DISTINCT") {
			next++
		}
		out = append(out, tokens[:next]...)
		tokens = tokens[next:]
	}
}

// withLength counts the tokens of the WITH clause that tokens start with, if any.
func withLength(tokens []token) int {
	if !startsWith(tokens, "WITH") {
		return 0
	}
	n := 0
	for {
		as := indexOutside(tokens[n:], "AS")
		if as < 0 {
			return 0
		}
		n += as + 1
		n += enclosedLength(tokens[n:])
		if !startsWith(tokens[n:], ",") {
			return n
		}
	}
}

// indexOutside returns the index of the first of some keywords that no parentheses enclose, or -1.
func indexOutside(tokens []token, keywords ...string) int {
	depth := 0
	for i, t := range tokens {
		switch {
		case t.Is("("):
			depth++
		case t.Is(")"):
			depth--
		case depth == 0 && t.Is(keywords...):
			return i
		}
	}
	return -1
}

// spaced makes sure that the first of some tokens does not run into the one before.
func spaced(tokens []token) []token {
	if len(tokens) > 0 {
		tokens[0].Spaced = true
	}
	return tokens
}
