package infoschema

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
)

// processColumns are the columns of SHOW PROCESSLIST, as the table processlist names them.
var processColumns = []string{"ID", "USER", "HOST", "DB", "COMMAND", "TIME", "STATE", "INFO"}

// processes returns the rows of SHOW PROCESSLIST. A process's state is just the name of its
// progress, to which go-mysql-server would add line breaks and a count of partitions.
func processes(ctx *sql.Context) []sql.Row {
	var rows []sql.Row
	for _, p := range ctx.ProcessList.Processes() {
		var state string
		if p.Command == sql.ProcessCommandQuery {
			state = "running"
		}
		for name := range p.Progress {
			state = name
		}

		var database any // NULL if there is none
		if p.Database != "" {
			database = p.Database
		}

		rows = append(rows, sql.Row{
			int64(p.Connection), p.User, p.Host, database, string(p.Command), int64(p.Seconds()), state, p.Query,
		})
	}
	return rows
}

func readProcesses(ctx *sql.Context, _ *table) ([]record, error) {
	var records []record
	for _, row := range processes(ctx) {
		r := record{}
		for i, column := range processColumns {
			r[column] = row[i]
		}
		records = append(records, r)
	}
	return records, nil
}

// InstallProcessList makes a builder, which must have a priority builder, answer
// SHOW PROCESSLIST as the table processlist does.
func InstallProcessList(base *rowexec.BaseBuilder) {
	base.PriorityBuilder = processBuilder{next: base.PriorityBuilder}
}

type processBuilder struct{ next sql.NodeExecBuilder }

func (b processBuilder) Build(ctx *sql.Context, n sql.Node, outer sql.Row) (sql.RowIter, error) {
	if _, ok := n.(*plan.ShowProcessList); ok {
		return sql.RowsToRowIter(processes(ctx)...), nil
	}
	return b.next.Build(ctx, n, outer)
}
