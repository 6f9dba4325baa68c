package grammar

import (
	"errors"
	"regexp"
	"strings"
)

// secretStart matches the words after which a password may follow. It also does
// so within a string, which PREPARE may be given.
var secretStart = regexp.MustCompile(`(?is)\b(IDENTIFIED\b|SET(\s|/\*.*?\*/)+PASSWORD\b|(CREATE|ALTER)\s+USER\b)`)

// Redact cuts a statement short of any password.
func Redact(text string) string {
	// The regular expression is slow on a long statement, so look for its words first.
	lower := strings.ToLower(text)
	mayHaveSecret := strings.Contains(lower, "identified") ||
		strings.Contains(lower, "password") ||
		strings.Contains(lower, "user")
	if !mayHaveSecret {
		return text
	}

	if at := secretStart.FindStringIndex(text); at != nil {
		return text[:at[1]] + " <redacted>"
	}
	return text
}

// hideSecrets keeps a syntax error from quoting a password, which may also be in the next statement.
func (s *script) hideSecrets(err error) error {
	var syntax *SyntaxError
	if !errors.As(err, &syntax) || syntax.Near == "" {
		return err
	}

	const lookAhead = 200
	end := min(s.lexer.Offset()+lookAhead, len(s.text))
	if secretStart.MatchString(s.text[s.start:end]) {
		syntax.Near = "<redacted>"
	}
	return err
}
