package grammar

import (
	"math"
	"strings"

	"github.com/apache/iceberg-go"
)

func (p *parser) acceptDatabase() bool { return p.acceptAny("DATABASE", "SCHEMA", "NAMESPACE") }

// refuse fails at a keyword that is SQL, but not supported at this place.
func (p *parser) refuse(prefix, choices string) {
	if p.peek(0).kind != word {
		p.expected(choices)
	}
	p.unsupported("%s %s is not supported; expected %s", prefix, strings.ToUpper(p.peek(0).src), choices)
}

func (p *parser) create() Node {
	switch {
	case p.acceptDatabase():
		n := &CreateDatabase{IfNotExists: p.accept("IF", "NOT", "EXISTS")}
		n.Name = p.databaseName()
		if p.more() {
			p.refuse("CREATE DATABASE ...", "the end of the statement")
		}
		return n
	case p.accept("TABLE"):
		return p.createTable()
	}
	replace := p.accept("OR", "REPLACE")
	switch {
	case p.accept("TEMPORARY", "VIEW"), p.accept("TEMP", "VIEW"):
		return p.createView(replace)
	case replace:
		p.refuse("CREATE OR REPLACE", "TEMPORARY VIEW")
	default:
		p.refuse("CREATE", "DATABASE, TABLE or TEMPORARY VIEW")
	}
	return nil
}

func (p *parser) createView(replace bool) Node {
	n := &CreateView{Name: p.name("a view's name"), Replace: replace}
	if p.expect("AS"); !p.more() {
		p.expected("a query")
	}
	if p.lex.params > 0 {
		p.unsupported("a view's query cannot have parameters (?); use a @variable")
	}
	n.Query = render(p.take(len(p.tokens)))
	return n
}

func (p *parser) drop() Node {
	switch {
	case p.acceptDatabase():
		n := &DropDatabase{IfExists: p.accept("IF", "EXISTS")}
		n.Name = p.databaseName()
		n.Cascade = !p.accept("RESTRICT") && p.accept("CASCADE")
		return n
	case p.accept("TABLE"):
		n := &DropTable{IfExists: p.accept("IF", "EXISTS")}
		n.Table = p.tableName()
		if p.accept("PURGE") {
			p.unsupported("DROP TABLE ... PURGE is not supported; without PURGE the table's files stay")
		}
		return n
	case p.accept("VIEW"):
		n := &DropView{IfExists: p.accept("IF", "EXISTS")}
		n.Name = p.name("a view's name")
		return n
	default:
		p.refuse("DROP", "DATABASE, TABLE or VIEW")
		return nil
	}
}

func (p *parser) alterTable() Node {
	table := p.tableName()
	switch {
	case p.peek(0).is("COMPACT", "PARTITION"):
		return p.compact(table)
	case p.accept("WRITE"):
		return p.writeOrder(table)
	case p.accept("EXECUTE"):
		return p.command(table)
	case p.peek(0).is("CREATE", "REPLACE", "DROP"):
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
		p.refuse("ALTER TABLE ...", "COMPACT, EXECUTE, WRITE, SET or UNSET TBLPROPERTIES, or CREATE, REPLACE or DROP of a BRANCH or TAG")
		return nil
	}
}

