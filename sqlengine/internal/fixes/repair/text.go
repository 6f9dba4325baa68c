package repair

import (
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
)

// odbcUnitPrefix starts ODBC's names for the units of TIMESTAMPADD and TIMESTAMPDIFF.
const odbcUnitPrefix = "SQL_TSI_"

// A respelling is a statement's text in the form that the parser, Vitess, reads rightly.
type respelling struct {
	text  string
	undos []string // pairs of a new piece of text, and the one that it replaced
}

// respell rewrites the syntax for dates that Vitess lacks, or of which it keeps no trace:
//
//	DATE '2024-01-31'               becomes  literal_date('2024-01-31'), where Vitess would see a plain string
//	INTERVAL '1 2' DAY_HOUR         becomes  INTERVAL '1 2' `DAY_HOUR`
//	TIMESTAMPADD(SQL_TSI_DAY, ...)  becomes  TIMESTAMPADD(/*SQL_TSI_*/DAY, ...)
func respell(text string, ansiQuotes bool) respelling {
	var r respelling
	var out strings.Builder
	copied := 0
	replace := func(from, to int, with string) {
		out.WriteString(text[copied:from])
		out.WriteString(with)
		copied = to
		r.undos = append(r.undos, with, text[from:to])
	}

	lexer := sqltext.NewLexer(text, sqltext.Options{AnsiQuotes: ansiQuotes})
	var before, previous sqltext.Token
	for {
		t, _ := lexer.Next() // The parser reports what cannot be read.
		switch {
		case t.Kind == sqltext.EOF && copied == 0:
			return respelling{text: text}
		case t.Kind == sqltext.EOF:
			r.text = out.String() + text[copied:]
			return r
		case t.Kind == sqltext.Quoted && previous.Is("DATE", "TIME", "TIMESTAMP") && !before.Is("."):
			name := dates.LiteralPrefix + strings.ToLower(previous.Text)
			replace(previous.Pos, lexer.Offset(), name+"("+text[t.Pos:lexer.Offset()]+")")
		case t.Kind != sqltext.Word || !strings.Contains(t.Text, "_"):
		case before.Is("TIMESTAMPADD", "TIMESTAMPDIFF") && strings.HasPrefix(strings.ToUpper(t.Text), odbcUnitPrefix):
			n := len(odbcUnitPrefix)
			replace(t.Pos, lexer.Offset(), "/*"+t.Text[:n]+"*/"+t.Text[n:])
		case len(civil.UnitNamed(t.Text)) > 1 && !before.Is("EXTRACT", "TIMESTAMPADD", "TIMESTAMPDIFF"):
			replace(t.Pos, lexer.Offset(), sqltext.QuoteName(t.Text))
		}
		before, previous = previous, t
	}
}

// restoreNames names each column that is named after its expression as the client wrote that.
func (r respelling) restoreNames(sel *ast.Select) error {
	undo := strings.NewReplacer(r.undos...)
	for _, item := range sel.SelectExprs {
		if item, ok := item.(*ast.AliasedExpr); ok && item.InputExpression != "" {
			item.InputExpression = undo.Replace(item.InputExpression)
		}
	}
	return nil
}
