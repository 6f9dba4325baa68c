package grammar

import (
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// DropTable is DROP TABLE.
type DropTable struct {
	Tables   []TableName
	IfExists bool
	Purge    bool
}

// RenameTables is RENAME TABLE or ALTER TABLE ... RENAME TO. From[i] is renamed to To[i].
type RenameTables struct {
	From []TableName
	To   []TableName
}

// Truncate is TRUNCATE TABLE.
type Truncate struct{ Table TableName }

// ShowCreateTable is SHOW CREATE TABLE.
type ShowCreateTable struct{ Table TableName }

func (*DropTable) node()       {}
func (*RenameTables) node()    {}
func (*Truncate) node()        {}
func (*ShowCreateTable) node() {}

var databaseWords = []string{"DATABASE", "SCHEMA", "NAMESPACE"}

func (p *parser) acceptDatabase() bool { return p.acceptAny(databaseWords...) }

// refuse fails at a keyword that is SQL, but not supported at this place.
func (p *parser) refuse(prefix, choices string) {
	if p.peek(0).Kind != sqltext.Word {
		p.expected(choices)
	}
	p.unsupported("%s %s is not supported; expected %s", prefix, strings.ToUpper(p.peek(0).Text), choices)
}

// create parses what follows CREATE.
func (p *parser) create() Node {
	switch {
	case p.acceptDatabase():
		return p.createDatabase()
	case p.accept("TABLE"):
		return p.createTable(&CreateTable{IfNotExists: p.accept("IF", "NOT", "EXISTS")})
	case p.accept("OR", "REPLACE", "TABLE"):
		return p.createTable(&CreateTable{Replace: true})
	case p.peek(0).Is("INDEX"), p.peek(0).Is("UNIQUE", "FULLTEXT", "SPATIAL") && p.peek(1).Is("INDEX"):
		return p.createIndex()
	}

	replace := p.accept("OR", "REPLACE")
	switch {
	case p.accept("TEMPORARY", "VIEW"), p.accept("TEMP", "VIEW"):
		return p.createView(replace)
	case replace:
		p.refuse("CREATE OR REPLACE", "TABLE or TEMPORARY VIEW")
	default:
		p.refuse("CREATE", "DATABASE, TABLE or TEMPORARY VIEW")
	}
	return nil
}

func (p *parser) createDatabase() Node {
	n := &CreateDatabase{IfNotExists: p.accept("IF", "NOT", "EXISTS")}
	n.Name = p.databaseName()
	properties := map[string]string{}
	for p.more() {
		switch {
		case p.peek(0).Is("COMMENT", "LOCATION"):
			key := strings.ToLower(p.next().Text)
			p.accept("=")
			p.setProperty(properties, key, p.quotedText("the "+key))
		case p.accept("WITH", "PROPERTIES"), p.accept("WITH", "DBPROPERTIES"):
			p.properties(properties)
		case p.accept("DEFAULT", "ENCRYPTION"), p.accept("ENCRYPTION"):
			if !strings.EqualFold(p.optionValue(), "N") {
				p.unsupported("ENCRYPTION is not supported")
			}
		case !p.charset():
			p.refuse("CREATE DATABASE ...", "COMMENT, LOCATION or WITH PROPERTIES")
		}
	}

	n.Warnings = p.warnings
	if len(properties) > 0 {
		n.Properties = properties
	}
	return n
}

func (p *parser) renameTables() Node {
	n := &RenameTables{}
	p.commaList(func() {
		n.From = append(n.From, p.tableName())
		p.expect("TO")
		n.To = append(n.To, p.tableName())
	})
	return n
}

func (p *parser) createView(replace bool) Node {
	n := &CreateView{Name: p.name("a view's name"), Replace: replace}
	p.expect("AS")
	if !p.more() {
		p.expected("a query")
	}
	if p.script.params > 0 {
		p.unsupported("a view's query cannot have parameters (?); use a @variable")
	}
	n.Query = p.query()
	return n
}

// drop parses what follows DROP.
func (p *parser) drop() Node {
	switch {
	case p.acceptDatabase():
		n := &DropDatabase{IfExists: p.accept("IF", "EXISTS")}
		n.Name = p.databaseName()
		if !p.accept("RESTRICT") {
			n.Cascade = p.accept("CASCADE")
		}
		return n
	case p.acceptAny("TABLE", "TABLES"):
		n := &DropTable{IfExists: p.accept("IF", "EXISTS")}
		p.commaList(func() { n.Tables = append(n.Tables, p.tableName()) })
		p.acceptAny("RESTRICT", "CASCADE") // Nothing depends on a table.
		n.Purge = p.accept("PURGE")
		return n
	case p.accept("INDEX"):
		p.droppedIndex()
		p.expect("ON")
		return &AlterTable{Table: p.tableName(), Warnings: p.warnings}
	case p.accept("VIEW"):
		n := &DropView{IfExists: p.accept("IF", "EXISTS")}
		n.Name = p.name("a view's name")
		return n
	default:
		p.refuse("DROP", "DATABASE, TABLE or VIEW")
		return nil
	}
}

// alterTable parses what follows ALTER TABLE.
func (p *parser) alterTable() Node {
	table := p.tableName()
	switch {
	case p.peek(0).Is("COMPACT", "PARTITION"):
		return p.compact(table)
	case p.accept("WRITE"):
		return p.writeOrder(table)
	case p.accept("EXECUTE"):
		return p.command(table)
	case p.peek(0).Is("RENAME") && !p.peek(1).Is("COLUMN", "INDEX", "KEY"):
		p.skip(1)
		p.acceptAny("TO", "AS")
		return &RenameTables{From: []TableName{table}, To: []TableName{p.tableName()}}
	case p.peek(0).Is("CREATE"), p.peek(0).Is("REPLACE", "DROP") && p.peek(1).Is("BRANCH", "TAG"):
		return p.ref(table)
	case p.accept("SET", "TBLPROPERTIES"):
		n := &SetProperties{Table: table, Properties: map[string]string{}}
		p.properties(n.Properties)
		return n
	case p.accept("UNSET", "TBLPROPERTIES"):
		n := &UnsetProperties{Table: table, IfExists: p.accept("IF", "EXISTS")}
		p.list(func() { n.Keys = append(n.Keys, p.propertyKey()) })
		return n
	default:
		return p.alterDefinition(table)
	}
}

// writeOrder parses what follows ALTER TABLE t WRITE.
func (p *parser) writeOrder(table TableName) Node {
	for i := range p.tokens {
		if p.sees(i, "LOCALLY", "ORDERED") || p.sees(i, "DISTRIBUTED", "BY") {
			p.unsupported("WRITE LOCALLY ORDERED BY and WRITE DISTRIBUTED BY PARTITION are not supported; " +
				"use WRITE ORDERED BY, and then set the table property write.distribution-mode for other writers")
		}
	}

	if p.accept("UNORDERED") {
		return &WriteOrder{Table: table}
	}
	if !p.accept("ORDERED", "BY") {
		p.expected("ORDERED BY or UNORDERED")
	}
	if !p.more() {
		p.expected("the columns to sort by")
	}
	return &WriteOrder{Table: table, Order: p.takeRest()}
}
