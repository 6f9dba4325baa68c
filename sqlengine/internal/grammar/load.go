package grammar

import (
	"encoding/hex"
	"math"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/sqlengine/internal/delimited"
)

// Load is LOAD DATA LOCAL INFILE.
type Load struct {
	File   string // on the client's machine
	Table  TableName
	Format delimited.Format
	Fields []LoadField // empty for the table's columns
	Set    []Argument  // the SET clause, in which an empty Value stands for DEFAULT
}

// A LoadField is the column or user variable that a field of the file goes to.
type LoadField struct {
	Name     string
	Variable bool
}

func (*Load) node() {}

// load parses what follows LOAD DATA.
func (p *parser) load() Node {
	p.acceptAny("LOW_PRIORITY", "CONCURRENT") // These change nothing, because a load never holds up readers.
	if !p.accept("LOCAL") {
		p.fail(fault.Errorf(fault.ErrRefused,
			"SQL cannot read or write the server's files; LOAD DATA LOCAL INFILE reads one of the client's"))
	}
	p.expect("INFILE")
	n := &Load{File: p.quotedText("a file's name")}
	if p.acceptAny("REPLACE", "IGNORE") {
		p.unsupported("REPLACE and IGNORE are not supported: Iceberg tables have no keys, " +
			"and a statement writes all of its rows or none")
	}

	p.expect("INTO", "TABLE")
	n.Table = p.tableName()
	if p.accept("PARTITION") {
		p.unsupported("PARTITION is not supported here: a row's values decide its partition")
	}

	p.loadFormat(&n.Format)
	p.optionalList(func() { n.Fields = append(n.Fields, p.loadField()) })
	if p.accept("SET") {
		p.commaList(func() { n.Set = append(n.Set, p.loadAssignment()) })
	}
	return n
}

// loadAssignment parses "column = value" or "column = DEFAULT".
func (p *parser) loadAssignment() Argument {
	set := Argument{Name: p.name("a column's name")}
	p.expect("=")
	if !p.accept("DEFAULT") {
		set.Value = p.expr()
	}
	return set
}

func (p *parser) loadField() LoadField {
	if !isUserVariable(p.peek(0)) {
		return LoadField{Name: p.name("a column's name or a @variable")}
	}
	name := p.next().Text[1:]
	if name == "" { // The name is in quotes, as in @`a b`.
		name = p.name("a variable's name")
	}
	return LoadField{Name: name, Variable: true}
}

// loadFormat parses the clauses that describe the file.
func (p *parser) loadFormat(f *delimited.Format) {
	if p.accept("CHARACTER", "SET") || p.accept("CHARSET") {
		f.Charset = p.next().Value()
	}
	if p.acceptAny("FIELDS", "COLUMNS") {
		p.fieldOptions(f)
	}
	if p.accept("LINES") {
		p.lineOptions(f)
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

func (p *parser) fieldOptions(f *delimited.Format) {
	for {
		switch {
		case p.accept("TERMINATED", "BY"):
			f.Separator = p.terminator()
		case p.accept("ENCLOSED", "BY"), p.accept("OPTIONALLY", "ENCLOSED", "BY"):
			f.Quote = new(p.textOrHex())
		case p.accept("ESCAPED", "BY"):
			f.Escape = new(p.textOrHex())
		default:
			return
		}
	}
}

func (p *parser) lineOptions(f *delimited.Format) {
	for {
		switch {
		case p.accept("TERMINATED", "BY"):
			f.LineEnd = p.terminator()
		case p.accept("STARTING", "BY"):
			f.Prefix = p.textOrHex()
		default:
			return
		}
	}
}

// textOrHex parses a string, which may be written as 0x2c or x'2c', as mysqlimport does.
func (p *parser) textOrHex() string {
	if t := p.peek(0); t.Kind == sqltext.Number {
		digits := strings.TrimSuffix(strings.ToLower(t.Text), "'")
		digits = strings.TrimPrefix(digits, "x'")
		digits = strings.TrimPrefix(digits, "0x")
		decoded, err := hex.DecodeString(digits)
		if err == nil && digits != t.Text {
			p.next()
			return string(decoded)
		}
	}
	return p.quotedText("a string")
}

func (p *parser) terminator() string {
	terminator := p.textOrHex()
	if terminator == "" {
		p.unsupported("TERMINATED BY '' is not supported: fields of fixed width cannot be loaded")
	}
	return terminator
}
