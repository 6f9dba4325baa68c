package predicate

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sinter/sinter/internal/sqltext"
)

// The parser walks its tree by recursion, and a stack overflow cannot be
// recovered. These bound the tree's depth and still admit a long IN list.
const (
	maxBytes = 1 << 20
	maxDepth = 10_000
)

// normalize respells the Spark SQL that the TiDB parser lacks, drops comments,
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
	var sql strings.Builder
	for i, tok := range tokens {
		var prev, next token
		if i > 0 {
			prev = tokens[i-1]
		}
		if i+1 < len(tokens) {
			next = tokens[i+1]
		}
		if tok.spaced {
			sql.WriteByte(' ')
		}
		sql.WriteString(respell(prev, tok, next, cols))
	}
	return sql.String(), nil
}

// checkShape takes the tokens since the last comma, summed over the open
// parentheses, as a bound on the depth of the tree.
func checkShape(tokens []token) error {
	depth := 0
	open := []int{0}
	for _, tok := range tokens {
		depth++
		if depth > maxDepth {
			return fmt.Errorf("it nests or chains more than %d terms; use IN for a long list", maxDepth)
		}
		switch tok.text {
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

var castTypes = map[string]string{
	"int": "SIGNED", "integer": "SIGNED", "bigint": "SIGNED", "long": "SIGNED",
	"string": "CHAR", "timestamp": "DATETIME",
}

// keywords keep their meaning even in a table that has a column of that name.
var keywords = map[string]bool{
	"and": true, "or": true, "not": true, "in": true, "is": true, "between": true, "like": true, "as": true,
	"null": true, "true": true, "false": true, "interval": true, "current_date": true, "current_timestamp": true,
}

func respell(prev, tok, next token, cols columns) string {
	if tok.text == "==" {
		return "="
	}
	if tok.kind != name {
		return tok.text
	}
	if len(tok.parts) > 1 { // MySQL stops at three parts.
		return sqltext.QuoteName(strings.Join(tok.parts, "."))
	}
	word := strings.ToLower(tok.text)
	switch {
	case strings.EqualFold(prev.text, "as"):
		if mysql, ok := castTypes[word]; ok {
			return mysql
		}
	case prev.kind == number || prev.kind == quoted || prev.text == ")":
		if unit := strings.TrimSuffix(word, "s"); units[unit] != (span{}) {
			return unit
		}
	case !keywords[word] && next.kind != quoted && next.text != "(" && len(cols.matching(word)) > 0:
		return sqltext.QuoteName(tok.text) // MySQL reserves names that Spark does not, such as key and rank.
	}
	return tok.text
}

type tokenKind int

const (
	symbol tokenKind = iota
	name
	number
	quoted
)

type token struct {
	kind   tokenKind
	text   string
	parts  []string // of a name, unquoted
	spaced bool     // follows white space or a comment
}

func tokenize(text string) ([]token, error) {
	var tokens []token
	for {
		rest, err := skipSpace(text)
		if err != nil || rest == "" {
			return tokens, err
		}
		tok, err := nextToken(rest)
		if err != nil {
			return nil, err
		}
		tok.spaced = len(rest) < len(text)
		tokens = append(tokens, tok)
		text = rest[len(tok.text):]
	}
}

func skipSpace(s string) (string, error) {
	for {
		s = strings.TrimLeftFunc(s, unicode.IsSpace)
		switch {
		case strings.HasPrefix(s, "/*"):
			var closed bool
			_, s, closed = strings.Cut(s[2:], "*/")
			if !closed {
				return "", errors.New("a comment is never closed")
			}
		case strings.HasPrefix(s, "#"), strings.HasPrefix(s, "--") && (len(s) == 2 || s[2] <= ' '):
			_, s, _ = strings.Cut(s, "\n")
		default:
			return s, nil
		}
	}
}

func nextToken(s string) (token, error) {
	switch c := s[0]; {
	case c == '\'' || c == '"':
		n, err := quotedLen(s)
		return token{kind: quoted, text: s[:n]}, err
	case '0' <= c && c <= '9':
		return token{kind: number, text: s[:wordLen(s)]}, nil
	case c == '`' || wordLen(s) > 0:
		parts, n, err := dottedName(s)
		return token{kind: name, text: s[:n], parts: parts}, err
	case c < ' ':
		return token{}, fmt.Errorf("it has the control character %q", c)
	case strings.HasPrefix(s, "=="):
		return token{text: s[:2]}, nil
	default:
		return token{text: s[:1]}, nil
	}
}

// quotedLen measures the string or backquoted name that s starts with.
func quotedLen(s string) (int, error) {
	mark := s[0]
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && mark != '`':
			i++
		case s[i] == mark && i+1 < len(s) && s[i+1] == mark:
			i++
		case s[i] == mark:
			return i + 1, nil
		}
	}
	return 0, fmt.Errorf("a %c is never closed", mark)
}

// wordLen measures the unquoted name or number that s starts with.
func wordLen(s string) int {
	for i := range len(s) {
		c := s[i]
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c >= utf8.RuneSelf
		if !letter && c != '_' && c != '$' && (c < '0' || c > '9') {
			return i
		}
	}
	return len(s)
}

// dottedName reads the name that s starts with, and says how many bytes it took.
func dottedName(s string) (parts []string, n int, err error) {
	for {
		rest := s[n:]
		part := rest[:wordLen(rest)]
		n += len(part)
		if strings.HasPrefix(rest, "`") {
			size, err := quotedLen(rest)
			if err != nil {
				return nil, 0, err
			}
			part = strings.ReplaceAll(rest[1:size-1], "``", "`")
			n += size
		}
		if part == "" {
			return nil, 0, errors.New("a part of a name is empty")
		}
		parts = append(parts, part)
		if !strings.HasPrefix(s[n:], ".") {
			return parts, n, nil
		}
		n++
	}
}
