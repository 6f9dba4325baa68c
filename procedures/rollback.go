package procedures

import (
	"context"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/procedures/internal/plan"
)

// These procedures all point main at another snapshot. They differ in how they find it.
func init() { declare(rollbackToSnapshot(), rollbackToTimestamp(), setCurrentSnapshot()) }

func rollbackToSnapshot() *Procedure {
	return &Procedure{
		Name:    "rollback_to_snapshot",
		Help:    "Makes an ancestor of the current snapshot the current one.",
		Access:  Discards,
		Params:  []Param{tableParam, snapshotParam},
		Columns: rollbackColumns(),
		Explain: moveColumns(),
		Planner: planRollbackToSnapshot,
	}
}

func rollbackToTimestamp() *Procedure {
	return &Procedure{
		Name:   "rollback_to_timestamp",
		Help:   "Makes the newest ancestor that is older than a time the current snapshot.",
		Access: Discards,
		Params: []Param{
			tableParam,
			{
				Name:     "timestamp",
				Type:     Timestamp,
				Required: true,
				Help:     "The time.",
			},
		},
		Columns: rollbackColumns(),
		Explain: moveColumns(),
		Planner: planRollbackToTimestamp,
	}
}

func setCurrentSnapshot() *Procedure {
	return &Procedure{
		Name:   "set_current_snapshot",
		Help:   "Makes any snapshot the current one. Give either its id or a ref.",
		Access: Discards,
		Params: []Param{
			tableParam,
			{
				Name: snapshotParam.Name,
				Type: Long,
				Help: snapshotParam.Help,
			},
			{
				Name: "ref",
				Type: String,
				Help: "A tag or branch that points to the snapshot.",
			},
		},
		Columns: []Column{
			{Name: "previous_snapshot_id", Type: Long, Nullable: true},
			{Name: "current_snapshot_id", Type: Long},
		},
		Explain: moveColumns(),
		Planner: planSetCurrentSnapshot,
	}
}

func rollbackColumns() []Column {
	return []Column{
		{Name: "previous_snapshot_id", Type: Long},
		{Name: "current_snapshot_id", Type: Long},
	}
}

func planRollbackToSnapshot(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	m := t.Metadata()
	to, err := snapshotByID(m, arg[int64](args, snapshotParam.Name))
	if err != nil {
		return nil, err
	}
	if !history.IsAncestor(m, to.SnapshotID, m.CurrentSnapshot()) {
		return nil, fault.Errorf(fault.ErrRefused,
			"snapshot %d is not an ancestor of the current one; set_current_snapshot takes any snapshot", to.SnapshotID)
	}
	return newMovePlan(t, table.MainBranch, to.SnapshotID), nil
}

func planRollbackToTimestamp(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	m := t.Metadata()
	limit := arg[time.Time](args, "timestamp")

	var newest *table.Snapshot
	for s := range history.Ancestors(m, m.CurrentSnapshot()) {
		if s.TimestampMs >= limit.UnixMilli() {
			continue
		}
		if newest == nil || s.TimestampMs > newest.TimestampMs {
			newest = s
		}
	}
	if newest == nil {
		return nil, fault.Errorf(fault.ErrInvalid,
			"no ancestor of the current snapshot is older than %s; see ancestors_of",
			plan.Time(limit.In(env.now().Location())))
	}
	return newMovePlan(t, table.MainBranch, newest.SnapshotID), nil
}

func planSetCurrentSnapshot(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	id, hasID := args[snapshotParam.Name].(int64)
	name, hasRef := args["ref"].(string)
	if hasID == hasRef {
		return nil, fault.Errorf(fault.ErrInvalid, "set_current_snapshot needs exactly one of snapshot_id and ref")
	}

	if hasRef {
		ref, err := refByName(t.Metadata(), name)
		if err != nil {
			return nil, err
		}
		return newMovePlan(t, table.MainBranch, ref.SnapshotID), nil
	}
	if _, err := snapshotByID(t.Metadata(), id); err != nil {
		return nil, err
	}
	return newMovePlan(t, table.MainBranch, id), nil
}
