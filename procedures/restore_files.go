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
		Help:   "Brings back files that `remove_orphan_files` moved to the table's trash. It never replaces a file.",
		Access: Alters,
		Params: []Param{
			tableParam,
			{
				Name:    "removed_since",
				Type:    Timestamp,
				Default: "all of the trash",
				Help:    "Only files that were removed at or after this time.",
			},
		},
		Columns: []Column{{Name: "restored_file_location", Type: String}},
		Explain: cleanupColumns(),
		Planner: planRestore,
	}
}

func planRestore(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	since, limited := args["removed_since"].(time.Time)
	restore, err := t.PlanRestore(ctx, since)
	if err != nil {
		return nil, err
	}

	switch {
	case len(restore.Files) > 0:
		return &restorePlan{restore: restore, zone: env.now().Location()}, nil
	case limited:
		return idlePlan("the trash has no file that was removed at or after removed_since"), nil
	}
	return idlePlan("the trash is empty; " +
		"only remove_orphan_files moves files there, and it deletes them once their trash_days are over"), nil
}

type restorePlan struct {
	restore *storage.Restore
	zone    *time.Location // the caller's
}

// placeIsTaken is the reason why a file stays in the trash.
const placeIsTaken = "another file has its place"

func (p *restorePlan) Explain() Result {
	var rows [][]any
	for _, f := range p.restore.Files {
		action := "restore"
		reason := "it was removed at " + plan.Time(f.Removed.In(p.zone))
		if f.Taken {
			action = string(plan.Skip)
			reason = placeIsTaken
		}
		rows = append(rows, []any{string(storage.GarbageTrashed), f.Location, f.Size, action, reason})
	}
	return Result{Rows: rows}
}

func (p *restorePlan) Run(ctx context.Context) (Result, error) {
	if err := p.restore.Run(ctx); err != nil {
		return Result{}, err
	}
	var r Result
	for _, f := range p.restore.Files {
		switch {
		case f.Taken:
			r.Warnings = append(r.Warnings, fmt.Sprintf("Left %s in the trash: %s", f.Location, placeIsTaken))
		case f.Err != nil:
			r.Warnings = append(r.Warnings, fmt.Sprintf("Left %s in the trash: %v", f.Location, f.Err))
		default:
			r.Rows = append(r.Rows, []any{f.Location})
		}
	}
	r.Message = fmt.Sprintf("Restored %d of %s", len(r.Rows), plan.Count(len(p.restore.Files), "file"))
	return r, nil
}
