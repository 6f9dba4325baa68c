package grammar

import (
	"math"
	"strings"

	"github.com/apache/iceberg-go"
)

// CreateTable is CREATE TABLE, CREATE OR REPLACE TABLE or REPLACE TABLE.
type CreateTable struct {
	Table       TableName
	IfNotExists bool
	Replace     bool
	MustExist   bool // REPLACE TABLE, without CREATE OR

	Columns    []iceberg.NestedField
	Defaults   map[int]Expr // by field id
	PrimaryKey []string
	Like       *TableName
	Query      string // like the SQL of an Ordinary

	PartitionBy []PartitionField
	OrderBy     []SortField
	Location    string
	Properties  map[string]string
	Warnings    []string // what the table will not enforce
}

func (*CreateTable) node() {}

// createTable parses a definition into n, from the table's name on.
func (p *parser) createTable(n *CreateTable) Node {
	n.Table = p.tableName()
	n.Properties = map[string]string{}
	switch {
	case p.accept("LIKE"):
		n.Like = new(p.tableName())
	case p.accept("(", "LIKE"):
		n.Like = new(p.tableName())
		p.expect(")")
	case p.peek(0).Is("(") && !p.startsQuery():
		p.list(func() {
			if p.startsConstraint() {
				p.setPrimaryKey(n, p.constraint())
			} else {
				p.column(n)
			}
		})
	}

	for p.more() && !p.peek(0).Is("AS") && !p.startsQuery() {
		p.accept(",")
		p.tableClause(n)
	}

	if p.accept("AS") && !p.more() {
		p.expected("a query")
	}
	n.Query = p.query()

	switch {
	case n.Like != nil && (n.Query != "" || n.Columns != nil):
		p.invalid("LIKE goes with neither a query nor more columns")
	case n.Like == nil && n.Query == "" && n.Columns == nil:
		p.expected("a list of columns, LIKE or AS SELECT")
	}
	n.Defaults = p.defaults
	n.Warnings = p.warnings
	return n
}

func (p *parser) startsQuery() bool {
	if p.peek(0).Is("(") {
		return p.peek(1).Is("SELECT", "WITH", "(")
	}
	return p.peek(0).Is("SELECT", "WITH")
}

// column parses a column's definition, and adds it to n.
func (p *parser) column(n *CreateTable) {
	c := p.field(0)
	n.Columns = p.appendField(n.Columns, c.NestedField)
	if c.primary {
		p.setPrimaryKey(n, []string{c.Name})
	}
}

func (p *parser) setPrimaryKey(n *CreateTable, columns []string) {
	if columns != nil && n.PrimaryKey != nil {
		p.invalid("the primary key is declared twice")
	}
	n.PrimaryKey = append(n.PrimaryKey, columns...)
}

// tableClause parses one of the clauses that follow the list of columns.
func (p *parser) tableClause(n *CreateTable) {
	switch {
	case p.accept("USING"):
		if format := p.name("iceberg"); !strings.EqualFold(format, "iceberg") {
			p.unsupported("USING %s is not supported; every table is USING iceberg", format)
		}
	case p.accept("PARTITIONED", "BY"):
		p.list(func() { p.partitionField(n) })
	case p.accept("CLUSTERED", "BY"):
		n.PartitionBy = append(n.PartitionBy, p.clusteredBy())
	case p.accept("COMMENT"):
		p.accept("=")
		p.setProperty(n.Properties, "comment", p.quotedText("a comment"))
	case p.accept("WRITE", "ORDERED", "BY"):
		p.list(func() { n.OrderBy = append(n.OrderBy, p.sortField()) })
	case p.accept("LOCATION"):
		n.Location = p.quotedText("a directory")
		if n.Location == "" {
			p.invalid("the LOCATION is empty")
		}
	case p.accept("TBLPROPERTIES"):
		p.properties(n.Properties)
	case !p.mysqlOption():
		p.refuse("CREATE TABLE ...", "USING iceberg, PARTITIONED BY, CLUSTERED BY, WRITE ORDERED BY, "+
			"LOCATION, COMMENT, TBLPROPERTIES or AS SELECT")
	}
}

// clusteredBy parses Hive's "(column) INTO n BUCKETS", which is Iceberg's bucket transform.
func (p *parser) clusteredBy() PartitionField {
	p.expect("(")
	column := p.columnPath()
	if p.peek(0).Is(",") {
		p.unsupported("CLUSTERED BY takes one column; use PARTITIONED BY with a bucket() for each")
	}
	p.expect(")")
	p.expect("INTO")
	buckets := p.integer("the number of buckets", 1, math.MaxInt32)
	p.expect("BUCKETS")
	return PartitionField{Column: column, Transform: bucket(buckets)}
}

var engineOptions = []string{
	"ENGINE", "AUTO_INCREMENT", "ROW_FORMAT", "KEY_BLOCK_SIZE", "AVG_ROW_LENGTH", "MAX_ROWS", "MIN_ROWS", "PACK_KEYS",
	"CHECKSUM", "PAGE_CHECKSUM", "DELAY_KEY_WRITE", "STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES",
}

// mysqlOption parses an option of MySQL's storage engines, if one comes next.
func (p *parser) mysqlOption() bool {
	if !p.peek(0).Is(engineOptions...) {
		return p.charset()
	}
	name := strings.ToUpper(p.next().Text)
	option := name + "=" + p.optionValue()
	if !strings.EqualFold(option, "ENGINE=Iceberg") {
		p.warn("%s is ignored: every table is an Iceberg table", option)
	}
	return true
}
