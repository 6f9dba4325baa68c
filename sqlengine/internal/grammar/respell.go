package grammar

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// AssignFunction is the function that stands for an assignment within an expression:
// "@name := value" becomes assign_user_variable('name', value).
const AssignFunction = "assign_user_variable"

// respellForVitess rewrites the MySQL that drivers and tools send and that Vitess, the query
// engine's parser, lacks. It may change tokens in place.
func respellForVitess(tokens []token) []token {
	switch {
	case startsWith(tokens, "SHOW", "STORAGE", "ENGINES"), startsWith(tokens, "SHOW", "FULL", "TRIGGERS"):
		return slices.Delete(tokens, 1, 2)
	case startsWith(tokens, "SHOW", "SCHEMAS"):
		tokens[1].Text = "DATABASES"
	case startsWith(tokens, "SET"):
		quoteBinaryCharset(tokens)
	}
	return respellAssignments(dropODBCEscapes(tokens))
}

// quoteBinaryCharset makes a string of the keyword in "SET character_set_results = binary".
func quoteBinaryCharset(tokens []token) {
	for i := 2; i < len(tokens); i++ {
		endsValue := i+1 == len(tokens) || tokens[i+1].Is(",")
		if endsValue && startsWith(tokens[i-1:], "=", "BINARY") {
			tokens[i].Kind = sqltext.Quoted
			tokens[i].Text = "'binary'"
		}
	}
}

// odbcEscapes maps the word that opens one of ODBC's escapes, such as {d '2024-01-31'}, to its replacement.
var odbcEscapes = map[string]string{
	"d": "DATE", "t": "TIME", "ts": "TIMESTAMP", "escape": "ESCAPE", "call": "CALL", "fn": "", "oj": "",
}

// dropODBCEscapes removes the braces of ODBC's escapes, so that {d '2024-01-31'} becomes DATE '2024-01-31'.
func dropODBCEscapes(tokens []token) []token {
	out := tokens[:0]
	open := 0
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		var kept string
		var opens bool
		if t.Is("{") && i+2 < len(tokens) {
			kept, opens = odbcEscapes[strings.ToLower(tokens[i+1].Text)]
		}
		switch {
		case opens:
			open++
			i++
			tokens[i+1].Spaced = true
			if kept != "" {
				out = append(out, token{Kind: sqltext.Word, Spaced: true, Pos: t.Pos, Text: kept})
			}
		case t.Is("}") && open > 0:
			open--
			if i+1 < len(tokens) {
				tokens[i+1].Spaced = true
			}
		default:
			out = append(out, t)
		}
	}
	return out
}

// respellAssignments turns each "@name := value" within an expression into a call of AssignFunction.
func respellAssignments(tokens []token) []token {
	if !slices.ContainsFunc(tokens, func(t token) bool { return t.Is(":") }) {
		return tokens
	}

	var out []token
	closing := map[int]int{} // how many calls end with the token at an index
	isSet := tokens[0].Is("SET")
	depth := 0
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		depth += depthChange(t)

		// The assignments that make up a SET statement stay as they are.
		startsItem := i == 1 || i > 0 && tokens[i-1].Is(",")
		isTargetOfSet := isSet && depth == 0 && startsItem
		if isTargetOfSet || !startsAssignment(tokens[i:]) {
			out = append(out, t)
		} else {
			out = append(out,
				token{Kind: sqltext.Word, Spaced: true, Pos: t.Pos, Text: AssignFunction},
				token{Kind: sqltext.Symbol, Pos: t.Pos, Text: "("},
				token{Kind: sqltext.Quoted, Pos: t.Pos, Text: sqltext.String(t.Text[1:])},
				token{Kind: sqltext.Symbol, Pos: t.Pos, Text: ","})
			i += 2 // Skip the ":" and the "=".
			closing[i+expressionLength(tokens[i+1:])]++
		}

		for range closing[i] {
			out = append(out, token{Kind: sqltext.Symbol, Pos: t.Pos, Text: ")"})
		}
	}
	return out
}

func startsAssignment(tokens []token) bool {
	return len(tokens) > 0 && isUserVariable(tokens[0]) && startsWith(tokens[1:], ":", "=")
}

// isUserVariable reports whether t is a @name, as opposed to a system variable's @@name.
func isUserVariable(t token) bool {
	return t.Kind == sqltext.Variable && !strings.HasPrefix(t.Text, "@@")
}

// depthChange returns 1 for a token that opens a nested expression, and -1 for one that closes it.
func depthChange(t token) int {
	switch {
	case t.Is("(", "CASE"):
		return 1
	case t.Is(")", "END"):
		return -1
	default:
		return 0
	}
}

// expressionLength counts the tokens of the expression that they start with. It
// ends at the first word after an operand that is no operator: an alias or a keyword.
func expressionLength(tokens []token) int {
	depth := 0
	units := 0 // INTERVALs whose unit, such as DAY, is still to come
	afterOperand := false
	for i, t := range tokens {
		switch {
		case depth > 0, t.Is("(", "CASE"):
			depth += depthChange(t)
			afterOperand = true
		case t.Is(",", ")"):
			return i
		case t.Is("INTERVAL"):
			units++
		case t.Kind == sqltext.Symbol, t.Is(operatorWords...), !afterOperand && startsTimeLiteral(tokens[i:]):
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

// startsTimeLiteral reports whether tokens start with a literal such as DATE '2024-01-31'.
func startsTimeLiteral(tokens []token) bool {
	return len(tokens) > 1 && tokens[0].Is("DATE", "TIME", "TIMESTAMP") && tokens[1].Kind == sqltext.Quoted
}

var operatorWords = []string{
	"AND", "BETWEEN", "BINARY", "COLLATE", "DIV", "ESCAPE", "IN", "IS", "LIKE", "MOD", "NOT", "OR", "OVER",
	"REGEXP", "RLIKE", "XOR",
}
