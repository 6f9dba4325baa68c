package grammar

import (
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// This file parses OPTIMIZE and VACUUM, which MySQL, Athena and Dremio spell in ways that do not overlap.

// optimize parses what follows OPTIMIZE.
func (p *parser) optimize() Node {
	if p.accept("TABLE") {
		return p.optimizeTable()
	}
	n := &Compact{Table: p.tableName(), Athena: true}
	if !p.accept("REWRITE", "DATA", "USING", "BIN_PACK") {
		p.expected("REWRITE DATA USING BIN_PACK, or TABLE before the name")
	}
	if p.accept("WHERE") {
		n.Where = p.predicate()
	}
	return n
}

var optimizeOptions = []string{"TARGET_FILE_SIZE_MB", "MIN_FILE_SIZE_MB", "MAX_FILE_SIZE_MB", "MIN_INPUT_FILES"}

// optimizeTable parses what follows OPTIMIZE TABLE. Without a clause the statement is MySQL's, and with
// one it is Dremio's. Its releases differ in the order of the clauses, so any order will do.
func (p *parser) optimizeTable() Node {
	table := p.tableName()
	if !p.more() {
		return &Compact{Table: table}
	}

	n := &Command{Table: table, Name: "optimize_table", Own: true}
	var data, manifests, binPack bool
	for p.more() {
		switch {
		case !data && p.accept("REWRITE", "DATA"):
			data = true
		case !manifests && p.accept("REWRITE", "MANIFESTS"):
			manifests = true
		case !binPack && p.accept("USING", "BIN_PACK"):
			binPack = true
		case n.Where == nil && p.accept("FOR", "PARTITIONS"):
			n.Where = p.predicateOf(p.partitionsLength())
		case n.Args == nil && p.peek(0).Is("("):
			p.list(func() { n.Args = append(n.Args, p.optimizeOption()) })
		default:
			p.expected("REWRITE DATA, USING BIN_PACK, FOR PARTITIONS, options in parentheses or REWRITE MANIFESTS")
		}
	}

	if manifests && !data {
		if binPack || n.Where != nil || n.Args != nil {
			p.invalid("REWRITE MANIFESTS takes no strategy, partitions or options; put REWRITE DATA before those")
		}
		return &Command{Table: table, Name: "optimize_manifests"}
	}
	if manifests || !data {
		n.Args = append(n.Args, Argument{Name: "manifests", Value: "TRUE"})
	}
	return n
}

// partitionsLength counts the tokens of the predicate after FOR PARTITIONS.
func (p *parser) partitionsLength() int {
	for i := range p.tokens {
		startsOptions := p.peek(i).Is("(") && p.peek(i+1).Is(optimizeOptions...)
		if startsOptions || p.sees(i, "REWRITE", "MANIFESTS") || p.sees(i, "REWRITE", "DATA") {
			return i
		}
	}
	return len(p.tokens)
}

func (p *parser) optimizeOption() Argument {
	if !p.peek(0).Is(optimizeOptions...) {
		p.expected("one of " + strings.Join(optimizeOptions, ", "))
	}
	name := p.next().Text
	p.expect("=")
	return Argument{Name: name, Value: p.expr()}
}

// vacuum parses what follows VACUUM. With TABLE the statement is Dremio's, and without it Athena's.
func (p *parser) vacuum() Node {
	if p.peek(0).Is("CATALOG") && p.peek(1).IsName() {
		p.unsupported("VACUUM CATALOG is not supported; run VACUUM TABLE on each table, or set a policy for them all")
	}
	if !p.accept("TABLE") {
		return &Command{Table: p.tableName(), Name: "vacuum", Own: true}
	}

	n := &Command{Table: p.tableName(), Own: true}
	switch {
	case p.accept("EXPIRE", "SNAPSHOTS"):
		n.Name = "vacuum_snapshots"
		n.Args = p.vacuumOptions("older_than", "retain_last")
	case p.accept("REMOVE", "ORPHAN", "FILES"):
		n.Name = "vacuum_orphan_files"
		n.Args = p.vacuumOptions("older_than", "location")
	default:
		p.expected("EXPIRE SNAPSHOTS or REMOVE ORPHAN FILES")
	}
	return n
}

// vacuumOptions parses "name [=] value ...". A value ends where the next name begins.
func (p *parser) vacuumOptions(names ...string) []Argument {
	var args []Argument
	for p.more() {
		if !p.peek(0).Is(names...) {
			p.expected(strings.Join(names, " or "))
		}
		name := p.next().Text
		p.accept("=")

		n := 0
		for depth := 0; p.peek(n).Kind != sqltext.EOF; n++ {
			if depth == 0 && (p.peek(n).Is(names...) || p.peek(n).Is(",")) {
				break
			}
			depth += depthChange(p.peek(n))
		}
		if n == 0 {
			p.expected("a value")
		}
		args = append(args, Argument{Name: name, Value: Expr(render(p.take(n)))})
	}
	return args
}
