package procedures

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// An orphanPlan is the plan of any orphan removal: a statement's or the service's.
type orphanPlan struct {
	env     Env
	table   *storage.Table
	request orphanRequest
	orphans *storage.Orphans
	// cutoff is the time before which a file can be an orphan, in words.
	cutoff    string
	trashDays int64
	// refusal lets the plan be shown, but not run.
	refusal error
}

// newOrphanPlan lists the table's files, and finds the orphans among them.
func newOrphanPlan(ctx context.Context, env Env, t *storage.Table, policy Policy, r orphanRequest) (Plan, error) {
	now := env.now()
	sweep := policy.sweep()
	olderThan, by := r.cutoff(now, sweep)
	trashDays, leastTrashDays, err := r.daysInTrash(t, sweep)
	if err != nil {
		return nil, err
	}

	opts := r.search
	opts.Now = now
	opts.OlderThan = olderThan
	opts.TrashDays = trashDays
	opts.LeastTrashDays = leastTrashDays
	if shown := previewOf(ctx); shown != nil {
		opts.MayDelete = shown.hasFile
	}
	orphans, err := t.PlanOrphans(ctx, opts)
	if err != nil {
		return nil, err
	}

	return &orphanPlan{
		env:       env,
		table:     t,
		request:   r,
		orphans:   orphans,
		cutoff:    fmt.Sprintf("%s (see %s)", plan.Time(olderThan.In(now.Location())), by),
		trashDays: trashDays,
		refusal:   checkOrphanAge(now, olderThan, by),
	}, nil
}

func (p *orphanPlan) Explain() Result {
	action := "delete"
	if p.trashDays > 0 {
		action = "move to trash"
	}
	rows := slices.Concat(
		p.removalRows(p.orphans.Garbage, action, "nothing refers to it, and it is older than "+p.cutoff),
		p.removalRows(p.orphans.Purge, "delete", "it has had its time in the trash"),
		garbageRows(p.orphans.Recent, string(plan.Skip), "nothing refers to it, but it is not older than "+p.cutoff),
	)

	r := Result{Rows: rows, Warnings: slices.Concat(p.request.warnings, p.listingWarnings())}
	if p.refusal != nil {
		r.Warnings = append(r.Warnings, "Without EXPLAIN this is refused: "+p.refusal.Error())
	}
	if len(rows) == 0 {
		r.Message = "Nothing to do: " + p.whyNothing()
	}
	return r
}

// removalRows returns the rows of files that go, unless this is a dry run.
func (p *orphanPlan) removalRows(garbage []storage.Garbage, action, reason string) [][]any {
	if p.request.dryRun {
		return garbageRows(garbage, string(plan.Skip), reason+", but dry_run is set")
	}
	return garbageRows(garbage, action, reason)
}

// listingWarnings warns of the surprises that listing the files has found.
func (p *orphanPlan) listingWarnings() []string {
	var warnings []string
	if wanted := p.orphans.Wanted; len(wanted) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"The table refers to %s in its trash, such as %s; CALL restore_files",
			plan.Count(len(wanted), "file"), wanted[0]))
	}
	if ignored := p.orphans.Ignored; len(ignored) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"Ignored %s of file_list_view for which the location has no file, such as %s",
			plan.Count(len(ignored), "path"), ignored[0]))
	}
	return warnings
}

func (p *orphanPlan) Run(ctx context.Context) (Result, error) {
	if p.refusal != nil {
		return Result{}, p.refusal
	}
	if !p.request.dryRun {
		ctx = p.env.enter(ctx, p.table.Name(), progress.CleanUp)
		if err := p.orphans.Run(ctx, p.request.parallel); err != nil {
			return Result{}, err
		}
	}

	gone, notGone := disposed(p.orphans.Garbage)
	purged, notPurged := disposed(p.orphans.Purge)
	r := Result{
		Message:  p.summary(gone, purged),
		Warnings: slices.Concat(p.request.warnings, notGone, notPurged, p.listingWarnings()),
	}
	for _, g := range gone {
		r.Rows = append(r.Rows, []any{g.Location})
	}
	if !p.request.dryRun {
		r.Before = tallyGarbage(gone).Plus(tallyGarbage(purged))
	}
	return r, nil
}

// summary says in one line what the run did, given the orphans that are gone and the files purged from the trash.
func (p *orphanPlan) summary(gone, purged []storage.Garbage) string {
	purgedAny := len(purged) > 0 && !p.request.dryRun
	if len(p.orphans.Garbage) == 0 && !purgedAny {
		return "Nothing to do: " + p.whyNothing()
	}

	orphans := describeGarbage(gone, "orphan file")
	var line string
	switch {
	case p.request.dryRun:
		line = "Found " + orphans + "; dry_run is set, so none was removed"
	case p.table.KeepsDeleted():
		line = "Left " + orphans + leftToTheBucket
	case p.trashDays > 0:
		line = fmt.Sprintf("Moved %s to the trash for %s", orphans, plan.Count(p.trashDays, "day"))
	default:
		line = "Deleted " + orphans
	}
	if purgedAny {
		line += "; purged " + describeGarbage(purged, "file") + " from the trash"
	}
	return line
}

func (p *orphanPlan) whyNothing() string {
	if n := len(p.orphans.Recent); n > 0 {
		return fmt.Sprintf("found %s, but none older than %s", plan.Count(n, "unreferenced file"), p.cutoff)
	}
	return fmt.Sprintf("listed %s, and the table needs every one", plan.Count(p.orphans.Listed, "file"))
}
