package grammar

import "math"

// Iceberg enforces no key or check and has no index. Tools write them whatever
// the server is, so they are accepted, each with a warning.
const (
	noUniqueness = "%s is not enforced: an Iceberg table accepts duplicates"
	noReferences = "FOREIGN KEY is ignored: Iceberg has no foreign keys"
)

// columnConstraint parses a key or check within a column's definition, if one comes next.
func (p *parser) columnConstraint(c *column) bool {
	switch {
	case p.accept("PRIMARY", "KEY"), p.accept("KEY"):
		c.primary = true
		c.Required = true
		p.warn(noUniqueness, "PRIMARY KEY")
	case p.accept("UNIQUE"):
		p.accept("KEY")
		p.warn(noUniqueness, "UNIQUE")
	case p.accept("AUTO_INCREMENT"):
		c.Required = true // A row without a number then fails instead of getting NULL.
		p.warn("column %q: AUTO_INCREMENT is ignored: Iceberg numbers no rows, so each INSERT must give a value",
			c.Name)
	case p.peek(0).Is("REFERENCES"):
		p.references()
	case p.peek(0).Is("CHECK", "CONSTRAINT"):
		p.constraint()
	default:
		return false
	}
	return true
}

// startsConstraint tells "KEY k (a)", an index, from "key string", a column as in Spark.
func (p *parser) startsConstraint() bool {
	if !p.peek(0).Is("CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK") {
		return false
	}
	// An index may be named like a type, as in "KEY date (a)". A type's parentheses would hold a number.
	listsColumns := p.peek(2).Is("(") && p.peek(3).IsName()
	return !startsType(p.peek(1)) || listsColumns
}

// constraint parses a key, index or check, and returns the columns of a primary key.
func (p *parser) constraint() (primary []string) {
	if p.accept("CONSTRAINT") && !p.peek(0).Is("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
		p.name("the constraint's name")
	}
	switch {
	case p.accept("PRIMARY", "KEY"):
		primary = p.key()
		if !p.accept("NOT", "ENFORCED") {
			p.warn(noUniqueness, "PRIMARY KEY")
		}
	case p.accept("FOREIGN", "KEY"):
		p.key()
		p.references()
	case p.accept("CHECK"):
		p.list(func() { p.expr() })
		if !p.accept("NOT", "ENFORCED") {
			p.accept("ENFORCED")
			p.warn("CHECK is ignored: Iceberg has no constraints")
		}
	default:
		p.indexKind()
		p.key()
	}
	return primary
}

// indexKind parses "[UNIQUE | FULLTEXT | SPATIAL] [KEY | INDEX]", and warns that it has no effect.
func (p *parser) indexKind() {
	if p.accept("UNIQUE") {
		p.warn(noUniqueness, "UNIQUE")
	} else {
		p.acceptAny("FULLTEXT", "SPATIAL")
		p.warn("no index is made: Iceberg has none; partitions and WRITE ORDERED BY let queries skip files")
	}
	p.acceptAny("KEY", "INDEX")
}

// key parses "[name] (column, ...)" with MySQL's options.
func (p *parser) key() (columns []string) {
	if !p.peek(0).Is("(", "USING") {
		p.name("a name or a list of columns")
	}
	p.indexOptions()
	p.list(func() {
		if p.peek(0).Is("(") { // The key is on an expression.
			p.expr()
			return
		}
		columns = append(columns, p.columnPath())
		if p.accept("(") {
			p.integer("the prefix's length", 1, math.MaxInt32)
			p.expect(")")
		}
		p.acceptAny("ASC", "DESC")
	})
	p.indexOptions()
	return columns
}

// indexOptions skips MySQL's options of an index.
func (p *parser) indexOptions() {
	for {
		switch {
		case p.acceptAny("VISIBLE", "INVISIBLE"):
		case p.acceptAny("USING", "COMMENT", "KEY_BLOCK_SIZE"):
			p.optionValue()
		default:
			return
		}
	}
}

// references skips the REFERENCES clause of a foreign key, with a warning.
func (p *parser) references() {
	p.expect("REFERENCES")
	p.path("a table's name")
	if p.peek(0).Is("(") {
		p.key()
	}
	for p.accept("ON", "DELETE") || p.accept("ON", "UPDATE") {
		switch {
		case p.acceptAny("RESTRICT", "CASCADE"):
		case p.accept("NO", "ACTION"), p.accept("SET", "NULL"), p.accept("SET", "DEFAULT"):
		default:
			p.expected("RESTRICT, CASCADE, NO ACTION or SET NULL")
		}
	}
	p.warn(noReferences)
}

// createIndex parses CREATE INDEX as an ALTER TABLE that changes nothing.
func (p *parser) createIndex() Node {
	p.indexKind()
	p.accept("IF", "NOT", "EXISTS")
	p.name("the index's name")
	p.indexOptions()
	p.expect("ON")
	n := &AlterTable{Table: p.tableName(), Warnings: p.warnings}
	p.key()
	return n
}
