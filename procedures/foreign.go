package procedures

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A foreign file is one that only Spark can rewrite: it is in ORC or in Avro that is not to be converted, or has
// such a delete file. With a Spark, the planners treat it like any other. Where Spark then turns out unable to do
// what they have planned, the file gets its obstacle back and they plan again. So no plan has work that nobody
// can do, and the service never finds such work due.

// sparkWould ends the obstacle of a foreign file if there is no Spark.
const sparkWould = "with --spark-connect, Spark would rewrite it"

// offerToSpark clears the obstacles of a part's foreign files, and returns what they were.
// Without a Spark it only adds to them that one would help.
func (s *selection) offerToSpark(files *partFiles) map[*storage.File]string {
	isForeign := func(f *storage.File) bool { return f.ForeignFormat }
	if !slices.ContainsFunc(files.AllData, isForeign) && !slices.ContainsFunc(files.AllDeletes, isForeign) {
		return nil
	}
	// A part may keep its snapshot, so this first undoes what an earlier plan has made of the obstacles.
	files.snapshot.KeepAvro(s.conversion.Obstacle)

	offered := map[*storage.File]string{}
	for _, f := range slices.Concat(files.AllData, files.AllDeletes) {
		switch {
		case !f.ForeignFormat:
		case s.env.Spark == nil:
			f.Obstacle += "; " + sparkWould
		default:
			offered[f] = f.Obstacle
			f.Obstacle = ""
		}
	}
	return offered
}

// planWithSpark calls planJobs until Spark can take all of their work on a part's foreign files.
func (s *selection) planWithSpark(files *partFiles, planJobs func() []offload.Job) {
	offered := s.offerToSpark(files)
	// Each round may have Spark's options fit other partitions less well than the one before.
	const mostRounds = 5
	for round := 1; ; round++ {
		jobs := planJobs()
		if len(offered) == 0 {
			return
		}
		refused := map[*storage.File]error{}
		for _, job := range jobs {
			maps.Copy(refused, s.refusedBySpark(files, job))
		}
		if len(refused) == 0 {
			return
		}

		for file, obstacle := range offered {
			if why := refused[file]; why != nil || round == mostRounds {
				file.Obstacle = obstacle + "; not on Spark, since " + cmp.Or(why, offload.ErrPicks).Error()
				delete(offered, file)
			}
		}
	}
}

// refusedBySpark returns the foreign files of a job that Spark cannot take, each with the reason.
func (s *selection) refusedBySpark(files *partFiles, job offload.Job) map[*storage.File]error {
	if !slices.ContainsFunc(job.Groups, offload.NeedsSpark) {
		return nil
	}
	route, err := s.routeToSpark(files, job)
	if err != nil {
		return nil // The plan asks for the same route, and reports the error.
	}
	return route.Refused
}

// withSpark returns a planner of groups that leaves out the foreign files which Spark cannot take.
func (p *rewritePlan) withSpark(group groupPlanner) groupPlanner {
	return func(files *partFiles, taken int64) (groups []plan.Group) {
		p.planWithSpark(files, func() []offload.Job {
			groups = group(files, taken)
			return []offload.Job{p.jobOf(files, groups)}
		})
		return groups
	}
}

// runForeign does the work of some groups, among which Spark's have no other place to go. The local
// ones therefore do not wait for Spark, and if the call fails, that is the failure of its groups alone.
func (r *run) runForeign(ctx context.Context, s *storage.Snapshot, call *offload.Call, groups []plan.Group) error {
	local, onSpark := call.Split(groups)
	if err := r.runLocally(ctx, s, local); err != nil {
		return err
	}

	commits := r.snapshots
	failed := r.failedGroups
	err := r.runWithSpark(ctx, s, call, onSpark)
	untouched := r.snapshots == commits && r.failedGroups == failed
	if err == nil || !untouched || ctx.Err() != nil || errors.Is(err, fault.ErrUnknownOutcome) {
		return err
	}
	for _, g := range onSpark {
		r.leaveOut(g, err)
	}
	return nil
}

// foreignFiles counts the foreign data files that the tiers leave alone, and has the obstacle of one.
type foreignFiles struct {
	count    int
	obstacle string
}

func (f foreignFiles) plus(other foreignFiles) foreignFiles {
	return foreignFiles{count: f.count + other.count, obstacle: cmp.Or(f.obstacle, other.obstacle)}
}

// String is empty if there are none.
func (f foreignFiles) String() string {
	if f.count == 0 {
		return ""
	}
	return "compaction leaves " + plan.Count(f.count, "data file") + " alone: the data is " + f.obstacle
}
