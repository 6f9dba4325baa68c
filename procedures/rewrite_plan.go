package procedures

import (
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A rewritePlan is the plan of every tier, and of the procedures that rewrite data files
// or delete files. Each of them takes the same steps:
//
//  1. selectFiles reads a snapshot, and picks the files that the caller has asked about.
//  2. A planner of package plan divides those into groups, each with an action.
//  3. route gives Spark its share of a large plan, if there is a Spark.
//  4. Run writes the new files of each group, and commits them with storage.Snapshot.Commit.
//
// Explain shows the groups in place of the last step.
type rewritePlan struct {
	*selectedFiles
	groups []plan.Group
	// output says how new data files are written. Each group adds its own sizes.
	output storage.RewriteOptions
	runOptions
	// onSpark is the call for the groups that Spark takes, if any.
	onSpark *offload.Call

	// notes are warnings about the arguments and the settings.
	notes []string
	// whyNoGroups is why a plan without groups does nothing, if not for want of data files.
	whyNoGroups string
	// resultRow, if set, makes the one row of the result.
	resultRow func(*report) []any
}

// runOptions say how the groups of a rewrite are run and committed.
type runOptions struct {
	// concurrency is how many groups are written at once.
	concurrency int
	// skipDamaged lets the other groups commit when the inputs of one cannot be read.
	skipDamaged bool
	// maxCommits is how many commits the groups may be spread over. It is at least 1.
	maxCommits int64
	// partialProgress goes on after a commit that conflicts with another writer's.
	partialProgress bool
	// maxFailedCommits is how many may do so before the run ends in an error.
	maxFailedCommits int64
}

// defaultConcurrency is above the number of threads, since a group spends part of its time waiting for the disk.
func defaultConcurrency(env Env) int {
	return 2 * env.Catalog.Threads()
}

// orderOf returns the order that a group is sorted in. A data file that is
// rewritten by itself keeps the order that it has.
func (p *rewritePlan) orderOf(g plan.Group) storage.Order {
	if g.Action != plan.Rewrite {
		return storage.Order{}
	}
	return p.output.Order
}
