package grammar

import (
	"errors"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// Options are what parsing needs to know of the session.
type Options struct {
	Catalog    string // the one name that may qualify a table or procedure
	AnsiQuotes bool   // "x" is a name rather than a string
	Delimiter  string // ends a statement, as a semicolon does
}

// Parse parses the first statement of a script, and returns the text from the
// next one on, if there is one. The statement's Offset is set even on an error.
func Parse(text string, opts Options) (stmt Statement, rest string, err error) {
	s := newScript(text, opts)
	tokens, err := s.nextStatement()
	stmt = Statement{Offset: s.start, Params: s.params}
	if err != nil {
		return stmt, "", s.hideSecrets(err)
	}
	if len(tokens) == 0 {
		return stmt, "", nil
	}

	stmt.Text = s.statementText()
	stmt.Node, err = parseTokens(s, tokens, opts.Catalog)
	if err != nil {
		return stmt, "", s.hideSecrets(err)
	}
	return stmt, s.rest(), nil
}

// parseTokens checks, rewrites and parses the tokens of the statement that s has just read.
func parseTokens(s *script, tokens []token, catalog string) (Node, error) {
	if err := checkLimits(tokens); err != nil {
		return nil, err
	}

	if err := adoptDoubleQuotes(tokens); err != nil {
		return nil, err
	}
	markNameParts(tokens)
	tokens, err := shortenNames(tokens, catalog)
	if err != nil {
		return nil, err
	}
	tokens = joinVariables(tokens)
	tokens = respellForVitess(tokens)

	p := &parser{script: s, tokens: tokens, catalog: catalog}
	node := p.statement()
	if p.more() {
		p.expected("the end of the statement")
	}
	if p.err != nil {
		return nil, p.err
	}
	return node, nil
}

// A script is text that is being split into statements.
type script struct {
	text   string
	lexer  *sqltext.Lexer
	start  int // the offset of the current statement
	params int // the number of "?" seen so far
}

func newScript(text string, opts Options) *script {
	lexer := sqltext.NewLexer(text, sqltext.Options{
		AnsiQuotes:         opts.AnsiQuotes,
		ExecutableComments: true,
		Typography:         true,
		Delimiter:          opts.Delimiter,
	})
	return &script{text: text, lexer: lexer}
}

// nextStatement returns the tokens up to the next semicolon, with the parameters numbered :v1, :v2 and so on.
func (s *script) nextStatement() ([]token, error) {
	s.lexer.SkipEmptyStatements()
	s.start = s.lexer.Offset()
	s.lexer.Dialect = dialectOf(*s.lexer)

	var tokens []token
	for {
		t, err := s.lexer.Next()
		if err != nil {
			problem := err.Error()
			if errors.Is(err, sqltext.ErrAmbiguousString) {
				problem += ", or use a parameter or ALTER TABLE ... COMPACT"
			}
			return nil, s.errorAt(t.Pos, problem)
		}
		if t.Kind == sqltext.EOF || t.Is(";") {
			return tokens, nil
		}

		if t.Kind == sqltext.Param {
			s.params++
			t.Text = ":v" + strconv.Itoa(s.params)
		}
		tokens = append(tokens, t)
	}
}

// statementText returns the current statement as it was written, without what ends it.
func (s *script) statementText() string {
	text := s.text[s.start:s.lexer.Offset()]
	text = strings.TrimSuffix(text, s.lexer.Delimiter)
	return strings.TrimRight(text, "; \t\r\n")
}

// rest returns the text from the next statement on.
func (s *script) rest() string {
	end := s.lexer.Offset()
	s.lexer.SkipEmptyStatements()
	next := s.lexer.Offset()
	if s.lexer.InExecutableComment() && next < len(s.text) {
		return s.text[end:] // The next statement needs the start of its /*! comment.
	}
	return s.text[next:]
}

// A SyntaxError says where a statement went wrong.
type SyntaxError struct {
	Problem string
	Near    string // the text from there on; empty at the end
	Line    int    // within the statement, from 1
}

func (e *SyntaxError) Error() string {
	where := "at the end of the statement"
	if e.Near != "" {
		where = "near '" + e.Near + "' at line " + strconv.Itoa(e.Line)
	}
	return "syntax error " + where + ": " + e.Problem
}

// errorAt returns a SyntaxError for an offset in the current statement.
func (s *script) errorAt(pos int, problem string) error {
	const maxNear = 40
	near := s.text[pos:min(pos+maxNear, len(s.text))]
	if i := strings.IndexAny(near, "\r\n\x00"); i >= 0 {
		near = near[:max(i, 1)]
	}
	return &SyntaxError{
		Problem: problem,
		Near:    strings.ToValidUTF8(near, ""),
		Line:    1 + strings.Count(s.text[s.start:pos], "\n"),
	}
}
