package ordering

import (
	"fmt"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/sqltext"
)

// A term is one item of an order: a column or a call, with its direction.
type term struct {
	function  string     // in lower case; empty for a bare column
	columns   [][]string // the path of each column
	numbers   []string   // the arguments that are numbers
	direction table.SortDirection
	nulls     table.NullOrder
}

// A parser reads the text of an order. It keeps its first error and then acts as if the text
// had ended, so a rule need not check for an error after every step.
type parser struct {
	text  string
	lexer *sqltext.Lexer
	next  sqltext.Token // the first token that no rule has consumed
	err   error
}

// parseTerms parses a list of terms, in parentheses or not.
func parseTerms(text string) ([]term, error) {
	p := &parser{text: text, lexer: sqltext.NewLexer(text, sqltext.Options{Typography: true})}
	p.advance()

	parenthesized := p.accept("(")
	terms := []term{p.term()}
	for p.accept(",") {
		terms = append(terms, p.term())
	}
	if parenthesized && !p.accept(")") {
		p.expected("a comma or )")
	}
	if p.next.Kind != sqltext.EOF {
		p.expected("a comma, ASC, DESC, NULLS FIRST or NULLS LAST")
	}
	return terms, p.err
}

// term parses "column" or "function(arguments)", and then "[ASC | DESC] [NULLS FIRST | NULLS LAST]".
func (p *parser) term() term {
	var t term
	path := p.path()
	if len(path) == 1 && p.accept("(") {
		t.function = strings.ToLower(path[0])
		p.arguments(&t)
	} else {
		t.columns = [][]string{path}
	}

	t.direction = table.SortASC
	if !p.accept("ASC") && p.accept("DESC") {
		t.direction = table.SortDESC
	}

	switch {
	case !p.accept("NULLS"):
		t.nulls = defaultNulls(t.direction)
	case p.accept("FIRST"):
		t.nulls = table.NullsFirst
	case p.accept("LAST"):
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

// arguments parses the columns and numbers of a call, and its closing parenthesis.
func (p *parser) arguments(t *term) {
	for {
		if p.next.IsInteger() {
			t.numbers = append(t.numbers, p.next.Text)
			p.advance()
		} else {
			t.columns = append(t.columns, p.path())
		}
		if !p.accept(",") {
			break
		}
	}
	if !p.accept(")") {
		p.expected("a comma or )")
	}
}

// path parses "name.name...".
func (p *parser) path() []string {
	path := []string{p.name()}
	for p.accept(".") {
		path = append(path, p.name())
	}
	return path
}

func (p *parser) name() string {
	if !p.next.IsName() {
		p.expected("a column")
		return ""
	}
	name := p.next.Value()
	p.advance()
	return name
}

// accept consumes a keyword or symbol, if it comes next.
func (p *parser) accept(want string) bool {
	if !p.next.Is(want) {
		return false
	}
	p.advance()
	return true
}

func (p *parser) advance() {
	var err error
	p.next, err = p.lexer.Next()
	if err != nil {
		p.fail(err)
	}
}

func (p *parser) expected(what string) {
	p.fail(fmt.Errorf("expected %s", what))
}

// fail records a problem at the next token, unless an earlier one is recorded.
func (p *parser) fail(problem error) {
	if p.err != nil {
		return
	}
	if rest := p.text[p.next.Pos:]; rest == "" {
		p.err = fmt.Errorf("%w at the end", problem)
	} else {
		p.err = fmt.Errorf("%w at %.40q", problem, rest)
	}
	p.next = sqltext.Token{Kind: sqltext.EOF}
}
