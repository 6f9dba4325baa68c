package procedures

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// withSpark runs tasks of which Spark takes some. Ours go first, since Spark's
// call may be exact only once they are out of its way.
func (r *run) withSpark(ctx context.Context, tasks []*task) error {
	job := r.env.Job
	if job != "" {
		job += "/" + r.table.Metadata().TableUUID().String() // Other deployments may share the cluster.
	}
	session, err := r.env.Spark.Open(ctx, job)
	if err != nil {
		return err
	}
	defer session.Close(context.WithoutCancel(ctx))
	if err := session.Set(ctx, offload.Settings()); err != nil {
		return err
	}
	var ours, theirs []*task
	for _, t := range tasks {
		if r.onSpark.Takes(t.Group) {
			theirs = append(theirs, t)
		} else {
			ours = append(ours, t)
		}
	}
	before, err := r.agree(ctx, session)
	if err == nil && len(ours) > 0 {
		if err = r.batch(ctx, ours); err == nil {
			before, err = r.agree(ctx, session)
		}
	}
	if err != nil {
		return err
	}
	theirs = r.stillThere(before, theirs)
	if len(theirs) == 0 {
		return nil
	}
	if why := r.onSpark.Outdated(before.table, before.snapshot); why != nil {
		return r.takeBack(ctx, theirs, why.Error())
	}
	return r.callSpark(ctx, session, before, theirs)
}

// agree returns the table as it is now, after making sure that Spark sees the same one.
func (r *run) agree(ctx context.Context, session SparkSession) (*version, error) {
	now, err := r.reload(ctx)
	if err != nil {
		return nil, err
	}
	name := offload.TableName(r.env.sparkCatalog(), r.table.Name())
	var rows [][]string
	if _, err = session.Query(ctx, "REFRESH TABLE "+name); err == nil {
		rows, err = session.Query(ctx, fmt.Sprintf("SELECT manifest_list FROM %s.snapshots WHERE snapshot_id = %dL", name, now.head.SnapshotID))
	}
	const advice = "Spark must have this catalog, and if under another name, the URI must end in /;catalog=NAME"
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		// Only the text is kept: whatever became of the query, it committed nothing.
		return nil, fmt.Errorf("cannot read %s. %s. The cause: %s", name, advice, err.Error())
	case len(rows) != 1 || !slices.Equal(rows[0], []string{now.head.ManifestList}):
		return nil, fault.Errorf(fault.ErrRefused, "%s on Spark at %s lacks snapshot %d, so it is another table than ours. %s", name, r.env.Spark, now.head.SnapshotID, advice)
	}
	return now, nil
}

// stillThere drops the tasks that have no base left, as after an earlier attempt at the job.
func (r *run) stillThere(now *version, tasks []*task) []*task {
	return slices.DeleteFunc(tasks, func(t *task) bool {
		gone := len(now.lacks(t.DataFiles)) == len(t.DataFiles)
		if gone {
			r.drop(t, errors.New("another writer removed or replaced them meanwhile"))
		}
		return gone
	})
}

// takeBack runs tasks here that were meant for Spark.
func (r *run) takeBack(ctx context.Context, tasks []*task, why string) error {
	if len(tasks) == 0 {
		return nil
	}
	r.warnings = append(r.warnings, keptLocal(len(dataFilesOf(tasks)), why))
	return r.batch(ctx, tasks)
}

func dataFilesOf(tasks []*task) (dataFiles []*storage.File) {
	for _, t := range tasks {
		dataFiles = append(dataFiles, t.DataFiles...)
	}
	return dataFiles
}

// callSpark makes the call, and goes by the table, not by the answer, for what it did.
func (r *run) callSpark(ctx context.Context, session SparkSession, before *version, tasks []*task) error {
	r.executor = "spark " + r.env.Spark.String()
	r.meter.count("write on Spark", 0)
	rows, callErr := session.Query(ctx, r.onSpark.SQL)
	after, err := r.reload(context.WithoutCancel(ctx))
	if err != nil {
		return fault.Errorf(fault.ErrUnknownOutcome, "cannot tell what Spark committed to %s: %w", r.table.Name(), errors.Join(callErr, err))
	}
	var rewritten string // Spark's own count of the bases, if it answered
	if len(rows) == 1 && len(rows[0]) > 0 {
		rewritten = rows[0][0]
	} else if callErr != nil && strings.Contains(callErr.Error(), "Cannot commit rewrite because of") {
		return fault.Errorf(fault.ErrConflict, "another writer changed the files first, and Spark, which has no carry-over, committed nothing; run it again, or raise %s to keep it local", plan.SparkAbove)
	}
	outcome := sparksCommit(before, after, dataFilesOf(tasks), rewritten)
	if outcome.SnapshotID == 0 {
		if err := r.uncommitted(rewritten, callErr); err != nil {
			return err
		}
	} else {
		r.bySpark = outcome.RemovedDataFiles.Files
		r.add(outcome, nil)
		r.meter.observe(progress.Commit, 1, 1)
		if callErr != nil {
			r.warnings = append(r.warnings, fmt.Sprintf("Spark had already committed when its statement ended early: %v", callErr))
		}
		r.dropDangling(context.WithoutCancel(ctx), after, dataFilesOf(tasks))
	}
	return r.finishLeft(ctx, after, tasks)
}

// uncommitted returns the error of a call that left no commit, unless it just found no work.
func (r *run) uncommitted(rewritten string, err error) error {
	switch {
	case errors.Is(err, fault.ErrUnknownOutcome):
		return fmt.Errorf("%w; it has not committed to %s so far, but still may: look at the table's snapshots", err, r.table.Name())
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("stopped on Spark at %s, which committed nothing: %w", r.env.Spark, err)
	case err != nil:
		return fmt.Errorf("the rewrite failed, and committed nothing, %w", err)
	case rewritten != "0":
		return fault.Errorf(fault.ErrUnknownOutcome, "Spark at %s says that it rewrote %q data files, but %s has no such commit; check that Spark uses this catalog, and not a copy", r.env.Spark, rewritten, r.table.Name())
	}
	return nil
}

// dropDangling drops the deltas that Spark's commit has left without a base.
func (r *run) dropDangling(ctx context.Context, now *version, rewritten []*storage.File) {
	theirs := map[string]bool{}
	for _, dataFile := range rewritten {
		for _, d := range dataFile.DeleteFiles {
			theirs[d.Path] = true
		}
	}
	dangling := slices.DeleteFunc(slices.Clone(now.deleteFiles), func(d *storage.File) bool { return d.DataFiles > 0 || !theirs[d.Path] })
	if len(dangling) == 0 {
		return
	}
	outcome, err := now.snapshot.Commit(ctx, now.snapshot.DropDangling(dangling))
	if err != nil {
		r.warnings = append(r.warnings, fmt.Sprintf("Did not drop %s that Spark left dangling, which COMPACT 'full' will: %v", plan.Count(len(dangling), "delete file"), err))
	}
	r.add(outcome, nil)
}

// finishLeft sees to the planned bases that Spark's planner passed over.
func (r *run) finishLeft(ctx context.Context, now *version, tasks []*task) error {
	var whole []*task
	left := 0
	for _, t := range tasks {
		if gone := len(now.lacks(t.DataFiles)); gone == 0 && ctx.Err() == nil {
			whole = append(whole, t)
		} else {
			left += len(t.DataFiles) - gone
		}
	}
	if left > 0 {
		r.warnings = append(r.warnings, fmt.Sprintf("Spark left %s of the plan alone", plan.Count(left, "data file")))
	}
	return r.takeBack(ctx, whole, "its planner passed them over")
}
