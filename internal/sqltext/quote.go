package sqltext

import (
	"regexp"
	"strings"
)

var (
	bareName      = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	stringEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\x00", `\0`)
	lineEscaper   = strings.NewReplacer("\n", `\n`, "\r", `\r`)
)

// QuoteName puts each part of a name in backquotes, and joins the parts with dots.
// MySQL and Spark read the result alike.
func QuoteName(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = "`" + strings.ReplaceAll(part, "`", "``") + "`"
	}
	return strings.Join(quoted, ".")
}

// Name writes one part of a name for a procedure's argument, in backquotes only if its characters need them.
// It leaves keywords bare, so a name in a statement needs [QuoteName].
func Name(part string) string {
	if bareName.MatchString(part) {
		return part
	}
	return QuoteName(part)
}

// Table writes "database.table" for a procedure's argument, with each part as [Name] writes it.
func Table(database, table string) string {
	return Name(database) + "." + Name(table)
}

// String returns text as a MySQL string literal.
func String(text string) string {
	return "'" + stringEscaper.Replace(text) + "'"
}

// OneLineString is like [String], but also escapes line breaks.
func OneLineString(text string) string {
	return lineEscaper.Replace(String(text))
}
