package grammar

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// ErrNoPlan refuses EXPLAIN of a statement that has no plan.
var ErrNoPlan = fault.Errorf(fault.ErrUnsupported, "EXPLAIN is not supported for this statement; "+
	"it takes SELECT, CALL, OPTIMIZE, VACUUM, and ALTER TABLE with COMPACT or EXECUTE")

// explain parses the maintenance statement that follows EXPLAIN.
func (p *parser) explain() Node {
	node := p.statement()
	switch n := node.(type) {
	case *Compact:
		n.Explain = true
	case *Call:
		n.Explain = true
	case *Command:
		n.Explain = true
	default:
		p.fail(ErrNoPlan)
	}
	return node
}

// command parses what follows ALTER TABLE t EXECUTE.
func (p *parser) command(table TableName) Node {
	n := &Command{Table: table, Name: p.name("a procedure's name")}
	p.optionalList(func() { n.Args = append(n.Args, p.argument()) })
	if p.accept("WHERE") {
		n.Where = p.predicate()
	}
	return n
}

func (p *parser) help() Node {
	if !p.more() || p.peek(0).Kind == sqltext.Quoted {
		return &Help{Topic: p.next().Value()}
	}
	return &Help{Topic: p.name("a procedure's name")}
}

// compact parses what follows ALTER TABLE t.
func (p *parser) compact(table TableName) Node {
	n := &Compact{Table: table}
	if p.accept("PARTITION") {
		p.list(func() {
			name := strings.Join(p.path("a partition column"), ".")
			p.expect("=")
			n.Partition = append(n.Partition, Argument{Name: name, Value: p.expr()})
		})
	}

	p.expect("COMPACT")
	switch p.peek(0).Kind {
	case sqltext.Quoted, sqltext.Typographic, sqltext.QuotedName: // "full" is a name under ANSI_QUOTES.
		n.Tier = Expr(sqltext.String(p.next().Value()))
	case sqltext.Param, sqltext.Variable:
		n.Tier = Expr(p.next().Text)
	default:
		if p.more() && !p.peek(0).Is("WHERE", "AND", "ASYNC") {
			p.expected("a tier in quotes ('minor', 'major' or 'full'), WHERE, AND WAIT or ASYNC")
		}
	}

	if p.accept("WHERE") {
		n.Where = p.predicate()
	}
	if !p.accept("AND", "WAIT") {
		n.Async = p.accept("ASYNC")
	}
	return n
}

func (p *parser) showCompactions() Node {
	if !p.more() {
		return &ShowCompactions{}
	}
	return &ShowCompactions{Table: new(p.tableName())}
}

// abortCompactions parses a list of ids, with commas or, as in Hive, without.
func (p *parser) abortCompactions() Node {
	p.expect("COMPACTIONS")
	n := &AbortCompactions{}
	for {
		t := p.peek(0)
		switch {
		case t.IsInteger(), t.Kind == sqltext.Quoted, isPlaceholder(t):
			n.IDs = append(n.IDs, Expr(p.next().Text))
		case t.Is("("), t.Kind == sqltext.Word && p.peek(1).Is("("):
			n.IDs = append(n.IDs, p.expr())
		default:
			p.expected("a job's id, as SHOW COMPACTIONS gives it")
		}
		if !p.accept(",") && !p.more() {
			return n
		}
	}
}

// predicate takes the rest of the statement but for a last AND WAIT or ASYNC.
func (p *parser) predicate() Template {
	n := len(p.tokens)
	if n >= 2 && p.sees(n-2, "AND", "WAIT") {
		n -= 2
	} else if n >= 1 && p.peek(n-1).Is("ASYNC") {
		n--
	}
	return p.predicateOf(n)
}

// predicateOf takes n tokens as a predicate.
func (p *parser) predicateOf(n int) Template {
	if n == 0 {
		p.expected("a predicate")
		return nil
	}
	if p.script.lexer.Dialect == sqltext.Trino {
		respellTrinoPatterns(p.tokens[:n])
	}
	return templateOf(p.take(n))
}

// templateOf makes a hole of each parameter and variable, and text of the tokens between them.
func templateOf(tokens []token) Template {
	var template Template
	for len(tokens) > 0 {
		hole := slices.IndexFunc(tokens, isPlaceholder)
		switch hole {
		case -1:
			return append(template, Piece{Text: render(tokens)})
		case 0:
			template = append(template, Piece{Hole: Expr(tokens[0].Text)})
			tokens = tokens[1:]
		default:
			template = append(template, Piece{Text: render(tokens[:hole])})
			tokens = tokens[hole:]
		}
	}
	return template
}

// call parses what follows CALL.
func (p *parser) call() Node {
	parts := p.qualified("a procedure's name", 2)
	n := &Call{Procedure: parts[len(parts)-1]}
	if len(parts) == 2 && !strings.EqualFold(parts[0], "system") {
		p.fail(fault.Errorf(fault.ErrNoProcedure,
			"procedure %s.%s does not exist; procedures are in the namespace system", parts[0], parts[1]))
	}
	if p.more() && !p.accept("(", ")") {
		p.list(func() { n.Args = append(n.Args, p.argument()) })
	}
	return n
}

// argument parses "[name =>] value".
func (p *parser) argument() Argument {
	var arg Argument
	if p.peek(0).IsName() && p.peek(1).Is("=") {
		arg.Name = p.next().Value()
		if !p.accept("=", ">") {
			p.expected("=> after a parameter's name")
		}
	}
	arg.Value = p.expr()
	return arg
}
