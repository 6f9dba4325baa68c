package session

import (
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// helpSchema is what the mysql client's help command prints as a page.
var helpSchema = sql.Schema{{Name: "name", Type: types.Text}, {Name: "description", Type: types.Text}, {Name: "example", Type: types.Text}}

func (x *execution) help(n *grammar.Help) error {
	if n.Topic == "" || strings.EqualFold(n.Topic, "contents") {
		var list strings.Builder
		for _, proc := range x.engine.procedures {
			fmt.Fprintf(&list, "%s\n    %s\n", proc.Name, proc.Help)
		}
		return x.sendRows(helpSchema, [][]any{{"contents", list.String(), "HELP 'rewrite_data_files';\n"}})
	}
	proc, err := x.engine.procedures.Lookup(n.Topic)
	if err != nil {
		return err
	}
	return x.sendRows(helpSchema, [][]any{{proc.Name, declaration(proc), example(proc)}})
}

// declaration describes a procedure for a terminal.
func declaration(proc *procedures.Procedure) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n%s\n\nParameters, in order:\n", proc.Help, proc.Needs())
	for _, p := range proc.Params {
		fmt.Fprintf(&b, "  %s %s", p.Name, p.Type)
		if p.Required {
			b.WriteString(", required")
		} else if p.Default != "" {
			b.WriteString(", default " + p.Default)
		}
		fmt.Fprintf(&b, "\n      %s\n", p.Help)
	}
	b.WriteString("\nResult:\n")
	for _, c := range proc.Columns {
		fmt.Fprintf(&b, "  %s %s\n", c.Name, c.Type)
	}
	return b.String()
}

// example is the shortest call, with a "?" for each value but the table or target.
func example(proc *procedures.Procedure) string {
	var args []string
	for _, p := range proc.Params {
		if p.Name == "table" || p.Name == "target" {
			args = append(args, p.Name+" => 'db.t'")
		} else if p.Required {
			args = append(args, p.Name+" => ?")
		}
	}
	return fmt.Sprintf("CALL %s(%s);\n", proc.Name, strings.Join(args, ", "))
}
