package procedures

import (
	"context"
	"fmt"
	"maps"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() {
	declare(rollbackToSnapshot(), rollbackToTimestamp(), setCurrentSnapshot(), fastForward(), ancestorsOf())
}

// moveColumns are the columns of the plan of a procedure that moves a branch.
func moveColumns() []Column {
	return []Column{
		{Name: "branch", Type: String},
		{Name: "action", Type: String},
		{Name: "from_snapshot_id", Type: Long, Nullable: true},
		{Name: "to_snapshot_id", Type: Long, Nullable: true},
		{Name: "reason", Type: String},
	}
}

// A movePlan points a branch at a snapshot.
type movePlan struct {
	table  *storage.Table
	branch string
	from   any // the id of the branch's head, or nil
	to     int64
	prefix []any // of the result's row
}

func newMove(t *storage.Table, branch string, to int64, prefix []any) *movePlan {
	return &movePlan{table: t, branch: branch, from: headOf(t.Metadata(), branch), to: to, prefix: prefix}
}

// describe says what the move gains and loses.
func (p *movePlan) describe() string {
	if p.from == p.to {
		return fmt.Sprintf("%s is at snapshot %d already", p.branch, p.to)
	}
	m := p.table.Metadata()
	counts := map[int64]int{}
	for sign, head := range map[int]*table.Snapshot{-1: m.SnapshotByName(p.branch), 1: m.SnapshotByID(p.to)} {
		for s := range history.Ancestors(m, head) {
			counts[s.SnapshotID] += sign
		}
	}
	tally := map[int]int{}
	for _, sign := range counts {
		tally[sign]++
	}
	return fmt.Sprintf("%s gains %s and leaves %d behind", p.branch, plan.Count(tally[1], "commit"), tally[-1])
}

func (p *movePlan) Explain() Result {
	action := "move"
	if p.from == p.to {
		action = string(plan.Skip)
	}
	return Result{Rows: [][]any{{p.branch, action, p.from, p.to, p.describe()}}}
}

func (p *movePlan) Run(ctx context.Context) (Result, error) {
	err := p.table.UpdateRefs(ctx, func(m table.Metadata) (map[string]*table.SnapshotRef, error) {
		// Trying again on a newer head would discard a commit that the caller never saw.
		ref, exists := maps.Collect(m.Refs())[p.branch]
		if headOf(m, p.branch) != p.from || exists && ref.SnapshotRefType != table.BranchRef {
			return nil, fault.Errorf(fault.ErrConflict, "another writer committed to %s meanwhile, so it was not moved; run the statement again to move it all the same", p.branch)
		}
		ref.SnapshotID = p.to
		ref.SnapshotRefType = table.BranchRef
		return map[string]*table.SnapshotRef{p.branch: &ref}, nil
	})
	if err != nil {
		return Result{}, err
	}
	message := fmt.Sprintf("Moved to snapshot %d: %s", p.to, p.describe())
	if p.from == p.to {
		message = "Nothing to do: " + p.describe()
	}
	return Result{Rows: [][]any{append(p.prefix, p.from, p.to)}, Message: message}, nil
}
