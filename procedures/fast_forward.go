package procedures

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
)

func init() { declare(fastForward()) }

func fastForward() *Procedure {
	return &Procedure{
		Name:   "fast_forward",
		Help:   "Moves a branch forward to another ref, which must descend from it. A missing branch is created.",
		Access: Discards,
		Params: []Param{
			tableParam,
			{
				Name:     "branch",
				Type:     String,
				Required: true,
				Help:     "The branch to move.",
			},
			{
				Name:     "to",
				Type:     String,
				Required: true,
				Help:     "The tag or branch to move it to.",
			},
		},
		Columns: []Column{
			{Name: "branch_updated", Type: String},
			{Name: "previous_ref", Type: Long, Nullable: true},
			{Name: "updated_ref", Type: Long},
		},
		Explain: moveColumns(),
		Planner: planFastForward,
	}
}

func planFastForward(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	m := t.Metadata()
	toName := arg[string](args, "to")
	to, err := refByName(m, toName)
	if err != nil {
		return nil, err
	}

	branch := arg[string](args, "branch")
	from, exists := findRef(m, branch)
	switch {
	case branch == "":
		return nil, fault.Errorf(fault.ErrInvalid, "the name of the branch is empty")
	case exists && from.SnapshotRefType != table.BranchRef:
		return nil, fault.Errorf(fault.ErrInvalid, "%q is a tag, and only a branch can move forward", branch)
	case exists && !history.IsAncestor(m, from.SnapshotID, m.SnapshotByID(to.SnapshotID)):
		return nil, fault.Errorf(fault.ErrRefused,
			"%q is not an ancestor of %q, so moving it would drop commits; see cherrypick_snapshot", branch, toName)
	}

	p := newMovePlan(t, branch, to.SnapshotID)
	p.namesBranch = true
	return p, nil
}
