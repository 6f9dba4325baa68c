package grammar

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// A parser reads the tokens of one statement by recursive descent. It keeps its first error and
// then drops the remaining tokens, so a rule need not check for an error after every step.
type parser struct {
	script  *script
	tokens  []token
	catalog string
	err     error

	// The definitions of columns collect these as they are parsed.
	lastFieldID int
	warnings    []string
	defaults    map[int]Expr // by field id
}

// statement chooses the rule for a statement by its first words.
func (p *parser) statement() Node {
	if n := p.accountStatement(); n != nil {
		return n
	}
	if n := p.transaction(); n != nil {
		return n
	}

	switch {
	case p.accept("ALTER", "TABLE"):
		return p.alterTable()
	case p.peek(0).Is("ALTER") && p.peek(1).Is(databaseWords...):
		p.skip(2)
		return p.alterDatabase()
	case p.accept("SHOW", "COMPACTIONS"):
		return p.showCompactions()
	case p.accept("ABORT"):
		return p.abortCompactions()
	case p.peek(0).Is("SET"):
		return p.set()
	case p.accept("LOAD", "DATA"):
		return p.load()
	case p.accept("OPTIMIZE"):
		return p.optimize()
	case p.accept("VACUUM"):
		return p.vacuum()
	case p.accept("CALL"):
		return p.call()
	case p.accept("HELP"):
		return p.help()
	case p.peek(0).Is("EXPLAIN", "DESCRIBE", "DESC") && p.peek(1).Is("ALTER", "OPTIMIZE", "CALL"),
		p.peek(0).Is("EXPLAIN", "DESCRIBE", "DESC") && p.peek(1).Is("VACUUM") && p.peek(2).IsName():
		p.next()
		return p.explain()
	case p.accept("DEALLOCATE", "PREPARE"), p.accept("DROP", "PREPARE"):
		return &Deallocate{Name: p.name("a statement's name")}
	case p.accept("CREATE"):
		return p.create()
	case p.accept("REPLACE", "TABLE"):
		return p.createTable(&CreateTable{Replace: true, MustExist: true})
	case p.accept("RENAME", "TABLE"), p.accept("RENAME", "TABLES"):
		return p.renameTables()
	case p.accept("TRUNCATE"):
		p.accept("TABLE")
		return &Truncate{Table: p.tableName()}
	case p.accept("SHOW", "CREATE", "TABLE"):
		return &ShowCreateTable{Table: p.tableName()}
	case p.accept("DROP"):
		return p.drop()
	case p.accept("SHOW", "TBLPROPERTIES"):
		return &ShowProperties{Table: p.tableName(), Key: p.optionalKey()}
	case p.accept("SHOW", "DBPROPERTIES"):
		return &ShowDatabaseProperties{Name: p.databaseName(), Key: p.optionalKey()}
	case p.accept("PREPARE"):
		return p.prepare()
	case p.accept("EXECUTE"):
		return p.execute()
	default:
		return p.ordinary()
	}
}

// prepare parses what follows PREPARE.
func (p *parser) prepare() Node {
	name := p.name("a statement's name")
	p.expect("FROM")
	return &Prepare{Name: name, Text: p.expr()}
}

// execute parses what follows EXECUTE.
func (p *parser) execute() Node {
	n := &Execute{Name: p.name("a statement's name")}
	if p.accept("USING") {
		p.commaList(func() { n.Using = append(n.Using, p.expr()) })
	}
	return n
}

// ordinary passes the whole statement on as text.
func (p *parser) ordinary() Node {
	verb := strings.ToUpper(p.peek(0).Text)
	if verb == "USE" && p.peek(2).Is(".") { // Trino and Spark put the catalog first.
		p.skip(1)
		return &Ordinary{Verb: verb, SQL: "USE " + sqltext.QuoteName(p.databaseName())}
	}
	return &Ordinary{Verb: verb, SQL: p.query()}
}

func (p *parser) more() bool { return len(p.tokens) > 0 }

// peek returns the token that lies so far ahead, or an EOF token if there is none.
func (p *parser) peek(ahead int) token {
	if ahead < len(p.tokens) {
		return p.tokens[ahead]
	}
	return token{Pos: len(p.script.text)}
}

func (p *parser) next() token {
	t := p.peek(0)
	p.skip(1)
	return t
}

func (p *parser) skip(n int) {
	p.tokens = p.tokens[min(n, len(p.tokens)):]
}

// take consumes n tokens that another parser will read. It refuses typographic quotes, which no other parser knows.
func (p *parser) take(n int) []token {
	taken := p.tokens[:n]
	for _, t := range taken {
		if t.Kind == sqltext.Typographic {
			p.fail(p.script.errorAt(t.Pos, "use straight quotes, as in "+sqltext.String(t.Value())))
			return nil
		}
	}
	p.skip(n)
	return taken
}

