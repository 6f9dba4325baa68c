// Package sqltext writes users' names into the statements that Sinter recommends or runs for them.
package sqltext

import (
	"regexp"
	"strings"
)

var (
	plain   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	escaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)
)

// Name returns one part of a name as a procedure's argument has it: in
// backquotes if it needs them. Keywords need none there.
func Name(part string) string {
	if plain.MatchString(part) {
		return part
	}
	return "`" + strings.ReplaceAll(part, "`", "``") + "`"
}

// Table returns a table's name, with its database's.
func Table(database, table string) string { return Name(database) + "." + Name(table) }

// String returns a string literal.
func String(text string) string { return "'" + escaper.Replace(text) + "'" }
