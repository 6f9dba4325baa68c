package show

import (
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// HelpSchema has the columns of HELP, which the mysql client's help command prints as a page.
var HelpSchema = sql.Schema{
	{Name: "name", Type: types.Text},
	{Name: "description", Type: types.Text},
	{Name: "example", Type: types.Text},
}

// Help carries out HELP, whose topics are the procedures.
func Help(env *exec.Env, n *grammar.Help) error {
	if n.Topic == "" || strings.EqualFold(n.Topic, "contents") {
		row := []any{"contents", listProcedures(env.Procedures), "HELP 'rewrite_data_files';\n"}
		return env.SendRows(HelpSchema, [][]any{row})
	}
	proc, err := env.Procedures.Lookup(n.Topic)
	if err != nil {
		return err
	}
	row := []any{proc.Name, describeProcedure(proc), exampleCall(proc)}
	return env.SendRows(HelpSchema, [][]any{row})
}

func listProcedures(all procedures.Registry) string {
	var b strings.Builder
	for _, proc := range all {
		fmt.Fprintf(&b, "%s\n    %s\n", proc.Name, proc.Help)
	}
	return b.String()
}

func describeProcedure(proc *procedures.Procedure) string {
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

// exampleCall returns the shortest call of a procedure, with a "?" for each value but the table or target.
func exampleCall(proc *procedures.Procedure) string {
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
