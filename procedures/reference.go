package procedures

import (
	"fmt"
	"strings"
)

// Reference describes the procedure in Markdown: what it does, its parameters in
// positional order, and its result columns.
func (p *Procedure) Reference() string {
	var b strings.Builder
	fmt.Fprintf(&b, "## %s\n\n%s\n\n%s\n\n", p.Name, p.Help, p.Needs())

	b.WriteString("| Parameter | Type | Default | Meaning |\n|---|---|---|---|\n")
	for _, param := range p.Params {
		def := param.Default
		if param.Required {
			def = "required"
		}
		fmt.Fprintf(&b, "| `%s` | `%s` | %s | %s |\n", param.Name, param.Type, def, param.Help)
	}

	columns := make([]string, len(p.Columns))
	for i, c := range p.Columns {
		columns[i] = fmt.Sprintf("`%s` %s", c.Name, c.Type)
	}
	fmt.Fprintf(&b, "\nResult: %s.\n", strings.Join(columns, ", "))
	return b.String()
}
