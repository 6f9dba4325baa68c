// Package sqltext reads and writes the smallest parts of SQL text.
//
// A [Lexer] splits text into tokens. The parsers of statements, predicates and sort orders all
// use it, so they agree on what a comment, a string and a name are. It follows MySQL's rules,
// and its [Options] name every way in which it can depart from them.
//
// [QuoteName], [String] and the functions like them do the reverse: they quote any text so that
// it can stand safely in a statement.
package sqltext
