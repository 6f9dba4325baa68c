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
	case restore.Len() > 0:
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

// mostLeftWarnings is how many files that stay in the trash get a warning each.
const mostLeftWarnings = 1000

func (p *restorePlan) Explain() Result { return Result{More: p.eachRow} }

func (p *restorePlan) eachRow(ctx context.Context, visit func(row []any) error) error {
	return p.restore.Each(ctx, func(f storage.TrashedFile) error {
		action := "restore"
		reason := "it was removed at " + plan.Time(f.Removed.In(p.zone))
		if f.Taken {
			action = string(plan.Skip)
			reason = placeIsTaken
		}
		return visit([]any{string(storage.GarbageTrashed), f.Location, f.Size, action, reason})
	})
}

func (p *restorePlan) Run(ctx context.Context) (Result, error) {
	restored := 0
	var warnings []string
	err := p.restore.Run(ctx, func(f storage.TrashedFile) {
		if !f.Taken && f.Err == nil {
			restored++
			return
		}
		why := placeIsTaken
		if f.Err != nil {
			why = f.Err.Error()
		}
		if len(warnings) < mostLeftWarnings {
			warnings = append(warnings, fmt.Sprintf("Left %s in the trash: %s", f.Location, why))
		}
	})
	if err != nil {
		return Result{}, err
	}

	if more := p.restore.Len() - restored - len(warnings); more > 0 {
		warnings = append(warnings, fmt.Sprintf("Left %s in the trash", plan.Count(more, "more file")))
	}
	return Result{
		More:     locationRows(p.restore.EachRestored),
		Message:  fmt.Sprintf("Restored %d of %s", restored, plan.Count(p.restore.Len(), "file")),
		Warnings: warnings,
	}, nil
}
