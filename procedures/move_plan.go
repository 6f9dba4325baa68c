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
	// namesBranch puts the branch's name first in the result's row.
	namesBranch bool
}

func newMovePlan(t *storage.Table, branch string, to int64) *movePlan {
	return &movePlan{table: t, branch: branch, from: headOf(t.Metadata(), branch), to: to}
}

// describe says how many commits the branch gains and loses by the move.
func (p *movePlan) describe() string {
	if p.from == p.to {
		return fmt.Sprintf("%s is at snapshot %d already", p.branch, p.to)
	}
	m := p.table.Metadata()
	from := m.SnapshotByName(p.branch)
	to := m.SnapshotByID(p.to)
	return fmt.Sprintf("%s gains %s and leaves %d behind",
		p.branch, plan.Count(commitsAhead(m, to, from), "commit"), commitsAhead(m, from, to))
}

// commitsAhead counts the snapshots in the history of a that are not in the history of b.
func commitsAhead(m table.Metadata, a, b *table.Snapshot) int {
	ahead := map[int64]bool{}
	for s := range history.Ancestors(m, a) {
		ahead[s.SnapshotID] = true
	}
	for s := range history.Ancestors(m, b) {
		delete(ahead, s.SnapshotID)
	}
	return len(ahead)
}

func (p *movePlan) Explain() Result {
	action := "move"
	if p.from == p.to {
		action = string(plan.Skip)
	}
	return Result{Rows: [][]any{{p.branch, action, p.from, p.to, p.describe()}}}
}

func (p *movePlan) Run(ctx context.Context) (Result, error) {
	if err := p.table.UpdateRefs(ctx, p.movedRef); err != nil {
		return Result{}, err
	}
	row := []any{p.from, p.to}
	if p.namesBranch {
		row = []any{p.branch, p.from, p.to}
	}
	message := fmt.Sprintf("Moved to snapshot %d: %s", p.to, p.describe())
	if p.from == p.to {
		message = "Nothing to do: " + p.describe()
	}
	return Result{Rows: [][]any{row}, Message: message}, nil
}

// movedRef returns the change to make in one version of the table.
func (p *movePlan) movedRef(m table.Metadata) (refChanges, error) {
	// Trying again on a newer head would discard a commit that the caller never saw.
	ref, exists := findRef(m, p.branch)
	isTag := exists && ref.SnapshotRefType != table.BranchRef
	if isTag || headOf(m, p.branch) != p.from {
		return nil, fault.Errorf(fault.ErrConflict,
			"another writer committed to %s meanwhile, so it was not moved; "+
				"run the statement again to move it all the same",
			p.branch)
	}
	ref.SnapshotID = p.to
	ref.SnapshotRefType = table.BranchRef
	return refChanges{p.branch: &ref}, nil
}
