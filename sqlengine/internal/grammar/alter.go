package grammar

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// alterDefinition parses the list of changes that follows ALTER TABLE t.
func (p *parser) alterDefinition(table TableName) Node {
	n := &AlterTable{Table: table}
	p.commaList(func() { p.change(n) })
	n.Defaults = p.defaults
	n.Warnings = p.warnings
	return n
}

// change parses one item of that list, which may add several changes to n.
func (p *parser) change(n *AlterTable) {
	switch {
	case p.accept("ADD", "PARTITION", "FIELD"):
		n.add(AddPartitionField(p.namedPartitionField()))
	case p.accept("DROP", "PARTITION", "FIELD"):
		n.add(DropPartitionField(p.term()))
	case p.accept("REPLACE", "PARTITION", "FIELD"):
		n.add(DropPartitionField(p.term()))
		p.expect("WITH")
		n.add(AddPartitionField(p.namedPartitionField()))
	case p.peek(0).Is("ADD", "DROP") && p.peek(1).Is("PARTITION"):
		p.unsupported("partitions come and go with their rows; use DELETE, or ADD or DROP PARTITION FIELD")
	case p.peek(0).Is("SET", "DROP") && p.sees(1, "IDENTIFIER", "FIELDS"):
		c := SetIdentifier{Drop: p.next().Is("DROP")}
		p.skip(2)
		p.commaList(func() { c.Columns = append(c.Columns, p.columnPath()) })
		n.add(c)
	case p.accept("ADD"):
		p.addClause(n)
	case p.accept("DROP"):
		p.dropClause(n)
	case p.accept("RENAME", "COLUMN"):
		path := p.path("a column's name")
		p.expect("TO")
		n.add(RenameColumn{Path: path, Name: p.name("the column's new name")})
	case p.peek(0).Is("ALTER", "CHANGE", "MODIFY"):
		p.columnClause(n)
	case p.accept("COMMENT"):
		p.accept("=")
		n.add(SetComment(p.quotedText("a comment")))
	case p.accept("DISABLE", "KEYS"), p.accept("ENABLE", "KEYS"), p.mysqlOption():
		// These change nothing in an Iceberg table, which has no indexes and no storage engine.
	default:
		p.refuse("ALTER TABLE ...", "COMPACT, EXECUTE, WRITE, RENAME, ADD, DROP, ALTER, CHANGE, MODIFY, COMMENT, "+
			"SET or UNSET TBLPROPERTIES, or CREATE, REPLACE or DROP of a BRANCH or TAG")
	}
}

// anotherItem consumes a comma that continues Spark's list of columns, as in "DROP COLUMNS a, b".
// It leaves one that starts MySQL's next change, as in "DROP a, DROP b".
func (p *parser) anotherItem() bool {
	isVerb := p.peek(1).Is("ADD", "DROP", "RENAME", "ALTER", "CHANGE", "MODIFY", "REPLACE", "SET")
	startsChange := isVerb && p.peek(2).Kind != sqltext.EOF
	startsOption := p.peek(2).Is("=") || p.peek(2).Kind == sqltext.Quoted
	if startsChange || startsOption {
		return false
	}
	return p.accept(",")
}

// items parses a list, in parentheses or not.
func (p *parser) items(item func()) {
	if p.peek(0).Is("(") {
		p.list(item)
		return
	}
	item()
	for p.anotherItem() {
		item()
	}
}

// addClause parses the constraint or the columns that follow ADD.
func (p *parser) addClause(n *AlterTable) {
	if p.startsConstraint() {
		if primary := p.constraint(); primary != nil {
			n.add(SetPrimaryKey(primary))
		}
		return
	}

	p.acceptAny("COLUMN", "COLUMNS")
	optional := p.accept("IF", "NOT", "EXISTS")
	p.items(func() {
		path := p.path("a column's name")
		last := len(path) - 1
		c := p.definition(path[last], 0)
		n.add(AddColumn{Parent: path[:last], Field: c.NestedField, IfNotExists: optional})
		p.finishColumn(n, path, c)
	})
}