// takeRest consumes the rest of the statement, and returns it as text for another parser.
func (p *parser) takeRest() string {
	return render(p.take(len(p.tokens)))
}

// sees reports whether the given sequence of keywords and symbols lies so far ahead.
func (p *parser) sees(ahead int, sequence ...string) bool {
	return ahead < len(p.tokens) && startsWith(p.tokens[ahead:], sequence...)
}

// accept consumes the given sequence of keywords and symbols, if it comes next.
func (p *parser) accept(sequence ...string) bool {
	if !startsWith(p.tokens, sequence...) {
		return false
	}
	p.skip(len(sequence))
	return true
}

// acceptAny consumes one of the given keywords, if it comes next.
func (p *parser) acceptAny(choices ...string) bool {
	if !p.peek(0).Is(choices...) {
		return false
	}
	p.skip(1)
	return true
}

// expect is like accept, but fails if the sequence does not come next.
func (p *parser) expect(sequence ...string) {
	if !p.accept(sequence...) {
		p.expected(strings.Join(sequence, " "))
	}
}

// fail records err, unless it is nil or an earlier error is recorded.
func (p *parser) fail(err error) {
	if p.err == nil && err != nil {
		p.err = err
		p.tokens = nil
	}
}

// expected fails with a syntax error at the next token.
func (p *parser) expected(what string) {
	p.fail(p.script.errorAt(p.peek(0).Pos, "expected "+what))
}

func (p *parser) unsupported(format string, args ...any) {
	p.fail(fault.Errorf(fault.ErrUnsupported, format, args...))
}

func (p *parser) invalid(format string, args ...any) {
	p.fail(fault.Errorf(fault.ErrInvalid, format, args...))
}

func (p *parser) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

// commaList parses "item, ...".
func (p *parser) commaList(item func()) {
	item()
	for p.accept(",") {
		item()
	}
}

// list parses "(item, ...)".
func (p *parser) list(item func()) {
	p.expect("(")
	p.commaList(item)
	if !p.accept(")") {
		p.expected("a comma or a closing parenthesis")
	}
}

// optionalList parses "(item, ...)" or "()", if a parenthesis comes next.
func (p *parser) optionalList(item func()) {
	if p.accept("(", ")") {
		return
	}
	if p.peek(0).Is("(") {
		p.list(item)
	}
}

// name parses a name, in quotes or not. Here and in the other rules, what describes it for an error.
func (p *parser) name(what string) string {
	if t := p.peek(0); !t.IsName() || t.Value() == "" {
		p.expected(what)
	}
	return p.next().Value()
}

// path parses "name.name...", and returns at least one part.
func (p *parser) path(what string) []string {
	parts := []string{p.name(what)}
	for p.accept(".") {
		parts = append(parts, p.name(what))
	}
	return parts
}

// qualified parses a path of up to n parts, which the catalog's name may precede.
func (p *parser) qualified(what string, n int) []string {
	parts := p.path(what)
	switch {
	case len(parts) > n+1:
		p.fail(tooManyParts(parts))
	case len(parts) == n+1:
		p.fail(checkCatalog(parts[0], p.catalog))
	}
	return parts[max(len(parts)-n, 0):]
}

func (p *parser) tableName() TableName {
	parts := p.qualified("a table's name", 2)
	if len(parts) == 1 {
		return TableName{Table: parts[0]}
	}
	return TableName{Database: parts[0], Table: parts[1]}
}

func (p *parser) databaseName() string {
	return p.qualified("a database's name", 1)[0]
}

func (p *parser) quotedText(what string) string {
	if p.peek(0).Kind != sqltext.Quoted {
		p.expected(what + " in straight quotes")
	}
	return p.next().Value()
}

func (p *parser) integer(what string, lowest, highest int) int {
	if t := p.peek(0); !t.IsInteger() {
		p.expected(what)
	}
	src := p.next().Text
	n, err := strconv.Atoi(src)
	if err != nil || n < lowest || n > highest {
		p.invalid("%s must be from %d to %d, not %s", what, lowest, highest, src)
		return lowest
	}
	return n
}

// expr takes the tokens up to a comma or closing parenthesis that they do not enclose.
func (p *parser) expr() Expr {
	n := 0
	depth := 0
	for _, t := range p.tokens {
		if depth == 0 && t.Is(",", ")") {
			break
		}
		if t.Is("(") {
			depth++
		} else if t.Is(")") {
			depth--
		}
		n++
	}
	if n == 0 {
		p.expected("a value")
	}
	return Expr(render(p.take(n)))
}
