package repair

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/sqltext"
)

// parseRespelled parses a statement in which any word may be a part of a dotted name. Vitess
// refuses some, such as db.event and t.next, and then gets the text again with those in quotes.
func parseRespelled(ctx *sql.Context, text string) (ast.Statement, respelling, error) {
	options := sql.LoadSqlMode(ctx).ParserOptions()
	respelled := respell(text, options.AnsiQuotes)
	stmt, err := ast.ParseWithOptions(ctx, respelled.text, options)
	if err == nil {
		return stmt, respelled, nil
	}

	quoted := quoteNameParts(text)
	if quoted.undos == nil {
		return nil, respelled, err
	}
	respelled = respell(quoted.text, options.AnsiQuotes)
	respelled.undos = append(respelled.undos, quoted.undos...)
	stmt, err = ast.ParseWithOptions(ctx, respelled.text, options)
	return stmt, respelled, err
}

// quoteNameParts puts the parts of dotted names in backquotes. An empty comment beside
// the dot tells these from the client's own, which stay in the name of a result's column.
func quoteNameParts(text string) respelling {
	var r respelling
	var out strings.Builder
	copied := 0
	tokens := sqltext.Tokens(text)
	undone := map[string]bool{}
	for i, t := range tokens {
		if !sqltext.IsNamePart(tokens, i) {
			continue
		}
		with := sqltext.QuoteName(t.Text) + "/**/"
		if i > 0 && tokens[i-1].Is(".") {
			with = "/**/" + sqltext.QuoteName(t.Text)
		}
		out.WriteString(text[copied:t.Pos] + with)
		copied = t.Pos + len(t.Text)
		if !undone[with] {
			undone[with] = true
			r.undos = append(r.undos, with, t.Text)
		}
	}
	r.text = out.String() + text[copied:]
	return r
}
