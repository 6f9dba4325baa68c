package offload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A Session runs Spark SQL, as procedures.SparkSession describes.
type Session interface {
	Set(ctx context.Context, settings map[string]string) error
	Query(ctx context.Context, sql string) ([][]string, error)
}

// A Host is the rewrite that has a Call among its work. It runs the groups that
// stay on this machine, and keeps the one report of what happened on either side.
type Host interface {
	// LoadTable loads the table afresh.
	LoadTable(ctx context.Context) (*storage.Table, error)
	// RunLocally writes groups on this machine, and commits them.
	RunLocally(ctx context.Context, groups []plan.Group) error
	// CallingSpark announces the call.
	CallingSpark()
	// SparkCommitted reports the commit that the call made.
	SparkCommitted(storage.Committed)
	// Committed reports a commit of ours that tidies up after Spark.
	Committed(storage.Committed)
	// LeaveOut reports a group that will not be done.
	LeaveOut(g plan.Group, why error)
	Warn(warning string)
}

// Run does the work of some groups, of which the call takes its part. The others go
// first, since the call may be exact only once they are out of its way.
// cluster names Spark in messages.
func (c *Call) Run(ctx context.Context, host Host, session Session, cluster string, groups []plan.Group) error {
	r := &callRun{call: c, host: host, session: session, cluster: cluster}
	if err := session.Set(ctx, settings()); err != nil {
		return err
	}
	ours, theirs := c.Split(groups)

	// The first check keeps a wrong catalog from leaving the work half done.
	before, err := r.loadShared(ctx)
	if err != nil {
		return err
	}
	if len(ours) > 0 {
		if err := host.RunLocally(ctx, ours); err != nil {
			return err
		}
		if before, err = r.loadShared(ctx); err != nil {
			return err
		}
	}

	theirs = r.withoutGone(before, theirs)
	if len(theirs) == 0 {
		return nil
	}
	if why := c.outdated(before.table, before.snapshot); why != nil {
		return r.runLocallyInstead(ctx, theirs, why.Error())
	}
	return r.callSpark(ctx, before, theirs)
}

// A callRun is a Call under way.
type callRun struct {
	call    *Call
	host    Host
	session Session
	cluster string
}

func (r *callRun) tableName() storage.Name { return r.call.planned.Name() }

// loadShared returns the table as it is now, after making sure that Spark sees the same one.
func (r *callRun) loadShared(ctx context.Context) (*version, error) {
	now, err := r.load(ctx)
	if err != nil {
		return nil, err
	}
	name := tableName(r.call.catalog, r.tableName())
	rows, err := r.sparksManifestList(ctx, name, now.head.SnapshotID)

	const advice = "Spark must have this catalog, and if under another name, the URI must end in /;catalog=NAME"
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		// Only the text is kept: whatever became of the query, it committed nothing.
		return nil, fmt.Errorf("cannot read %s. %s. The cause: %s", name, advice, err.Error())
	case len(rows) != 1 || !slices.Equal(rows[0], []string{now.head.ManifestList}):
		return nil, fault.Errorf(fault.ErrRefused,
			"%s on Spark at %s lacks snapshot %d, so it is another table than ours. %s",
			name, r.cluster, now.head.SnapshotID, advice)
	}
	return now, nil
}

func (r *callRun) sparksManifestList(ctx context.Context, table string, snapshot int64) ([][]string, error) {
	if _, err := r.session.Query(ctx, "REFRESH TABLE "+table); err != nil {
		return nil, err
	}
	query := fmt.Sprintf("SELECT manifest_list FROM %s.snapshots WHERE snapshot_id = %dL", table, snapshot)
	return r.session.Query(ctx, query)
}

// withoutGone leaves out the groups that have no input left, as after an earlier attempt at the job.
func (r *callRun) withoutGone(now *version, groups []plan.Group) []plan.Group {
	var left []plan.Group
	for _, g := range groups {
		if inputs := inputsOf(g); now.countMissing(inputs) < len(inputs) {
			left = append(left, g)
		} else {
			r.host.LeaveOut(g, fault.Errorf(fault.ErrConflict, "another writer removed or replaced them meanwhile"))
		}
	}
	return left
}

// runLocallyInstead runs groups here that were meant for Spark, unless they need it.
func (r *callRun) runLocallyInstead(ctx context.Context, groups []plan.Group, why string) error {
	var local []plan.Group
	dataFiles := 0
	for _, g := range groups {
		if NeedsSpark(g) {
			r.host.LeaveOut(g, fault.Errorf(fault.ErrUnsupported, "only Spark can rewrite them, but %s", why))
			continue
		}
		local = append(local, g)
		dataFiles += len(g.DataFiles)
	}
	if len(local) == 0 {
		return nil
	}
	r.host.Warn(KeptLocal(dataFiles, why))
	return r.host.RunLocally(ctx, local)
}

