package grammar

import (
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// dialectOf tells by its first words whose rules of quoting a statement follows: CALL is Spark's,
// ALTER TABLE ... EXECUTE is Trino's, and Athena and Dremio follow Trino's in OPTIMIZE and VACUUM. It
// reads from a copy of the lexer, and leaves errors to be found when the statement is read.
func dialectOf(lexer sqltext.Lexer) sqltext.Dialect {
	lexer.Dialect = sqltext.Trino // The table's name may be in double quotes.
	next := func() token {
		t, _ := lexer.Next() // An error gives an EOF token, which matches nothing below.
		return t
	}

	verb := next()
	if verb.Is("EXPLAIN", "DESCRIBE", "DESC") {
		verb = next()
	}
	switch {
	case verb.Is("CALL"):
		return sqltext.Spark
	case verb.Is("OPTIMIZE", "VACUUM"):
		return sqltext.Trino
	case verb.Is("ALTER") && next().Is("TABLE"):
		for next().IsName() {
			after := next()
			if after.Is("EXECUTE") {
				return sqltext.Trino
			}
			if !after.Is(".") {
				break
			}
		}
	}
	return sqltext.MySQL
}

// respellTrinoPatterns keeps the backslashes in patterns of LIKE ordinary. Trino
// has no escape character unless ESCAPE names one, while MySQL's is the backslash.
func respellTrinoPatterns(tokens []token) {
	for i := 1; i < len(tokens); i++ {
		isPattern := tokens[i-1].Is("LIKE") && tokens[i].Kind == sqltext.Quoted
		if isPattern && !startsWith(tokens[i+1:], "ESCAPE") {
			pattern := strings.ReplaceAll(tokens[i].Value(), `\`, `\\`)
			tokens[i].Text = sqltext.String(pattern)
		}
	}
}
