package sqltext

import (
	"errors"
	"strings"
)

// A Dialect says whose rules of quoting a text follows. The lexer respells each string by MySQL's
// rules, so whatever reads it later, such as a queued job, need not know where it came from.
type Dialect uint8

const (
	// MySQL has strings in single or double quotes, with backslash escapes.
	MySQL Dialect = iota
	// Spark is like MySQL, but its strings also have numeric escapes such as \u00e9.
	Spark
	// Trino has names in double quotes and strings without escapes, as Athena does.
	Trino
)

// ErrAmbiguousString is the error for a string that Trino and MySQL would end at different places.
var ErrAmbiguousString = errors.New(`\' ends a string in Trino but not in MySQL; write '' for a quote`)

// scanTrinoString moves past a string in which a backslash is an ordinary character.
// A MySQL driver escapes a quote in a value with a backslash, so a string that the two
// rules end at different places is refused: the rest of the value would run as SQL.
func (l *Lexer) scanTrinoString() error {
	asMySQL := *l
	mysqlErr := asMySQL.scanQuoted('\'', true)
	trinoErr := l.scanQuoted('\'', false)
	if trinoErr != nil && mysqlErr != nil {
		return trinoErr
	}
	if trinoErr != nil || mysqlErr != nil || l.pos != asMySQL.pos {
		return ErrAmbiguousString
	}
	return nil
}

// respell returns a string literal of the dialect as MySQL would spell it.
func (d Dialect) respell(literal string) string {
	if d == MySQL || !strings.Contains(literal, `\`) {
		return literal
	}
	if d == Spark {
		return fromSpark(literal)
	}
	return strings.ReplaceAll(literal, `\`, `\\`)
}
