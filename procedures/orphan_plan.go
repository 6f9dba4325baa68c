package procedures

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

type orphanPlan struct {
	env       Env
	table     *storage.Table
	cutoff    string
	dryRun    bool
	trashDays int64
	parallel  int
	warnings  []string
	orphans   *storage.Orphans
	refusal   error // lets the plan be shown, but not run
}

func (p *orphanPlan) Explain() Result {
	rows := func(garbage []storage.Garbage, action, reason string) [][]any {
		if p.dryRun {
			action = string(plan.Skip)
			reason = reason + ", but dry_run is set"
		}
		return garbageRows(garbage, action, reason)
	}
	action := "delete"
	if p.trashDays > 0 {
		action = "move to trash"
	}
	r := Result{Warnings: p.allWarnings(), Rows: slices.Concat(
		rows(p.orphans.Garbage, action, "nothing refers to it, and it is older than "+p.cutoff),
		rows(p.orphans.Purge, "delete", "it has had its time in the trash"),
		garbageRows(p.orphans.Recent, string(plan.Skip), "nothing refers to it, but it is not older than "+p.cutoff),
	)}
	if p.refusal != nil {
		r.Warnings = append(r.Warnings, "Without EXPLAIN this is refused: "+p.refusal.Error())
	}
	if len(r.Rows) == 0 {
		r.Message = "Nothing to do: " + p.whyNothing()
	}
	return r
}

func (p *orphanPlan) allWarnings(more ...[]string) []string {
	warnings := slices.Concat(p.warnings, slices.Concat(more...))
	if wanted := p.orphans.Wanted; len(wanted) > 0 {
		warnings = append(warnings, fmt.Sprintf("The table refers to %s in its trash, such as %s; CALL restore_files", plan.Count(len(wanted), "file"), wanted[0]))
	}
	if ignored := p.orphans.Ignored; len(ignored) > 0 {
		warnings = append(warnings, fmt.Sprintf("Ignored %s of file_list_view for which the location has no file, such as %s", plan.Count(len(ignored), "path"), ignored[0]))
	}
	return warnings
}

func (p *orphanPlan) Run(ctx context.Context) (Result, error) {
	if p.refusal != nil {
		return Result{}, p.refusal
	}
	if !p.dryRun {
		if err := p.orphans.Run(p.env.enter(ctx, p.table.Name(), progress.CleanUp), p.parallel); err != nil {
			return Result{}, err
		}
	}
	gone, notGone := disposed(p.orphans.Garbage)
	purged, notPurged := disposed(p.orphans.Purge)
	r := Result{Message: p.summary(gone, purged), Warnings: p.allWarnings(notGone, notPurged)}
	if !p.dryRun {
		r.Before = tallyGarbage(gone).Plus(tallyGarbage(purged))
	}
	for _, g := range gone {
		r.Rows = append(r.Rows, []any{g.Location})
	}
	return r, nil
}

func (p *orphanPlan) summary(gone, purged []storage.Garbage) string {
	orphans := describeGarbage(gone, "orphan file")
	summary := "Deleted " + orphans
	switch {
	case len(p.orphans.Garbage) == 0 && (len(purged) == 0 || p.dryRun):
		return "Nothing to do: " + p.whyNothing()
	case p.dryRun:
		return "Found " + orphans + "; dry_run is set, so none was removed"
	case p.table.KeepsDeleted():
		summary = "Left " + orphans + leftToTheBucket
	case p.trashDays > 0:
		summary = fmt.Sprintf("Moved %s to the trash for %s", orphans, plan.Count(p.trashDays, "day"))
	}
	if len(purged) > 0 {
		summary += "; purged " + describeGarbage(purged, "file") + " from the trash"
	}
	return summary
}

func (p *orphanPlan) whyNothing() string {
	if n := len(p.orphans.Recent); n > 0 {
		return fmt.Sprintf("found %s, but none older than %s", plan.Count(n, "unreferenced file"), p.cutoff)
	}
	return fmt.Sprintf("listed %s, and the table needs every one", plan.Count(p.orphans.Listed, "file"))
}
