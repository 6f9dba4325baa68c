package grammar

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/sqltext"
)

// A column is the definition of a column, or of a field of a struct.
type column struct {
	iceberg.NestedField
	primary bool // the definition says PRIMARY KEY
}

// newFieldID numbers the next field. Iceberg identifies columns and nested fields by id, not by name.
func (p *parser) newFieldID() int {
	p.lastFieldID++
	return p.lastFieldID
}

// appendField adds a field to its siblings, and fails if one of them has its name.
func (p *parser) appendField(fields []iceberg.NestedField, field iceberg.NestedField) []iceberg.NestedField {
	for _, other := range fields {
		if strings.EqualFold(other.Name, field.Name) {
			p.invalid("the column %q is declared twice", field.Name)
		}
	}
	return append(fields, field)
}

// field parses a name and its definition. The depth is 0 for a column, and more for a field of a struct.
func (p *parser) field(depth int) column {
	name := p.name("a column's name")
	p.accept(":")
	return p.definition(name, depth)
}

// definition parses what follows a column's name.
func (p *parser) definition(name string, depth int) column {
	c := column{NestedField: iceberg.NestedField{ID: p.newFieldID(), Name: name}}
	typeWarningsStart := len(p.warnings)
	c.Type = p.dataType(name, depth)
	typeWarningsEnd := len(p.warnings)

	for {
		if p.attribute(&c) {
			continue
		}
		if depth > 0 || !p.columnConstraint(&c) {
			break
		}
	}

	// SHOW CREATE TABLE gives MySQL's nearest type first, and the exact one in an executable comment.
	// The exact type replaces the nearest, and so the warnings about that one no longer hold.
	if p.accept("ICEBERG") {
		p.warnings = slices.Delete(p.warnings, typeWarningsStart, typeWarningsEnd)
		c.Type = p.dataType(name, depth)
	}
	return c
}

// attribute parses one attribute of a column, such as NOT NULL, if one comes next.
func (p *parser) attribute(c *column) bool {
	switch {
	case p.accept("NOT", "NULL"):
		c.Required = true
	case p.accept("NULL"):
	case p.accept("COMMENT"):
		c.Doc = p.quotedText("a comment")
	case p.charset():
	case p.accept("DEFAULT"):
		if value := p.constant(c.Name); value != "" {
			if p.defaults == nil {
				p.defaults = map[int]Expr{}
			}
			p.defaults[c.ID] = value
		}
	case p.accept("ON", "UPDATE"):
		p.unsupported("column %q: ON UPDATE is not supported: Iceberg has no automatic updates", c.Name)
	case p.acceptAny("GENERATED", "AS"):
		p.unsupported("column %q: Iceberg has no generated columns", c.Name)
	default:
		return false
	}
	return true
}

// constant parses a column's default, which is empty for NULL.
func (p *parser) constant(name string) Expr {
	enclosed := p.accept("(")
	n := 0 // the number of tokens in the constant
	t := p.peek(0)
	switch {
	case p.accept("NULL"):
	case t.Kind == sqltext.Quoted, t.Is("TRUE", "FALSE"):
		n = 1
	case t.Kind == sqltext.Word && p.peek(1).Kind == sqltext.Quoted: // DATE '...', _utf8mb4'...'
		n = 2
	case t.Kind == sqltext.Number, t.Is("-", "+", "."):
		n = 1
		for continuesNumber(p.peek(n)) {
			n++
		}
	default:
		p.unsupported("column %q: a DEFAULT must be a constant, since Iceberg stores only its value", name)
	}

	value := Expr(render(p.take(n)))
	if enclosed {
		p.expect(")")
	}
	return value
}

// continuesNumber reports whether t goes on with a number such as -1.5e-3, which is several tokens.
func continuesNumber(t token) bool {
	return !t.Spaced && (t.Kind == sqltext.Number || t.Is(".", "-", "+"))
}

// charset parses CHARACTER SET or COLLATE, if one comes next.
func (p *parser) charset() bool {
	if p.peek(0).Is("DEFAULT") && p.peek(1).Is("CHARACTER", "CHARSET", "COLLATE") {
		p.skip(1)
	}
	switch {
	case p.accept("CHARACTER", "SET"), p.accept("CHARSET"):
		if name := p.optionValue(); !strings.HasPrefix(strings.ToLower(name), "utf8") {
			p.warn("the character set %s is ignored: Iceberg's strings are UTF-8", name)
		}
	case p.accept("COLLATE"):
		if name := p.optionValue(); !strings.HasSuffix(strings.ToLower(name), "_bin") {
			p.warn("the collation %s is ignored: strings compare by their bytes, so letter case counts", name)
		}
	default:
		return false
	}
	return true
}

// optionValue parses "[=] value", in quotes or not.
func (p *parser) optionValue() string {
	p.accept("=")
	if t := p.peek(0); !t.IsName() && t.Kind != sqltext.Quoted && t.Kind != sqltext.Number {
		p.expected("a value")
	}
	return p.next().Value()
}