// KeptLocal is the warning about data files that are too many for this machine, and stay all the same.
func KeptLocal(dataFiles int, why string) string {
	return fmt.Sprintf("The work on %s stays local, not on Spark, since %s", plan.Count(dataFiles, "data file"), why)
}

// callSpark makes the call. It learns what the call did from the table and not from
// the answer, which may be lost after the commit.
func (r *callRun) callSpark(ctx context.Context, before *version, groups []plan.Group) error {
	r.host.CallingSpark()
	rows, callErr := r.session.Query(ctx, r.call.SQL)
	after, err := r.load(context.WithoutCancel(ctx))
	if err != nil {
		return fault.Errorf(fault.ErrUnknownOutcome,
			"cannot tell what Spark committed to %s: %w", r.tableName(), errors.Join(callErr, err))
	}

	var rewritten string // Spark's own count of the files, if it answered
	if len(rows) == 1 && len(rows[0]) > 0 {
		rewritten = rows[0][0]
	} else if callErr != nil && strings.Contains(callErr.Error(), "Cannot commit rewrite because of") {
		advice := "run it again"
		if !slices.ContainsFunc(groups, NeedsSpark) {
			advice += ", or raise " + plan.SparkAbove + " to keep it local"
		}
		return fault.Errorf(fault.ErrConflict,
			"another writer changed the files first, and Spark, which has no carry-over, committed nothing; %s", advice)
	}

	planned := inputsOf(groups...)
	commit := r.call.findCommit(before, after, planned, rewritten)
	if commit.SnapshotID == 0 {
		if err := r.explainNoCommit(rewritten, callErr); err != nil {
			return err
		}
	} else {
		r.host.SparkCommitted(commit)
		if callErr != nil {
			r.host.Warn(fmt.Sprintf("Spark had already committed when its statement ended early: %v", callErr))
		}
		r.dropDangling(context.WithoutCancel(ctx), after, planned)
	}
	return r.finishPassedOver(ctx, after, groups)
}

// explainNoCommit returns the error of a call that left no commit, unless it just found no work.
func (r *callRun) explainNoCommit(rewritten string, err error) error {
	switch {
	case errors.Is(err, fault.ErrUnknownOutcome):
		return fmt.Errorf("%w; it has not committed to %s so far, but still may: look at the table's snapshots",
			err, r.tableName())
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("stopped on Spark at %s, which committed nothing: %w", r.cluster, err)
	case err != nil:
		return fmt.Errorf("the rewrite failed, and committed nothing, %w", err)
	case rewritten != "0":
		return fault.Errorf(fault.ErrUnknownOutcome,
			"Spark at %s says that it rewrote %q files, but %s has no such commit; "+
				"check that Spark uses this catalog, and not a copy", r.cluster, rewritten, r.tableName())
	}
	return nil
}

// dropDangling drops the delete files that applied only to the data files that Spark rewrote.
func (r *callRun) dropDangling(ctx context.Context, now *version, rewritten []*storage.File) {
	applied := map[string]bool{}
	for _, d := range runs.Pick(r.call.snapshot.DeleteFiles(), plan.DeletesOf(rewritten)) {
		applied[d.Path] = true
	}
	var dangling []*storage.File
	for _, d := range now.snapshot.DeleteFiles() {
		if d.Dangling() && applied[d.Path] {
			dangling = append(dangling, d)
		}
	}
	if len(dangling) == 0 {
		return
	}

	var commit storage.Committed
	change, err := now.snapshot.DropDangling(ctx, dangling)
	if err == nil {
		commit, err = now.snapshot.Commit(ctx, change)
	}
	if err != nil {
		r.host.Warn(fmt.Sprintf("Did not drop %s that Spark left dangling, which COMPACT 'full' will: %v",
			plan.Count(len(dangling), "delete file"), err))
	}
	r.host.Committed(commit)
}

// finishPassedOver runs here the groups that Spark's planner left untouched, and warns of those that it did in part.
func (r *callRun) finishPassedOver(ctx context.Context, now *version, groups []plan.Group) error {
	var untouched []plan.Group
	left := 0
	for _, g := range groups {
		inputs := inputsOf(g)
		gone := now.countMissing(inputs)
		if gone == 0 && ctx.Err() == nil {
			untouched = append(untouched, g)
		} else {
			left += len(inputs) - gone
		}
	}
	if left > 0 {
		r.host.Warn(fmt.Sprintf("Spark left %s of the plan alone", plan.Count(left, "file")))
	}
	return r.runLocallyInstead(ctx, untouched, "its planner passed them over")
}
