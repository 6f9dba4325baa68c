package call

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// A viewReader lets a procedure read one of the caller's tables or temporary views, as the caller.
type viewReader struct{ env *exec.Env }

// read implements procedures.Env.ReadView.
func (r viewReader) read(name []string, columns []procedures.Column, each func(row []any) error) error {
	stmt, err := r.selectFrom(name, columns)
	if err != nil {
		return err
	}
	convertRow := func(row sql.Row) error {
		values := make([]any, len(columns))
		for i, c := range columns {
			if row[i] == nil {
				continue
			}
			v, err := convert(r.env, c.Type, row[i])
			if err != nil {
				return fault.Errorf(fault.ErrInvalid, "column %s: %s is not a valid %s",
					c.Name, value.Describe(row[i]), c.Type)
			}
			values[i] = v
		}
		return each(values)
	}
	return query.Each(r.env, stmt, query.Visitor{Row: convertRow})
}

func (r viewReader) selectFrom(name []string, columns []procedures.Column) (ast.Statement, error) {
	quoted := make([]string, len(columns))
	for i, c := range columns {
		quoted[i] = sqltext.QuoteName(c.Name)
	}
	text := "SELECT " + strings.Join(quoted, ", ") + " FROM " + sqltext.QuoteName(name...)

	// The text goes through Sinter's grammar first, since only that knows names of three and four parts.
	stmt, _, err := grammar.Parse(text, grammar.Options{Catalog: r.env.Catalog.Name()})
	if err != nil {
		return nil, err
	}
	return query.Parse(r.env, stmt.Node.(*grammar.Ordinary).SQL)
}
