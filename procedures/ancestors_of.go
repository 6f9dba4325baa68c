package procedures

import (
	"context"

	"github.com/sinter/sinter/internal/history"
)

func init() { declare(ancestorsOf()) }

func ancestorsOf() *Procedure {
	columns := []Column{
		{Name: "snapshot_id", Type: Long, Nullable: true},
		{Name: "timestamp", Type: Long, Nullable: true},
	}
	return &Procedure{
		Name:   "ancestors_of",
		Help:   "Lists a snapshot and then its parents, each with its time in milliseconds since 1970.",
		Access: Reads,
		Params: []Param{
			tableParam,
			{
				Name:    snapshotParam.Name,
				Type:    Long,
				Default: "the current one",
				Help:    snapshotParam.Help,
			},
		},
		Columns: columns,
		Explain: columns,
		Planner: planAncestors,
	}
}

func planAncestors(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	m := t.Metadata()
	head := m.CurrentSnapshot()
	if id, given := args[snapshotParam.Name].(int64); given {
		head, err = snapshotByID(m, id)
		if err != nil {
			return nil, err
		}
	}
	if head == nil {
		return fixedPlan{Message: "The table has no current snapshot"}, nil
	}

	var rows [][]any
	for s := range history.Ancestors(m, head) {
		rows = append(rows, []any{s.SnapshotID, s.TimestampMs})
	}
	return fixedPlan{Rows: rows}, nil
}
