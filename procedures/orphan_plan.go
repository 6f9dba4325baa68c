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
	files := garbageGroups{
		p.removalGroup(p.orphans.Garbage, action, "nothing refers to it, and it is older than "+p.cutoff),
		p.removalGroup(p.orphans.Purge, "delete", "it has had its time in the trash"),
		{p.orphans.Recent, string(plan.Skip), "nothing refers to it, but it is not older than " + p.cutoff},
	}

	r := Result{More: files.eachRow, Warnings: slices.Concat(p.request.warnings, p.listingWarnings())}
	if p.refusal != nil {
		r.Warnings = append(r.Warnings, "Without EXPLAIN this is refused: "+p.refusal.Error())
	}
	if files.empty() {
		r.Message = "Nothing to do: " + p.whyNothing()
	}
	return r
}

// removalGroup describes files that go, unless this is a dry run.
func (p *orphanPlan) removalGroup(files storage.GarbageList, action, reason string) garbageGroup {
	if p.request.dryRun {
		return garbageGroup{files, string(plan.Skip), reason + ", but dry_run is set"}
	}
	return garbageGroup{files, action, reason}
}

// listingWarnings warns of the surprises that listing the files has found.
func (p *orphanPlan) listingWarnings() []string {
	var warnings []string
	if wanted := p.orphans.Wanted; wanted.Count > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"The table refers to %s in its trash, such as %s; CALL restore_files",
			plan.Count(wanted.Count, "file"), wanted.First))
	}
	if ignored := p.orphans.Ignored; ignored.Count > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"Ignored %s of file_list_view for which the location has no file, such as %s",
			plan.Count(ignored.Count, "path"), ignored.First))
	}
	return warnings
}

func (p *orphanPlan) Run(ctx context.Context) (Result, error) {
	if p.refusal != nil {
		return Result{}, p.refusal
	}
	if p.request.dryRun {
		return p.dryRun(), nil
	}

	ctx = p.env.enter(ctx, p.table.Name(), progress.CleanUp)
	removed, purged, err := p.orphans.Run(ctx, p.request.parallel)
	if err != nil {
		return Result{}, err
	}
	return Result{
		More:     locationRows(p.orphans.EachRemoved),
		Message:  p.summary(removed.Gone, purged.Gone),
		Warnings: slices.Concat(p.request.warnings, leftBehind(removed), leftBehind(purged), p.listingWarnings()),
		Before:   removed.Gone.Plus(purged.Gone),
	}, nil
}

// dryRun lists the orphans, and removes nothing.
func (p *orphanPlan) dryRun() Result {
	eachOrphan := func(ctx context.Context, visit func(location string) error) error {
		return p.orphans.Garbage.Each(ctx, func(g storage.Garbage) error { return visit(g.Location) })
	}
	return Result{
		More:     locationRows(eachOrphan),
		Message:  p.summary(p.orphans.Garbage.Tally, storage.Tally{}),
		Warnings: slices.Concat(p.request.warnings, p.listingWarnings()),
	}
}

// summary says in one line what the run did, given the orphans that are gone and the files purged from the trash.
func (p *orphanPlan) summary(gone, purged storage.Tally) string {
	if p.orphans.Garbage.Files == 0 && purged.Files == 0 {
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
	if purged.Files > 0 {
		line += "; purged " + describeGarbage(purged, "file") + " from the trash"
	}
	return line
}

func (p *orphanPlan) whyNothing() string {
	if n := p.orphans.Recent.Files; n > 0 {
		return fmt.Sprintf("found %s, but none older than %s", plan.Count(n, "unreferenced file"), p.cutoff)
	}
	return fmt.Sprintf("listed %s, and the table needs every one", plan.Count(p.orphans.Listed, "file"))
}
