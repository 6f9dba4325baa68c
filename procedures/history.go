package procedures

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/internal/suggest"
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

var snapshotParam = Param{Name: "snapshot_id", Type: Long, Required: true, Help: "The snapshot."}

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

func snapshotByID(m table.Metadata, id int64) (*table.Snapshot, error) {
	if s := m.SnapshotByID(id); s != nil {
		return s, nil
	}
	return nil, fault.Errorf(fault.ErrInvalid, "there is no snapshot %d; see the table's snapshots", id)
}

func refByName(m table.Metadata, name string) (table.SnapshotRef, error) {
	refs := maps.Collect(m.Refs())
	if ref, ok := refs[name]; ok {
		return ref, nil
	}
	names := slices.Sorted(maps.Keys(refs))
	return table.SnapshotRef{}, fault.Errorf(fault.ErrInvalid, "there is no tag or branch %q%s; the table has: %s", name, suggest.Nearest(name, names), strings.Join(names, ", "))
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

func headOf(m table.Metadata, ref string) any {
	if s := m.SnapshotByName(ref); s != nil {
		return s.SnapshotID
	}
	return nil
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
			var r answer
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

// An answer is the plan of a procedure that only reads.
type answer Result

func (a answer) Explain() Result                     { return Result(a) }
func (a answer) Run(context.Context) (Result, error) { return Result(a), nil }
