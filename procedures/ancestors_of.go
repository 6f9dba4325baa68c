package procedures

import (
	"context"

	"github.com/sinter/sinter/internal/history"
)

func ancestorsOf() *Procedure {
	columns := []Column{{Name: "snapshot_id", Type: Long, Nullable: true}, {Name: "timestamp", Type: Long, Nullable: true}}
	return &Procedure{
		Name:    "ancestors_of",
		Access:  Reads,
		Help:    "Lists a snapshot and then its parents, each with its time in milliseconds since 1970.",
		Params:  []Param{tableParam, {Name: snapshotParam.Name, Type: Long, Default: "the current one", Help: snapshotParam.Help}},
		Columns: columns,
		Explain: columns,
		Planner: func(ctx context.Context, env Env, args Args) (Plan, error) {
			t, err := env.table(ctx, args)
			if err != nil {
				return nil, err
			}
			m := t.Metadata()
			head := t.Metadata().CurrentSnapshot()
			if id, given := args[snapshotParam.Name].(int64); given {
				head, err = snapshotByID(m, id)
			}
			var r fixedPlan
			for s := range history.Ancestors(m, head) {
				r.Rows = append(r.Rows, []any{s.SnapshotID, s.TimestampMs})
			}
			if head == nil {
				r.Message = "The table has no current snapshot"
			}
			return r, err
		},
	}
}
