package grammar

import (
	"encoding/hex"
	"math"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/delimited"
)

// Load is LOAD DATA LOCAL INFILE.
type Load struct {
	File   string // on the client's machine
	Table  TableName
	Format delimited.Format
	Fields []LoadField // empty for the table's columns
	Set    []Argument  // whose Value is empty for DEFAULT
}

// A LoadField is the column or user variable that a field of the file goes to.
type LoadField struct {
	Name     string
	Variable bool
}

func (*Load) node() {}

func (p *parser) load() Node {
	p.acceptAny("LOW_PRIORITY", "CONCURRENT") // Readers are never held up.
	if !p.accept("LOCAL") {
		p.fail(fault.Errorf(fault.ErrRefused, "SQL cannot read or write the server's files; LOAD DATA LOCAL INFILE reads one of the client's"))
	}
	p.expect("INFILE")
	n := &Load{File: p.quotedText("a file's name")}
	if p.acceptAny("REPLACE", "IGNORE") {
		p.unsupported("REPLACE and IGNORE are not supported: Iceberg tables have no keys, and a statement writes all of its rows or none")
	}
	p.expect("INTO", "TABLE")
	n.Table = p.tableName()
	if p.accept("PARTITION") {
		p.unsupported("PARTITION is not supported here: a row's values decide its partition")
	}
	p.loadFormat(&n.Format)
	if !p.accept("(", ")") && p.peek(0).is("(") {
		p.list(func() { n.Fields = append(n.Fields, p.loadField()) })
	}
	if p.accept("SET") {
		p.commaList(func() {
			set := Argument{Name: p.name("a column's name")}
			p.expect("=")
			if !p.accept("DEFAULT") {
				set.Value = p.expr()
			}
			n.Set = append(n.Set, set)
		})
	}
	return n
}

func (p *parser) loadField() LoadField {
	if p.peek(0).kind != variable || strings.HasPrefix(p.peek(0).src, "@@") {
		return LoadField{Name: p.name("a column's name or a @variable")}
	}
	name := p.next().src[1:]
	if name == "" {
		name = p.name("a variable's name")
	}
	return LoadField{Name: name, Variable: true}
}

func (p *parser) loadFormat(f *delimited.Format) {
	if p.accept("CHARACTER", "SET") || p.accept("CHARSET") {
		f.Charset = p.next().value()
	}
	for more := p.acceptAny("FIELDS", "COLUMNS"); more; {
		switch {
		case p.accept("TERMINATED", "BY"):
			f.Separator = p.terminator()
		case p.accept("ENCLOSED", "BY"), p.accept("OPTIONALLY", "ENCLOSED", "BY"):
			f.Quote = new(p.mark())
		case p.accept("ESCAPED", "BY"):
			f.Escape = new(p.mark())
		default:
			more = false
		}
	}
	for more := p.accept("LINES"); more; {
		switch {
		case p.accept("TERMINATED", "BY"):
			f.LineEnd = p.terminator()
		case p.accept("STARTING", "BY"):
			f.Prefix = p.mark()
		default:
			more = false
		}
	}
	if p.accept("IGNORE") {
		f.Ignore = p.integer("the number of lines", 0, math.MaxInt32)
		if !p.acceptAny("LINES", "ROWS") {
			p.expected("LINES")
		}
	}
	if err := f.Check(); err != nil {
		p.invalid("%v", err)
	}
}

// mark parses a string, which may be written in hexadecimal, as mysqlimport does.
func (p *parser) mark() string {
	if t := p.peek(0); t.kind == number {
		digits := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(t.src), "'"), "x'"), "0x")
		if text, err := hex.DecodeString(digits); err == nil && digits != t.src {
			p.next()
			return string(text)
		}
	}
	return p.quotedText("a string")
}

func (p *parser) terminator() string {
	text := p.mark()
	if text == "" {
		p.unsupported("TERMINATED BY '' is not supported: fields of fixed width cannot be loaded")
	}
	return text
}
