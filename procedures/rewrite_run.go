package procedures

import (
	"context"
	"slices"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// Run writes the groups and commits them, as its runOptions say.
func (p *rewritePlan) Run(ctx context.Context) (Result, error) {
	r := p.newRun()
	busy := p.busyParts()
	if len(busy) == 0 {
		return r.result("Nothing to do: " + p.whyNothing()), nil
	}

	for _, o := range p.outlines() {
		if o.Action != plan.Skip {
			r.meter.expect(o.Bytes)
		}
	}
	batchSize := p.batchSize()
	for _, part := range busy {
		loaded := false
		err := part.Rewrite(ctx, func(s *storage.Snapshot) error {
			loaded = true
			return r.runPart(ctx, part, s, batchSize)
		})
		if !loaded {
			// The job's own commits have made the planned snapshot an old one, which others may expire.
			err = asDamage(ctx, p.env, p.table, err)
		}
		if err != nil {
			return r.fail(err)
		}
	}
	return r.finish()
}

// runPart plans the files of a part again, which gives the same groups, and does their work in batches.
func (r *run) runPart(ctx context.Context, part *plannedPart, s *storage.Snapshot, batchSize int64) error {
	files, err := r.filesOf(s)
	if err != nil {
		return err
	}
	groups := r.group(files, part.takenBefore)
	route, err := r.routeToSpark(files, r.jobOf(files, groups))
	if err != nil {
		return err
	}

	// A call of Spark is one commit, whatever the size of a batch.
	work := workOf(groups)
	if route.Call != nil && slices.ContainsFunc(work, offload.NeedsSpark) {
		return r.runForeign(ctx, s, route.Call, work)
	}
	if route.Call != nil {
		return r.runWithSpark(ctx, s, route.Call, work)
	}
	for batch := range slices.Chunk(work, int(batchSize)) {
		if err := r.runLocally(ctx, s, batch); err != nil {
			return err
		}
	}
	return nil
}

// workOf returns the groups that are not skipped, split into the pieces that succeed or fail as one.
func workOf(groups []plan.Group) []plan.Group {
	var pieces []plan.Group
	for _, g := range groups {
		switch g.Action {
		case plan.Skip:
		case plan.RewriteEach:
			for one := range slices.Chunk(g.DataFiles, 1) {
				piece := g
				piece.DataFiles = one
				pieces = append(pieces, piece)
			}
		default:
			pieces = append(pieces, g)
		}
	}
	return pieces
}

// A run is a rewritePlan under way. It is given its work by any number of calls of runLocally
// or runWithSpark, which add to one report and one meter. It ends with finish or fail.
type run struct {
	*rewritePlan
	report
	meter *meter
	// failedCommits are the batches of partial progress that conflicted with another writer.
	failedCommits failedCommits
}

func (p *rewritePlan) newRun() *run {
	return &run{
		rewritePlan: p,
		report:      report{warnings: slices.Concat(p.allNotes(), p.leftAlone())},
		meter: &meter{
			env:      p.env,
			table:    p.table.Name(),
			pace:     budget.NewPace(p.rate),
			checksum: p.output.Checksum,
		},
	}
}

// runLocally writes groups of a snapshot on this machine, and commits them. When it
// returns, the run refers to neither the snapshot nor the groups.
func (r *run) runLocally(ctx context.Context, s *storage.Snapshot, groups []plan.Group) error {
	b := &batch{run: r, snapshot: s, tasks: make([]task, len(groups))}
	for i, g := range groups {
		b.tasks[i].Group = g
	}
	b.inSteps = r.keepsWork && !commitTogether(groups)
	return b.writeAndCommit(ctx)
}

// commitTogether reports whether some groups have their effect only if they are in one commit.
//
// That is so for a minor that removes an equality-delete file of all partitions. Its data files
// stay, so the delete file goes on applying to them, and can leave only with a commit that gives
// every one of them a replacement. A rewrite of data files has no such tie, since each of its
// commits takes data files away from the delete file, and the last one removes it.
func commitTogether(groups []plan.Group) bool {
	isGlobal := func(d *storage.File) bool {
		return d.Kind == storage.EqualityDeletes && len(d.PartitionValues()) == 0
	}
	return slices.ContainsFunc(groups, func(g plan.Group) bool {
		return g.Action == plan.MergeDeletes && slices.ContainsFunc(g.DeleteFiles, isGlobal)
	})
}
