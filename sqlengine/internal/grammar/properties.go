package grammar

import (
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

func (p *parser) alterDatabase() Node {
	n := &AlterDatabase{Name: p.databaseName()}
	switch {
	case p.accept("SET", "PROPERTIES"), p.accept("SET", "DBPROPERTIES"):
		n.Set = map[string]string{}
		p.properties(n.Set)
	case p.accept("UNSET", "PROPERTIES"), p.accept("UNSET", "DBPROPERTIES"):
		n.IfExists = p.accept("IF", "EXISTS")
		p.list(func() { n.Unset = append(n.Unset, p.propertyKey()) })
	default:
		p.refuse("ALTER DATABASE ...", "SET PROPERTIES or UNSET PROPERTIES")
	}
	return n
}

// optionalKey parses "[(key)]".
func (p *parser) optionalKey() string {
	if !p.accept("(") {
		return ""
	}
	key := p.propertyKey()
	p.expect(")")
	return key
}

// properties parses "(key [=] value, ...)".
func (p *parser) properties(into map[string]string) {
	p.list(func() {
		key := p.propertyKey()
		p.accept("=")
		p.setProperty(into, key, p.propertyValue())
	})
}

func (p *parser) setProperty(into map[string]string, key, value string) {
	if _, ok := into[key]; ok {
		p.invalid("the property %q is given twice", key)
	}
	into[key] = value
}

// propertyKey parses a string, or a name that may have dots and hyphens.
func (p *parser) propertyKey() string {
	t := p.peek(0)
	if t.Kind == sqltext.Quoted && t.Value() != "" {
		return p.next().Value()
	}
	if !t.IsName() || t.Value() == "" {
		p.expected("a property's name in straight quotes")
		return ""
	}
	key, n := joinName(p.tokens)
	p.skip(n)
	return key
}

// propertyValue parses a string, or a number or truth value without quotes.
func (p *parser) propertyValue() string {
	if p.peek(0).Is("TRUE", "FALSE") {
		return strings.ToLower(p.next().Text)
	}
	n := 0
	for p.peek(n).Kind == sqltext.Number || p.peek(n).Is("-", ".") {
		n++
	}
	if n > 0 {
		return render(p.take(n))
	}
	return p.quotedText("the property's value")
}