func (p *parser) writeOrder(table TableName) Node {
	for i := range p.tokens {
		if p.peek(i).is("LOCALLY") && p.peek(i+1).is("ORDERED") || p.peek(i).is("DISTRIBUTED") && p.peek(i+1).is("BY") {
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
	return &WriteOrder{Table: table, Order: render(p.take(len(p.tokens)))}
}

func (p *parser) showProperties() Node {
	n := &ShowProperties{Table: p.tableName()}
	if p.accept("(") {
		n.Key = p.propertyKey()
		p.expect(")")
	}
	return n
}

func (p *parser) properties(into map[string]string) {
	p.list(func() {
		key := p.propertyKey()
		p.accept("=")
		p.setProperty(into, key, p.propertyValue())
	})
}

func (p *parser) setProperty(into map[string]string, key, value string) {
	if _, ok := into[key]; ok {
		p.invalid("the table property %q is given twice", key)
	}
	into[key] = value
}

func (p *parser) propertyKey() string {
	if t := p.peek(0); t.kind == text && t.value() != "" {
		return p.next().value()
	}
	return strings.Join(p.path("a property's name in straight quotes"), ".")
}

// propertyValue parses a string, or a number or truth value without quotes.
func (p *parser) propertyValue() string {
	if p.peek(0).is("TRUE", "FALSE") {
		return strings.ToLower(p.next().src)
	}
	n := 0
	for p.peek(n).kind == number || p.peek(n).is("-", ".") {
		n++
	}
	if n > 0 {
		return render(p.take(n))
	}
	return p.quotedText("the property's value")
}

func (p *parser) createTable() Node {
	n := &CreateTable{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Properties: map[string]string{}}
	n.Table = p.tableName()
	if !p.peek(0).is("(") {
		p.refuse("CREATE TABLE ...", "a list of columns")
	}
	p.list(func() { p.column(n) })
	for p.more() {
		p.tableClause(n)
	}
	n.Warnings = p.warnings
	return n
}

var constraints = map[string]string{
	"PRIMARY": "keys", "UNIQUE": "keys", "KEY": "keys", "FOREIGN": "foreign keys", "REFERENCES": "foreign keys",
	"INDEX": "indexes", "FULLTEXT": "indexes", "SPATIAL": "indexes", "CONSTRAINT": "constraints", "CHECK": "constraints",
	"AUTO_INCREMENT": "automatic numbering", "DEFAULT": "column defaults", "ON": "automatic updates",
	"GENERATED": "generated columns", "AS": "generated columns", "UNSIGNED": "unsigned types", "ZEROFILL": "unsigned types",
	"COLLATE": "collations", "CHARACTER": "character sets other than UTF-8", "CHARSET": "character sets other than UTF-8",
}

func (p *parser) refuseConstraint() {
	keyword := strings.ToUpper(p.peek(0).src)
	if what, ok := constraints[keyword]; ok {
		p.unsupported("%s is not supported: Sinter's Iceberg tables have no %s", keyword, what)
	}
}

func (p *parser) column(n *CreateTable) {
	// "key string" is a column, as in Spark, and "KEY k (a)" is an index.
	if !startsType(p.peek(1)) && (p.peek(1).is("KEY", "(") || p.peek(2).is("(") || p.peek(0).is("CONSTRAINT", "UNIQUE")) {
		p.refuseConstraint()
	}
	n.Columns = p.appendField(n.Columns, 0)
}

func (p *parser) tableClause(n *CreateTable) {
	switch {
	case p.accept("USING"):
		if format := p.name("iceberg"); !strings.EqualFold(format, "iceberg") {
			p.unsupported("USING %s is not supported; every table is USING iceberg", format)
		}
	case p.accept("PARTITIONED", "BY"):
		p.list(func() { p.partitionField(n) })
	case p.accept("CLUSTERED", "BY"):
		p.expect("(")
		column := p.columnPath()
		if p.peek(0).is(",") {
			p.unsupported("CLUSTERED BY takes one column; use PARTITIONED BY with a bucket() for each")
		}
		p.expect(")")
		p.expect("INTO")
		n.PartitionBy = append(n.PartitionBy, PartitionField{column, bucket(p.integer("the number of buckets", 1, math.MaxInt32))})
		p.expect("BUCKETS")
	case p.accept("COMMENT"):
		p.accept("=")
		p.setProperty(n.Properties, "comment", p.quotedText("a comment"))
	case p.accept("TBLPROPERTIES"):
		p.properties(n.Properties)
	default:
		p.refuse("CREATE TABLE ...", "USING iceberg, PARTITIONED BY, CLUSTERED BY, COMMENT or TBLPROPERTIES")
	}
}

func (p *parser) columnPath() string { return strings.Join(p.path("a column's name"), ".") }

func (p *parser) partitionField(n *CreateTable) {
	field := PartitionField{Transform: iceberg.IdentityTransform{}}
	switch {
	case p.peek(1).is("("):
		field = p.transform()
	case startsType(p.peek(1)): // Hive's form declares the column here.
		field.Column = p.peek(0).value()
		n.Columns = p.appendField(n.Columns, 0)
	default:
		field.Column = p.columnPath()
	}
	n.PartitionBy = append(n.PartitionBy, field)
}

var plainTransforms = map[string]iceberg.Transform{
	"identity": iceberg.IdentityTransform{}, "void": iceberg.VoidTransform{},
	"year": iceberg.YearTransform{}, "years": iceberg.YearTransform{},
	"month": iceberg.MonthTransform{}, "months": iceberg.MonthTransform{},
	"day": iceberg.DayTransform{}, "days": iceberg.DayTransform{}, "date": iceberg.DayTransform{},
	"hour": iceberg.HourTransform{}, "hours": iceberg.HourTransform{}, "date_hour": iceberg.HourTransform{},
}

func bucket(n int) iceberg.Transform { return iceberg.BucketTransform{NumBuckets: n} }

func (p *parser) transform() PartitionField {
	var field PartitionField
	name := strings.ToLower(p.name("a transform"))
	p.expect("(")
	switch name {
	case "bucket":
		column, n := p.columnAndSize("the number of buckets")
		field = PartitionField{column, bucket(n)}
	case "truncate":
		column, n := p.columnAndSize("the width")
		field = PartitionField{column, iceberg.TruncateTransform{Width: n}}
	default:
		if plainTransforms[name] == nil {
			p.invalid("unknown partition transform %q; the transforms are identity, year, month, day, hour, bucket, truncate and void", name)
		}
		field = PartitionField{p.columnPath(), plainTransforms[name]}
	}
	p.expect(")")
	return field
}

// columnAndSize parses "n, column" as Spark writes it, or "column, n" as Trino does.
func (p *parser) columnAndSize(what string) (column string, n int) {
	if p.peek(0).isName() {
		column = p.columnPath()
		p.expect(",")
		return column, p.integer(what, 1, math.MaxInt32)
	}
	n = p.integer(what, 1, math.MaxInt32)
	p.expect(",")
	return p.columnPath(), n
}
