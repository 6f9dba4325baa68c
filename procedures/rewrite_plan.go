package procedures

import (
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A rewritePlan is the plan of every tier, and of the procedures that rewrite data files
// or delete files. Each of them takes the same steps:
//
//  1. selectFiles says which files the caller has asked about, and storage divides those into
//     parts that fit in memory. A small table is one part.
//  2. For each part, a planner of package plan divides the files into groups, each with an action.
//     Spark gets its share of a large plan, if there is a Spark. Only the groups' outlines are kept.
//  3. Run takes the parts that have work in turn. It has the same groups made again, writes
//     the new files of each, and commits them with storage.Snapshot.Commit.
//
// Explain shows the outlines in place of the last step.
type rewritePlan struct {
	*selection
	group groupPlanner
	// sparkJob returns those fields of a part's job that the plan does not have: Gone,
	// Options and Tuning.
	sparkJob func(*partFiles) offload.Job
	// output says how new data files are written. Each group adds its own sizes.
	output storage.RewriteOptions
	runOptions

	parts []*plannedPart
	// idle has the outlines of the files that are in no part.
	idle []plan.Outline

	// notes are warnings about the arguments and the settings.
	notes []string
	// whyNoGroups is why a plan without groups does nothing, if not for want of data files.
	whyNoGroups string
	// resultRow, if set, makes the one row of the result.
	resultRow func(*report) []any
}

// A groupPlanner plans a part. taken counts the data files that the parts before it rewrite.
type groupPlanner func(files *partFiles, taken int64) []plan.Group

// runOptions say how the groups of a rewrite are run and committed.
type runOptions struct {
	// concurrency is how many groups are written at once.
	concurrency int
	// keepsWork commits finished groups as the others are written, and at a shutdown.
	keepsWork bool
	// maxCommits is how many batches the groups are spread over, each of which ends in a commit. It is at least 1.
	maxCommits int64
	// partialProgress goes on after a commit that conflicts with another writer's.
	partialProgress bool
	// maxFailedCommits is how many may do so before the run ends in an error.
	maxFailedCommits int64
	// warnsOfFailures makes a group with a bad input a warning and not an error, provided that others commit.
	warnsOfFailures bool
}

// defaultConcurrency is above the number of threads, since a group spends part of its time waiting for the disk.
func defaultConcurrency(env Env) int {
	return 2 * env.Catalog.Threads()
}

// orderOf returns the order that a group with an action is sorted in. A data file that is
// rewritten by itself keeps the order that it has.
func (p *rewritePlan) orderOf(action plan.Action) storage.Order {
	if action != plan.Rewrite {
		return storage.Order{}
	}
	return p.output.Order
}
