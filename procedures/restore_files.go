package procedures

import (
	"context"
	"fmt"
	"time"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(restoreFiles()) }

func restoreFiles() *Procedure {
	return &Procedure{
		Name:   "restore_files",
		Access: Alters,
		Help:   "Brings back files that `remove_orphan_files` moved to the table's trash. It never replaces a file.",
		Params: []Param{
			tableParam,
			{Name: "removed_since", Type: Timestamp, Default: "all of the trash", Help: "Only files that were removed at or after this time."},
		},
		Columns: []Column{{Name: "restored_file_location", Type: String}},
		Explain: cleanupColumns(),
		Planner: func(ctx context.Context, env Env, args Args) (Plan, error) {
			t, err := env.table(ctx, args)
			if err != nil {
				return nil, err
			}
			since, limited := args["removed_since"].(time.Time)
			restore, err := t.PlanRestore(ctx, since)
			return &restorePlan{restore: restore, zone: env.now().Location(), limited: limited}, err
		},
	}
}

type restorePlan struct {
	restore *storage.Restore
	zone    *time.Location
	limited bool
}

const taken = "another file has its place"

func (p *restorePlan) whyNothing() string {
	if p.limited {
		return "Nothing to do: the trash has no file that was removed at or after removed_since"
	}
	return "Nothing to do: the trash is empty; " +
		"only remove_orphan_files moves files there, and it deletes them once their trash_days are over"
}

func (p *restorePlan) Explain() (r Result) {
	for _, f := range p.restore.Files {
		action := "restore"
		reason := "it was removed at " + plan.Time(f.Removed.In(p.zone))
		if f.Taken {
			action = string(plan.Skip)
			reason = taken
		}
		r.Rows = append(r.Rows, []any{string(storage.GarbageTrashed), f.Location, f.Size, action, reason})
	}
	if len(r.Rows) == 0 {
		r.Message = p.whyNothing()
	}
	return r
}

func (p *restorePlan) Run(ctx context.Context) (r Result, _ error) {
	if len(p.restore.Files) == 0 {
		return Result{Message: p.whyNothing()}, nil
	}
	if err := p.restore.Run(ctx); err != nil {
		return r, err
	}
	for _, f := range p.restore.Files {
		switch {
		case f.Taken:
			r.Warnings = append(r.Warnings, fmt.Sprintf("Left %s in the trash: %s", f.Location, taken))
		case f.Err != nil:
			r.Warnings = append(r.Warnings, fmt.Sprintf("Left %s in the trash: %v", f.Location, f.Err))
		default:
			r.Rows = append(r.Rows, []any{f.Location})
		}
	}
	r.Message = fmt.Sprintf("Restored %d of %s", len(r.Rows), plan.Count(len(p.restore.Files), "file"))
	return r, nil
}
