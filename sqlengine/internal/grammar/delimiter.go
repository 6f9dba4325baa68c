package grammar

import "regexp"

var delimiterLine = regexp.MustCompile(`(?i)^DELIMITER[ \t]+(\S+)[^\n]*`)

// SkipDelimiters returns a script without the DELIMITER lines that it starts with, and the
// Options.Delimiter that then holds. DELIMITER is a command of the client, so Parse does not know it.
func SkipDelimiters(text, delimiter string) (rest, newDelimiter string) {
	for {
		lexer := newScript(text, Options{Delimiter: delimiter}).lexer
		lexer.SkipEmptyStatements()
		next := text[lexer.Offset():]

		match := delimiterLine.FindStringSubmatch(next)
		if match == nil {
			return text, delimiter
		}
		text = next[len(match[0]):]
		delimiter = match[1]
	}
}
