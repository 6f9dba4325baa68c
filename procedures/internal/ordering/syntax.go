package ordering

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/apache/iceberg-go/table"
)

// A term is a column or a call, with its direction.
type term struct {
	function  string // in lower case; empty for a bare column
	columns   [][]string
	numbers   []string
	direction table.SortDirection
	nulls     table.NullOrder
}

// A parser consumes the text of an order. It keeps its first error.
type parser struct {
	rest string
	err  error
}

func parseTerms(text string) (terms []term, _ error) {
	p := &parser{rest: text}
	parenthesized := p.symbol("(")
	for more := true; more; more = p.symbol(",") {
		terms = append(terms, p.term())
	}
	if parenthesized && !p.symbol(")") {
		p.expected("a comma or )")
	}
	p.skipSpace()
	if p.rest != "" {
		p.expected("a comma, ASC, DESC, NULLS FIRST or NULLS LAST")
	}
	return terms, p.err
}

func (p *parser) term() (t term) {
	path := p.path()
	if len(path) == 1 && p.symbol("(") {
		t.function = strings.ToLower(path[0])
		p.arguments(&t)
	} else {
		t.columns = [][]string{path}
	}
	t.direction = table.SortASC
	if !p.keyword("ASC") && p.keyword("DESC") {
		t.direction = table.SortDESC
	}
	switch {
	case !p.keyword("NULLS"):
		t.nulls = defaultNulls(t.direction)
	case p.keyword("FIRST"):
		t.nulls = table.NullsFirst
	case p.keyword("LAST"):
		t.nulls = table.NullsLast
	default:
		p.expected("FIRST or LAST")
	}
	return t
}

// defaultNulls makes NULL the least value.
func defaultNulls(d table.SortDirection) table.NullOrder {
	if d == table.SortDESC {
		return table.NullsLast
	}
	return table.NullsFirst
}

func (p *parser) arguments(t *term) {
	for more := true; more; more = p.symbol(",") {
		if word := p.word(); isNumber(word) {
			t.numbers = append(t.numbers, word)
			p.rest = p.rest[len(word):]
		} else {
			t.columns = append(t.columns, p.path())
		}
	}
	if !p.symbol(")") {
		p.expected("a comma or )")
	}
}

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

func (p *parser) path() (path []string) {
	for more := true; more; more = p.symbol(".") {
		path = append(path, p.name())
	}
	return path
}

func (p *parser) name() string {
	if !p.symbol("`") {
		word := p.word()
		if word == "" || isNumber(word) {
			p.expected("a column")
			return ""
		}
		p.rest = p.rest[len(word):]
		return word
	}
	var name strings.Builder
	for {
		part, rest, closed := strings.Cut(p.rest, "`")
		if !closed {
			p.fail(errors.New("a backquote is not closed"))
			return ""
		}
		name.WriteString(part)
		var doubled bool
		p.rest, doubled = strings.CutPrefix(rest, "`")
		if !doubled {
			return name.String()
		}
		name.WriteByte('`')
	}
}

// word returns the letters and digits that come next, and does not consume them.
func (p *parser) word() string {
	p.skipSpace()
	after := strings.TrimLeftFunc(p.rest, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
	return p.rest[:len(p.rest)-len(after)]
}

func (p *parser) keyword(want string) bool {
	word := p.word()
	if !strings.EqualFold(word, want) {
		return false
	}
	p.rest = p.rest[len(word):]
	return true
}

func (p *parser) symbol(want string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, want)
	return found
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace) }

func (p *parser) expected(what string) {
	if p.rest == "" {
		p.fail(fmt.Errorf("expected %s at the end", what))
	}
	p.fail(fmt.Errorf("expected %s at %.40q", what, p.rest))
}

// fail also drops the rest of the text, which ends every loop.
func (p *parser) fail(err error) {
	p.rest = ""
	if p.err == nil {
		p.err = err
	}
}
