package predicate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// TiDB's parser walks its tree by recursion, and a Go program cannot recover from a stack
// overflow. These limits bound the tree's depth, and still admit a long IN list.
const (
	maxBytes = 1 << 20
	maxDepth = 10_000
)

// normalize respells the SQL of other engines that the TiDB parser lacks, drops comments,
// and rejects text that is unbalanced or too deep to parse safely.
func normalize(text string, cols columns) (string, error) {
	if len(text) > maxBytes {
		return "", fmt.Errorf("it is longer than %d bytes", maxBytes)
	}
	tokens, err := tokenize(text)
	if err != nil {
		return "", err
	}
	if len(tokens) == 0 {
		return "", fmt.Errorf("it is empty; %s", supported)
	}
	if err := checkShape(tokens); err != nil {
		return "", err
	}

	tokens = respellTimes(tokens)
	var sql strings.Builder
	for i, tok := range tokens {
		var prev, next token
		if i > 0 {
			prev = tokens[i-1]
		}
		if i+1 < len(tokens) {
			next = tokens[i+1]
		}
		if tok.Spaced {
			sql.WriteByte(' ')
		}
		sql.WriteString(respell(prev, tok, next, cols))
	}
	return sql.String(), nil
}

// checkShape checks that the tokens are one expression, with balanced parentheses, that is not too deep.
// As a bound on the depth, it counts the tokens since the last comma, summed over the open parentheses.
func checkShape(tokens []token) error {
	depth := 0
	open := []int{0} // the depth at each open parenthesis
	for _, tok := range tokens {
		depth++
		if depth > maxDepth {
			return fmt.Errorf("it nests or chains more than %d terms; use IN for a long list", maxDepth)
		}
		switch tok.Text {
		case "(":
			open = append(open, depth)
		case ",":
			depth = open[len(open)-1]
		case ")":
			if len(open) == 1 {
				return errors.New("a parenthesis is closed that was never opened")
			}
			depth = open[len(open)-1]
			open = open[:len(open)-1]
		case ";":
			return errors.New("a semicolon is not allowed; give one condition")
		}
	}
	if len(open) > 1 {
		return errors.New("a parenthesis is never closed")
	}
	return nil
}

// castTypes maps other engines' types in a CAST to MySQL's.
var castTypes = map[string]string{
	"int": "SIGNED", "integer": "SIGNED", "bigint": "SIGNED", "long": "SIGNED",
	"string": "CHAR", "varchar": "CHAR",
}

// keywords keep their meaning even in a table that has a column of that name.
var keywords = map[string]bool{
	"and": true, "or": true, "not": true, "in": true, "is": true, "between": true, "like": true, "as": true,
	"null": true, "true": true, "false": true, "interval": true, "current_date": true, "current_timestamp": true,
	"escape": true, "from": true,
}

// respell returns a token as MySQL would spell it between its two neighbours.
func respell(prev, tok, next token, cols columns) string {
	switch {
	case tok.Text == "==":
		return "="
	case tok.parts == nil:
		return tok.Text
	case len(tok.parts) > 1:
		// MySQL allows only three parts, and structs can nest deeper. So the path becomes one name.
		return sqltext.QuoteName(strings.Join(tok.parts, "."))
	}

	word := strings.ToLower(tok.Text)
	startsLiteralOrCall := next.Kind == sqltext.Quoted || next.Text == "("
	isUnit := next.Is("FROM") // as in EXTRACT(YEAR FROM ts)
	switch {
	case strings.EqualFold(prev.Text, "as"):
		if mysql, ok := castTypes[word]; ok {
			return mysql
		}
	case !keywords[word] && !startsLiteralOrCall && !isUnit && len(cols.matching(word)) > 0:
		return sqltext.QuoteName(tok.Text) // MySQL reserves names that Spark does not, such as key and rank.
	}
	return tok.Text
}