// finishColumn adds the primary key that a column's definition declares, and parses the column's position.
func (p *parser) finishColumn(n *AlterTable, path []string, c column) {
	if c.primary {
		n.add(SetPrimaryKey{strings.Join(path, ".")})
	}
	p.position(n, path)
}

// position parses FIRST or "AFTER column", if one comes next.
func (p *parser) position(n *AlterTable, path []string) {
	if p.accept("FIRST") {
		n.add(MoveColumn{Path: path})
	} else if p.accept("AFTER") {
		n.add(MoveColumn{Path: path, After: p.name("a column's name")})
	}
}

// dropClause parses the key, the index or the columns that follow DROP.
func (p *parser) dropClause(n *AlterTable) {
	switch {
	case p.accept("PRIMARY", "KEY"):
		n.add(SetPrimaryKey(nil))
	case p.peek(1).IsName() && p.acceptIndexWords(): // Without a name after it, "key" is a column.
		p.droppedIndex()
	default:
		p.acceptAny("COLUMN", "COLUMNS")
		optional := p.accept("IF", "EXISTS")
		p.items(func() {
			n.add(DropColumn{Path: p.path("a column's name"), IfExists: optional})
		})
	}
}

func (p *parser) acceptIndexWords() bool {
	return p.accept("FOREIGN", "KEY") || p.acceptAny("INDEX", "KEY", "CHECK", "CONSTRAINT")
}

// droppedIndex parses the name of an index or constraint to drop, and warns that there is none.
func (p *parser) droppedIndex() {
	p.accept("IF", "EXISTS")
	p.warn("there is no %s to drop: Iceberg has no indexes or constraints", p.name("a name"))
}

// columnClause parses ALTER, CHANGE or MODIFY of a column.
func (p *parser) columnClause(n *AlterTable) {
	verb := p.next()
	p.accept("COLUMN")
	path := p.path("a column's name")
	last := len(path) - 1

	// Spark's CHANGE is the same as ALTER. MySQL's has the new name and a type next.
	isSparkType := p.peek(0).Is("TYPE") && !strings.EqualFold(path[last], "type")
	renames := startsType(p.peek(1)) && !p.peek(0).Is("AFTER") && !isSparkType
	switch {
	case verb.Is("CHANGE") && renames:
		name := p.name("the column's new name")
		n.add(RenameColumn{Path: path, Name: name})
		p.redefinition(n, append(slices.Clone(path[:last]), name))
	case verb.Is("MODIFY"):
		p.redefinition(n, path)
	default:
		p.attributeChange(n, path)
	}
}

// redefinition parses a whole definition. As in MySQL, what it leaves out is removed.
func (p *parser) redefinition(n *AlterTable, path []string) {
	c := p.definition(path[len(path)-1], 0)
	n.add(UpdateColumn{
		Path:     path,
		Type:     c.Type,
		Required: &c.Required,
		Doc:      &c.Doc,
		Default:  new(p.defaults[c.ID]),
	})
	p.finishColumn(n, path, c)
}

// attributeChange parses a change of one attribute of a column, which leaves the others as they are.
func (p *parser) attributeChange(n *AlterTable, path []string) {
	c := UpdateColumn{Path: path}
	name := path[len(path)-1]
	switch {
	case p.accept("TYPE"), p.accept("SET", "DATA", "TYPE"):
		c.Type = p.dataType(name, 0)
	case p.accept("SET", "NOT", "NULL"):
		c.Required = new(true)
	case p.accept("DROP", "NOT", "NULL"):
		c.Required = new(false)
	case p.accept("SET", "DEFAULT"):
		c.Default = new(p.constant(name))
	case p.accept("DROP", "DEFAULT"):
		c.Default = new(Expr(""))
	case !p.peek(0).Is("COMMENT", "FIRST", "AFTER"):
		p.expected("TYPE, COMMENT, FIRST, AFTER, or SET or DROP of NOT NULL or DEFAULT")
	}
	if p.accept("COMMENT") {
		c.Doc = new(p.quotedText("a comment"))
	}
	n.add(c)
	p.position(n, path)
}
