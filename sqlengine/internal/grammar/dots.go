package grammar

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// markNameParts keeps the rest of the grammar from taking the parts of a name such as t.from for keywords.
func markNameParts(tokens []token) {
	for i := range tokens {
		if sqltext.IsNamePart(tokens, i) {
			tokens[i].Kind = sqltext.NamePart
		}
	}
}

// adoptDoubleQuotes reads a statement with the standard's quotes if it has a name such as "db"."t", which
// MySQL would refuse. All its double quotes then enclose names, so that "region" <> 'west' compares no two strings.
func adoptDoubleQuotes(tokens []token) error {
	if !hasDoubleQuotedName(tokens) {
		return nil
	}
	for i, t := range tokens {
		const advice = "a statement with names in double quotes is read as Trino's, " +
			"where %s means something else than in MySQL; %s, or put the names in backquotes"
		switch {
		case t.Kind == sqltext.Quoted && strings.Contains(t.Text, `\`):
			return fault.Errorf(fault.ErrInvalid, advice, "a backslash", "use a parameter")
		case startsWith(tokens[i:], "|", "|"):
			return fault.Errorf(fault.ErrInvalid, advice, "||", "use CONCAT or OR")
		case isDoubleQuoted(t):
			tokens[i].Kind = sqltext.QuotedName
		}
	}
	return nil
}

func isDoubleQuoted(t token) bool { return t.Kind == sqltext.Quoted && t.Text[0] == '"' }

// hasDoubleQuotedName reports whether double quotes stand beside a dot, or where a table or a database must be named.
func hasDoubleQuotedName(tokens []token) bool {
	if !slices.ContainsFunc(tokens, isDoubleQuoted) || tokens[0].Is("SET") { // SET takes a variable's name in quotes.
		return false
	}
	clauses := []clause{{}}
	expected := false
	for i, t := range tokens {
		besideDot := i > 1 && tokens[i-1].Is(".") && !tokens[i-2].IsInteger() || startsWith(tokens[i+1:], ".")
		if isDoubleQuoted(t) && (expected || besideDot) {
			return true
		}
		switch {
		case t.Is("("):
			clauses = append(clauses, clause{})
			expected = false
		case t.Is(")") && len(clauses) > 1:
			clauses = clauses[:len(clauses)-1]
			expected = false
		default:
			isVerb := i == 0 && t.Is("USE", "DESCRIBE", "DESC", "TRUNCATE")
			isObject := i > 0 && t.Is("TABLE", "DATABASE", "SCHEMA", "EXISTS") && !tokens[0].Is("SELECT", "WITH")
			expected = clauses[len(clauses)-1].startsTable(t) || isVerb || isObject
		}
	}
	return false
}
