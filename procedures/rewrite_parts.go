package procedures

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A plannedPart is what a plan keeps of one part: no file, but enough to explain it and to plan it again.
type plannedPart struct {
	*storage.Part
	// outlines are those of its groups, and moves those of the deletion vectors that its commits move.
	outlines, moves []plan.Outline
	// tasks counts the pieces of its work that succeed or fail as one.
	tasks int64
	// takenBefore counts the data files that the parts before it rewrite, and taken its own.
	takenBefore, taken int64
	// busy has the partitions that have work, and those that were planned as one with such a partition.
	busy map[storage.Partition]bool

	usesSpark bool
	// takenAlong counts the data files that Spark rewrites beyond the plan.
	takenAlong storage.Tally
	// keptLocal counts the data files that are too many for this machine and stay on it, by the reason.
	keptLocal map[string]int
}

// addPart plans the next part.
func (p *rewritePlan) addPart(part *storage.Part, files *partFiles) error {
	planned := &plannedPart{Part: part}
	if len(p.parts) > 0 {
		last := p.parts[len(p.parts)-1]
		planned.takenBefore = last.takenBefore + last.taken
	}
	groups := p.group(files, planned.takenBefore)
	route, err := p.routeToSpark(files, p.jobOf(files, groups))
	if err != nil {
		return err
	}

	planned.outlines = plan.Outlines(groups)
	planned.moves = plan.Outlines(plan.Moves(groups, files.AllDeletes))
	planned.busy = busyPartitions(groups, busyNames(planned.outlines))
	for _, g := range workOf(groups) {
		planned.tasks++
		planned.taken += int64(len(g.DataFiles))
	}
	p.explainRoute(planned, groups, route)
	p.parts = append(p.parts, planned)
	return nil
}

// busyNames returns the names of the partitions in which some outlines have work.
func busyNames(outlines []plan.Outline) map[string]bool {
	names := map[string]bool{}
	for _, o := range outlines {
		if o.Action != plan.Skip {
			names[o.Partition] = true
		}
	}
	return names
}

// busyPartitions returns the partitions of the groups that have one of some names.
func busyPartitions(groups []plan.Group, names map[string]bool) map[storage.Partition]bool {
	busy := map[storage.Partition]bool{}
	for _, g := range groups {
		if !names[g.Partition] {
			continue
		}
		for _, f := range slices.Concat(g.DataFiles, g.DeleteFiles) {
			busy[f.Partition] = true
		}
	}
	return busy
}

// outlines returns those of all groups, and of the idle files.
func (p *rewritePlan) outlines() []plan.Outline {
	var outlines []plan.Outline
	for _, part := range p.parts {
		outlines = append(outlines, part.outlines...)
	}
	return append(outlines, p.idle...)
}

// busyParts returns the parts that have work.
func (p *rewritePlan) busyParts() []*plannedPart {
	return slices.DeleteFunc(slices.Clone(p.parts), func(part *plannedPart) bool { return part.tasks == 0 })
}

// batchSize returns how many tasks one commit takes, so that there are at most maxCommits. No commit spans two parts.
func (p *rewritePlan) batchSize() int64 {
	var tasks int64
	for _, part := range p.parts {
		tasks += part.tasks
	}
	return (tasks-1)/p.maxCommits + 1 // rounded up
}

// fitCommits holds the plan of one of Spark's procedures to the number of commits that the call allows.
// repeats says that the options take the same files at every call.
func (p *rewritePlan) fitCommits(ctx context.Context, repeats bool) error {
	busy := p.busyParts()
	if len(busy) <= 1 {
		return nil
	}
	if !p.partialProgress {
		return p.gather(ctx, busy, repeats)
	}

	var commits int64
	size := p.batchSize()
	for _, part := range busy {
		commits += (part.tasks-1)/size + 1
	}
	if commits > p.maxCommits {
		p.notes = append(p.notes, fmt.Sprintf("The work takes %d commits although partial-progress.max-commits is %d, "+
			"because --memory-limit has no room for all of its files at once", commits, p.maxCommits))
	}
	return nil
}

// gather makes one part of the work of several, so that it is one commit. It skips the work that does not fit.
func (p *rewritePlan) gather(ctx context.Context, busy []*plannedPart, repeats bool) error {
	parts := make([]*storage.Part, len(busy))
	for i, part := range busy {
		parts[i] = part.Part
	}
	isBusy := func(i int, partition storage.Partition) bool { return busy[i].busy[partition] }
	gathered, taken := storage.Gather(ctx, parts, isBusy)
	if taken < len(busy) && repeats {
		return fault.Errorf(fault.ErrRefused, "--memory-limit has no room for all files of %s in one commit, and with "+
			"these options another call would take the same ones; set partial-progress.enabled, give a where, "+
			"or raise the limit", p.table.Name())
	}

	for i, part := range busy {
		outlines := part.outlines
		if i < taken {
			names := busyNames(outlines)
			outlines = slices.DeleteFunc(outlines, func(o plan.Outline) bool { return names[o.Partition] })
		}
		for j, o := range outlines {
			if o.Action != plan.Skip {
				outlines[j] = o.Postponed("--memory-limit has no room for more files in one commit; " +
					"call again, or set partial-progress.enabled")
			}
		}
		*part = plannedPart{outlines: outlines}
	}

	rest := p.parts
	p.parts = nil
	if err := p.planParts(ctx, []*storage.Part{gathered}, p.addPart); err != nil {
		return err
	}
	p.parts = append(p.parts, rest...)
	return nil
}
