package grammar

import (
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// A dialect says whose rules of quoting a statement follows. The lexer respells
// strings by MySQL's rules and render does so with names, so whatever reads the
// text later, a queued job too, need not know where it came from.
type dialect uint8

const (
	mysqlDialect dialect = iota
	// In Spark's dialect, strings also have numeric escapes.
	sparkDialect
	// In Trino's and Athena's dialect, "x" is a name and strings have no escapes.
	trinoDialect
)

// peekDialect tells a statement's dialect by its first words. It consumes nothing,
// and leaves errors to be found when the statement is read.
func (l *lexer) peekDialect() dialect {
	ahead := *l
	ahead.dialect = trinoDialect // The table's name may be in double quotes.
	next := func() token {
		t, err := ahead.next()
		if err != nil {
			return token{}
		}
		return t
	}
	verb := next()
	if verb.is("EXPLAIN", "DESCRIBE", "DESC") {
		verb = next()
	}
	switch {
	case verb.is("CALL"):
		return sparkDialect
	case verb.is("OPTIMIZE") && !next().is("TABLE"):
		return trinoDialect
	case verb.is("ALTER") && next().is("TABLE"):
		for next().isName() {
			after := next()
			if after.is("EXECUTE") {
				return trinoDialect
			}
			if !after.is(".") {
				break
			}
		}
	}
	return mysqlDialect
}

// scanTrinoString moves past a string in which a backslash is an ordinary character.
// A MySQL driver escapes a quote in a value with a backslash, so a string that the two
// rules end at different places is refused: the rest of the value would run as SQL.
func (l *lexer) scanTrinoString() (problem string) {
	asMySQL := *l
	mysqlProblem := asMySQL.scanQuoted('\'', true)
	problem = l.scanQuoted('\'', false)
	if problem != mysqlProblem || problem == "" && l.pos != asMySQL.pos {
		return `\' ends a string in Trino but not in MySQL; write '' for a quote, or use a parameter or ALTER TABLE ... COMPACT`
	}
	return problem
}

// respell returns a string literal of the dialect as MySQL would spell it.
func (d dialect) respell(literal string) string {
	switch {
	case !strings.Contains(literal, `\`):
		return literal
	case d == sparkDialect:
		return sqltext.FromSpark(literal)
	case d == trinoDialect:
		return strings.ReplaceAll(literal, `\`, `\\`)
	}
	return literal
}

// respellTrinoPatterns keeps the backslashes in patterns of LIKE ordinary. Trino
// has no escape character unless ESCAPE names one, while MySQL's is the backslash.
func respellTrinoPatterns(tokens []token) {
	for i := 1; i < len(tokens); i++ {
		namesEscape := i+1 < len(tokens) && tokens[i+1].is("ESCAPE")
		if tokens[i-1].is("LIKE") && tokens[i].kind == text && !namesEscape {
			tokens[i].src = sqltext.String(strings.ReplaceAll(tokens[i].value(), `\`, `\\`))
		}
	}
}
