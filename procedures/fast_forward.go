package procedures

import (
	"context"
	"maps"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
)

func fastForward() *Procedure {
	return &Procedure{
		Name:   "fast_forward",
		Access: Discards,
		Help:   "Moves a branch forward to another ref, which must descend from it. A missing branch is created.",
		Params: []Param{
			tableParam,
			{Name: "branch", Type: String, Required: true, Help: "The branch to move."},
			{Name: "to", Type: String, Required: true, Help: "The tag or branch to move it to."},
		},
		Columns: []Column{{Name: "branch_updated", Type: String}, {Name: "previous_ref", Type: Long, Nullable: true}, {Name: "updated_ref", Type: Long}},
		Explain: moveColumns(),
		Planner: func(ctx context.Context, env Env, args Args) (Plan, error) {
			t, err := env.table(ctx, args)
			if err != nil {
				return nil, err
			}
			m := t.Metadata()
			branch := arg[string](args, "branch")
			to, err := refByName(m, arg[string](args, "to"))
			switch from, exists := maps.Collect(m.Refs())[branch]; {
			case err != nil:
			case branch == "":
				err = fault.Errorf(fault.ErrInvalid, "the name of the branch is empty")
			case exists && from.SnapshotRefType != table.BranchRef:
				err = fault.Errorf(fault.ErrInvalid, "%q is a tag, and only a branch can move forward", branch)
			case exists && !history.IsAncestor(m, from.SnapshotID, m.SnapshotByID(to.SnapshotID)):
				err = fault.Errorf(fault.ErrRefused, "%q is not an ancestor of %q, so moving it would drop commits; see cherrypick_snapshot", branch, args["to"])
			}
			return newMove(t, branch, to.SnapshotID, []any{branch}), err
		},
	}
}
