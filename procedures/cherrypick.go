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

func cherrypickSnapshot() *Procedure {
	return &Procedure{
		Name: "cherrypick_snapshot",
		Help: "Applies another snapshot's changes to the current one. " +
			"It takes an append, a dynamic overwrite whose partitions have not changed since, " +
			"or any snapshot whose parent is the current one.",
		Access:  Discards,
		Params:  []Param{tableParam, snapshotParam},
		Columns: pickColumns(),
		Explain: moveColumns(),
		Planner: planCherrypick,
	}
}

func publishChanges() *Procedure {
	return &Procedure{
		Name:   "publish_changes",
		Help:   "Cherry-picks the snapshot that was staged under a write-audit-publish id.",
		Access: Discards,
		Params: []Param{
			tableParam,
			{
				Name:     "wap_id",
				Type:     String,
				Required: true,
				Help:     "The `wap.id` in the staged snapshot's summary.",
			},
		},
		Columns: pickColumns(),
		Explain: moveColumns(),
		Planner: planPublish,
	}
}

func pickColumns() []Column {
	return []Column{
		{Name: "source_snapshot_id", Type: Long},
		{Name: "current_snapshot_id", Type: Long},
	}
}

func planCherrypick(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	return newPickPlan(ctx, t, arg[int64](args, snapshotParam.Name))
}

func planPublish(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	source, err := stagedSnapshot(t.Metadata(), arg[string](args, "wap_id"))
	if err != nil {
		return nil, err
	}
	return newPickPlan(ctx, t, source)
}

// stagedSnapshot returns the id of the one snapshot that has a write-audit-publish id.
func stagedSnapshot(m table.Metadata, wapID string) (int64, error) {
	var ids []int64
	for _, s := range history.WithKey(m, history.WAPKey) {
		if history.Summary(&s, history.WAPKey) == wapID {
			ids = append(ids, s.SnapshotID)
		}
	}
	if len(ids) == 0 {
		return 0, fault.Errorf(fault.ErrInvalid,
			"no snapshot has the WAP id %q; see the summaries in the table's snapshots", wapID)
	}
	if len(ids) > 1 {
		return 0, fault.Errorf(fault.ErrInvalid,
			"the snapshots %v all have the WAP id %q; pick one with cherrypick_snapshot", ids, wapID)
	}
	return ids[0], nil
}

// A pickPlan applies the changes of the snapshot source to main.
type pickPlan struct {
	pick   *storage.CherryPick
	head   any // the id of main's snapshot, or nil
	source int64
}

func newPickPlan(ctx context.Context, t *storage.Table, source int64) (Plan, error) {
	pick, err := t.PlanCherryPick(ctx, source)
	if err != nil {
		return nil, err
	}
	return &pickPlan{pick: pick, head: headOf(t.Metadata(), table.MainBranch), source: source}, nil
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
	return Result{
		Rows:    [][]any{{p.source, p.pick.Current}},
		Message: "Picked: " + p.describe(),
	}, nil
}
