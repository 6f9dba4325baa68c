package grammar

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

var ownPrefixes = []string{"sinter.", "holodesk.", "compaction_"}

// ownVariable reports whether a system variable is Sinter's, or a misspelling of one that is.
func ownVariable(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(ownPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// scopes says which of MySQL's scopes are global. Sinter's globals always persist.
var scopes = map[string]bool{"session": false, "local": false, "global": true, "persist": true}

// ParseVariable reads @@[scope.]name, and reports whether it is one of Sinter's.
func ParseVariable(text string) (Variable, bool) {
	name, isSystem := strings.CutPrefix(text, "@@")
	v := Variable{Name: name}
	if !isSystem {
		return v, false
	}
	scope, rest, _ := strings.Cut(name, ".")
	if global, known := scopes[strings.ToLower(scope)]; known {
		v = Variable{Name: rest, Global: global}
	}
	return v, ownVariable(v.Name)
}

// joinName reads a name with dots and hyphens, such as sinter.a-b, from the first tokens, and returns
// how many it took. A hyphen is a minus in a name with underscores, or before anything but a word.
func joinName(tokens []token) (name string, n int) {
	name = tokens[0].Value()
	for n = 1; n < len(tokens) && !tokens[n].Spaced; n++ {
		t := tokens[n]
		beforeWord := n+1 < len(tokens) && isBare(tokens[n+1]) && !tokens[n+1].Spaced
		isHyphen := t.Is("-") && beforeWord && !strings.Contains(name, "_")
		lastByte := name[max(len(name)-1, 0):]
		isPart := t.IsName() && strings.ContainsAny(lastByte, "@.-")
		if !isHyphen && !isPart && !t.Is(".") {
			break
		}
		name += t.Value()
	}
	return name, n
}

// wrappedVariable matches a variable as joinVariables passes it on. A MySQL parser cannot read the
// names of Sinter's variables, so each becomes coalesce(`@@name`), and its value is put in later.
// The call keeps it a value wherever it stands: a bare number after ORDER BY would mean a column.
var wrappedVariable = regexp.MustCompile("coalesce\\(`(@@[^`]*)`\\)")

// Unwrap restores the variables in a piece of an Expr or Ordinary.
func Unwrap(text string) string {
	return wrappedVariable.ReplaceAllString(text, "$1")
}

// joinVariables makes one token of each use of Sinter's system variables.
func joinVariables(tokens []token) []token {
	out := tokens[:0]
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		if t.Kind == sqltext.Variable {
			name, n := joinName(tokens[i:])
			if _, ok := ParseVariable(name); ok {
				t.Text = "coalesce(" + sqltext.QuoteName(name) + ")"
				if len(out) > 0 && out[len(out)-1].Kind != sqltext.Symbol {
					t.Spaced = true // Keep "coalesce" apart from the word before it.
				}
				i += n - 1
			}
		}
		out = append(out, t)
	}
	return out
}

// set parses a SET. One that assigns none of Sinter's variables is Ordinary.
func (p *parser) set() Node {
	whole := p.tokens
	p.expect("SET")
	n := &Set{}
	var scope string // As in MySQL, a scope holds until the next one.
	var others []string
	p.commaList(func() {
		if _, ok := scopes[strings.ToLower(p.peek(0).Text)]; ok {
			scope = strings.ToLower(p.next().Text)
		}
		v, own := p.assignedVariable(scopes[scope])
		switch {
		case own:
			n.Assignments = append(n.Assignments, Assignment{Variable: v, Value: p.setting()})
		case p.peek(0).IsName() && p.peek(1).Is("=", ":"):
			others = append(others, cmp.Or(scope, "session")+" "+string(p.expr()))
		default:
			others = append(others, string(p.expr()))
		}
	})

	if len(n.Assignments) == 0 {
		// Start again, and leave the statement and its errors to the MySQL parser.
		p.tokens = whole
		p.err = nil
		return p.ordinary()
	}
	if len(others) > 0 {
		n.Others = &Ordinary{Verb: "SET", SQL: "SET " + strings.Join(others, ", ")}
	}
	return n
}

// assignedVariable consumes the name of one of Sinter's variables, if it comes next.
func (p *parser) assignedVariable(global bool) (Variable, bool) {
	t := p.peek(0)
	if v, ok := ParseVariable(Unwrap(t.Text)); ok {
		p.skip(1)
		return v, true
	}
	if !t.IsName() && t.Kind != sqltext.Quoted {
		return Variable{}, false
	}
	name, n := joinName(p.tokens)
	if !ownVariable(name) {
		return Variable{}, false
	}
	p.skip(n)
	return Variable{Name: name, Global: global}, true
}

// setting parses "= value", where a lone word such as OFF or 30s stands for itself.
func (p *parser) setting() Expr {
	if !p.accept(":", "=") {
		p.expect("=")
	}
	t := p.peek(0)
	lone := len(p.tokens) == 1 || p.peek(1).Is(",")
	switch {
	case lone && p.accept("DEFAULT"):
		return ""
	case lone && t.IsName() && !t.Is("NULL"):
		return Expr(sqltext.String(p.next().Value()))
	default:
		return p.expr()
	}
}
