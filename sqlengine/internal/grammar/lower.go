package grammar

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// AssignFunction is what "@name := value" within an expression becomes, as in f('name', value).
const AssignFunction = "assign_user_variable"

// lower respells the MySQL that drivers and tools send and vitess's parser lacks.
func lower(tokens []token) []token {
	if len(tokens) > 2 && tokens[0].is("SHOW") &&
		(tokens[1].is("STORAGE") && tokens[2].is("ENGINES") || tokens[1].is("FULL") && tokens[2].is("TRIGGERS")) {
		return slices.Delete(tokens, 1, 2)
	}
	if len(tokens) > 1 && tokens[0].is("SHOW") && tokens[1].is("SCHEMAS") {
		tokens[1].src = "DATABASES"
	}
	for i := 2; i < len(tokens) && tokens[0].is("SET"); i++ {
		if tokens[i].is("BINARY") && tokens[i-1].is("=") && (i+1 == len(tokens) || tokens[i+1].is(",")) {
			tokens[i].kind = text
			tokens[i].src = "'binary'"
		}
	}
	return lowerAssignments(dropEscapes(tokens))
}

// escapeWords has what stays of the word that opens one of ODBC's escapes, such as {d '2024-01-31'}.
var escapeWords = map[string]string{
	"d": "DATE", "t": "TIME", "ts": "TIMESTAMP", "escape": "ESCAPE", "call": "CALL", "fn": "", "oj": "",
}

func dropEscapes(tokens []token) []token {
	out := tokens[:0]
	open := 0
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		var kept string
		var opens bool
		if t.is("{") && i+2 < len(tokens) {
			kept, opens = escapeWords[strings.ToLower(tokens[i+1].src)]
		}
		switch {
		case opens:
			open++
			i++
			tokens[i+1].spaced = true
			if kept != "" {
				out = append(out, token{kind: word, spaced: true, pos: t.pos, src: kept})
			}
		case t.is("}") && open > 0:
			open--
			if i+1 < len(tokens) {
				tokens[i+1].spaced = true
			}
		default:
			out = append(out, t)
		}
	}
	return out
}

func lowerAssignments(tokens []token) []token {
	if !slices.ContainsFunc(tokens, func(t token) bool { return t.is(":") }) {
		return tokens
	}
	var out []token
	closing := map[int]int{} // how many calls end with the token at an index
	for i, depth := 0, 0; i < len(tokens); i++ {
		t := tokens[i]
		depth += nesting(t)
		isTarget := tokens[0].is("SET") && depth == 0 && (i == 1 || i > 0 && tokens[i-1].is(","))
		if isTarget || !isAssignment(tokens[i:]) {
			out = append(out, t)
		} else {
			out = append(out,
				token{kind: word, spaced: true, pos: t.pos, src: AssignFunction}, token{kind: symbol, pos: t.pos, src: "("},
				token{kind: text, pos: t.pos, src: sqltext.String(t.src[1:])}, token{kind: symbol, pos: t.pos, src: ","})
			i += 2
			closing[i+expressionLength(tokens[i+1:])]++
		}
		for range closing[i] {
			out = append(out, token{kind: symbol, pos: t.pos, src: ")"})
		}
	}
	return out
}

func isAssignment(tokens []token) bool {
	return len(tokens) > 2 && tokens[0].kind == variable && !strings.HasPrefix(tokens[0].src, "@@") &&
		tokens[1].is(":") && tokens[2].is("=")
}

func nesting(t token) int {
	switch {
	case t.is("(", "CASE"):
		return 1
	case t.is(")", "END"):
		return -1
	default:
		return 0
	}
}

// expressionLength counts the tokens of the expression that they start with. It
// ends at the first word after an operand that is no operator: an alias or a keyword.
func expressionLength(tokens []token) int {
	depth := 0
	units := 0
	afterOperand := false
	for i, t := range tokens {
		switch {
		case depth > 0, t.is("(", "CASE"):
			depth = depth + nesting(t)
			afterOperand = true
		case t.is(",", ")"):
			return i
		case t.is("INTERVAL"):
			units++
		case t.kind == symbol, t.is(operatorWords...),
			t.is("DATE", "TIME", "TIMESTAMP") && !afterOperand && i+1 < len(tokens) && tokens[i+1].kind == text:
			afterOperand = false
		case !afterOperand:
			afterOperand = true
		case units > 0:
			units--
		default:
			return i
		}
	}
	return len(tokens)
}

var operatorWords = []string{
	"AND", "BETWEEN", "BINARY", "COLLATE", "DIV", "ESCAPE", "IN", "IS", "LIKE", "MOD", "NOT", "OR", "OVER", "REGEXP", "RLIKE", "XOR",
}
