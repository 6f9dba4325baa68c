package procedures

import (
	"context"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/procedures/internal/plan"
)

// movesMain declares a procedure that makes the snapshot which target picks the current one.
func movesMain(name, help string, hadHead bool, target func(table.Metadata, Env, Args) (int64, error), params ...Param) *Procedure {
	return &Procedure{
		Name: name, Help: help, Params: append([]Param{tableParam}, params...), Explain: moveColumns(),
		Access:  Discards,
		Columns: []Column{{Name: "previous_snapshot_id", Type: Long, Nullable: !hadHead}, {Name: "current_snapshot_id", Type: Long}},
		Planner: func(ctx context.Context, env Env, args Args) (Plan, error) {
			t, err := env.table(ctx, args)
			if err != nil {
				return nil, err
			}
			to, err := target(t.Metadata(), env, args)
			return newMove(t, table.MainBranch, to, nil), err
		},
	}
}

func rollbackToSnapshot() *Procedure {
	return movesMain("rollback_to_snapshot", "Makes an ancestor of the current snapshot the current one.", true,
		func(m table.Metadata, _ Env, args Args) (int64, error) {
			s, err := snapshotByID(m, arg[int64](args, snapshotParam.Name))
			if err != nil {
				return 0, err
			}
			if !history.IsAncestor(m, s.SnapshotID, m.CurrentSnapshot()) {
				return 0, fault.Errorf(fault.ErrRefused, "snapshot %d is not an ancestor of the current one; set_current_snapshot takes any snapshot", s.SnapshotID)
			}
			return s.SnapshotID, nil
		}, snapshotParam)
}

func rollbackToTimestamp() *Procedure {
	return movesMain("rollback_to_timestamp", "Makes the newest ancestor that is older than a time the current snapshot.", true,
		func(m table.Metadata, env Env, args Args) (int64, error) {
			limit := arg[time.Time](args, "timestamp")
			var newest *table.Snapshot
			for s := range history.Ancestors(m, m.CurrentSnapshot()) {
				if s.TimestampMs < limit.UnixMilli() && (newest == nil || s.TimestampMs > newest.TimestampMs) {
					newest = s
				}
			}
			if newest == nil {
				return 0, fault.Errorf(fault.ErrInvalid, "no ancestor of the current snapshot is older than %s; see ancestors_of", plan.Time(limit.In(env.now().Location())))
			}
			return newest.SnapshotID, nil
		}, Param{Name: "timestamp", Type: Timestamp, Required: true, Help: "The time."})
}

func setCurrentSnapshot() *Procedure {
	return movesMain("set_current_snapshot", "Makes any snapshot the current one. Give either its id or a ref.", false,
		func(m table.Metadata, _ Env, args Args) (int64, error) {
			id, hasID := args[snapshotParam.Name].(int64)
			name, hasRef := args["ref"].(string)
			switch {
			case hasID == hasRef:
				return 0, fault.Errorf(fault.ErrInvalid, "set_current_snapshot needs exactly one of snapshot_id and ref")
			case hasRef:
				ref, err := refByName(m, name)
				return ref.SnapshotID, err
			}
			_, err := snapshotByID(m, id)
			return id, err
		},
		Param{Name: snapshotParam.Name, Type: Long, Help: snapshotParam.Help},
		Param{Name: "ref", Type: String, Help: "A tag or branch that points to the snapshot."})
}
