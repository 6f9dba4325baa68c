package procedures

import (
	"context"
	"fmt"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(cherrypickSnapshot(), publishChanges()) }

// picks declares a procedure that cherry-picks the snapshot which source finds.
func picks(name, help string, param Param, source func(table.Metadata, Args) (int64, error)) *Procedure {
	return &Procedure{
		Name: name, Help: help, Params: []Param{tableParam, param}, Explain: moveColumns(),
		Access:  Discards,
		Columns: []Column{{Name: "source_snapshot_id", Type: Long}, {Name: "current_snapshot_id", Type: Long}},
		Planner: func(ctx context.Context, env Env, args Args) (Plan, error) {
			t, err := env.table(ctx, args)
			if err != nil {
				return nil, err
			}
			p := &pickPlan{head: headOf(t.Metadata(), table.MainBranch)}
			if p.source, err = source(t.Metadata(), args); err != nil {
				return nil, err
			}
			p.pick, err = t.PlanPick(ctx, p.source)
			return p, err
		},
	}
}

func cherrypickSnapshot() *Procedure {
	return picks("cherrypick_snapshot",
		"Applies another snapshot's changes to the current one. It takes an append, a dynamic overwrite whose partitions have not changed since, "+
			"or any snapshot whose parent is the current one.",
		snapshotParam, func(_ table.Metadata, args Args) (int64, error) { return arg[int64](args, snapshotParam.Name), nil })
}

func publishChanges() *Procedure {
	param := Param{Name: "wap_id", Type: String, Required: true, Help: "The `wap.id` in the staged snapshot's summary."}
	return picks("publish_changes", "Cherry-picks the snapshot that was staged under a write-audit-publish id.", param,
		func(m table.Metadata, args Args) (int64, error) {
			wap := arg[string](args, param.Name)
			var ids []int64
			for _, s := range m.Snapshots() {
				if wap != "" && history.Summary(&s, history.WAPKey) == wap {
					ids = append(ids, s.SnapshotID)
				}
			}
			switch len(ids) {
			case 0:
				return 0, fault.Errorf(fault.ErrInvalid, "no snapshot has the WAP id %q; see the summaries in the table's snapshots", wap)
			case 1:
				return ids[0], nil
			}
			return 0, fault.Errorf(fault.ErrInvalid, "the snapshots %v all have the WAP id %q; pick one with cherrypick_snapshot", ids, wap)
		})
}

type pickPlan struct {
	pick   *storage.Pick
	head   any
	source int64
}

func (p *pickPlan) describe() string {
	if p.pick.FastForward {
		return fmt.Sprintf("main moves to snapshot %d, which was made on top of it", p.source)
	}
	return fmt.Sprintf("a new snapshot adds %s (%s) of snapshot %d, and removes %d",
		plan.Count(p.pick.Added.Files, "data file"), plan.Bytes(p.pick.Added.Bytes), p.source, p.pick.Removed.Files)
}

func (p *pickPlan) Explain() Result {
	if p.pick.FastForward {
		return Result{Rows: [][]any{{table.MainBranch, "move", p.head, p.source, p.describe()}}}
	}
	return Result{Rows: [][]any{{table.MainBranch, "commit", p.head, nil, p.describe()}}}
}

func (p *pickPlan) Run(ctx context.Context) (Result, error) {
	if err := p.pick.Run(ctx); err != nil {
		return Result{}, err
	}
	return Result{Rows: [][]any{{p.source, p.pick.Current}}, Message: "Picked: " + p.describe()}, nil
}
