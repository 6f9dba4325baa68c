package procedures

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// Run writes the groups and commits them: all at once, or with partial progress in several batches.
func (p *rewritePlan) Run(ctx context.Context) (Result, error) {
	work := p.work()
	r := p.newRun(work)
	if len(work) == 0 {
		return r.result("Nothing to do: " + p.whyNothing()), nil
	}

	runBatch := r.runLocally
	if p.onSpark != nil {
		runBatch = r.runWithSpark
	}
	batchSize := (int64(len(work))-1)/p.maxCommits + 1 // rounded up
	for batch := range slices.Chunk(work, int(batchSize)) {
		if err := runBatch(ctx, batch); err != nil {
			if r.snapshots > 0 {
				err = fmt.Errorf("%w (before that: %s)", err, r.summary())
			}
			return Result{Executor: r.executor}, err
		}
	}
	return r.finish()
}

// work returns the groups that are not skipped, split into the parts that succeed or fail as one.
func (p *rewritePlan) work() []plan.Group {
	var parts []plan.Group
	for _, g := range p.groups {
		switch g.Action {
		case plan.Skip:
		case plan.RewriteEach:
			for one := range slices.Chunk(g.DataFiles, 1) {
				part := g
				part.DataFiles = one
				parts = append(parts, part)
			}
		default:
			parts = append(parts, g)
		}
	}
	return parts
}

// A run is a rewritePlan under way.
type run struct {
	*rewritePlan
	report
	meter *meter
	// failedCommits are the batches of partial progress that conflicted with another writer.
	failedCommits []failedCommit
	// firstBadInput is the error of the first group whose files could not be read.
	firstBadInput error
}

// A failedCommit is a batch that was written, but could not commit.
type failedCommit struct {
	tasks []*task
	err   error
}

// A task is a group that is being written. It ends with either a change or an error.
type task struct {
	plan.Group
	change *storage.Change
	err    error
}

func (p *rewritePlan) newRun(work []plan.Group) *run {
	var inputBytes int64
	for _, g := range work {
		inputBytes += g.Bytes()
	}
	return &run{
		rewritePlan: p,
		report:      report{warnings: slices.Concat(p.notes, p.leftAlone())},
		meter: &meter{
			env:      p.env,
			table:    p.table.Name(),
			pace:     budget.NewPace(p.rate),
			checksum: p.output.Checksum,
			total:    inputBytes,
		},
	}
}

// runLocally writes groups on this machine, and commits them as one snapshot.
func (r *run) runLocally(ctx context.Context, groups []plan.Group) error {
	tasks := make([]*task, len(groups))
	for i, g := range groups {
		tasks[i] = &task{Group: g}
	}
	defer discardUncommitted(ctx, tasks)
	if err := r.writeAll(ctx, tasks); err != nil {
		return err
	}

	var written []*task
	for _, t := range tasks {
		if t.err == nil {
			written = append(written, t)
			continue
		}
		// Losing a group to another writer is an outcome, not a failure.
		r.leaveOut(t.Group, t.err)
		if isBadInput(t.err) && r.firstBadInput == nil {
			r.firstBadInput = t.err
		}
	}
	if len(written) == 0 {
		return nil
	}
	return r.commit(ctx, written)
}

// discardUncommitted deletes the files that tasks have written, unless a commit has taken them.
func discardUncommitted(ctx context.Context, tasks []*task) {
	for _, t := range tasks {
		if t.change != nil {
			t.change.Discard(ctx)
		}
	}
}

// writeAll writes several tasks at a time. It stops at the first error that is not just one task's own.
func (r *run) writeAll(ctx context.Context, tasks []*task) error {
	writers, writeCtx := errgroup.WithContext(ctx)
	writers.SetLimit(r.concurrency)
	for _, t := range tasks {
		writers.Go(func() (err error) {
			defer fault.Recover(&err)
			t.change, t.err = r.write(writeCtx, t.Group)
			if r.canGoOnAfter(t.err) {
				return nil
			}
			return t.err
		})
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	// A group that is cancelled while it waits for the rate limit returns no error of its own.
	return ctx.Err()
}

// canGoOnAfter reports whether the other groups may commit without one that has this error.
func (r *run) canGoOnAfter(err error) bool {
	if errors.Is(err, fault.ErrConflict) {
		return true
	}
	return r.skipDamaged && isBadInput(err)
}

// isBadInput tells trouble with one group's files from trouble that the next
// group would meet too, such as a full disk.
func isBadInput(err error) bool {
	return errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrUnsupported) || errors.Is(err, fs.ErrNotExist)
}

// write has storage write the new files of one group. The table does not change until they are committed.
func (r *run) write(ctx context.Context, g plan.Group) (*storage.Change, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	order := r.orderOf(g)
	phase := progress.Write
	if len(order.Fields) > 0 {
		phase = progress.Sort
	}
	r.meter.count(phase, 0)
	ctx = r.meter.verifying(ctx, g.Bytes())

	var change *storage.Change
	var err error
	switch g.Action {
	case plan.DropDeleteFiles:
		// The files are not read, so they need not wait for the pace.
		r.meter.count(phase, g.Bytes())
		return r.snapshot.DropDangling(g.DeleteFiles), nil
	case plan.RewriteDeleteFiles:
		change, err = r.snapshot.RewritePositionDeletes(ctx, g.DeleteFiles, g.TargetSize)
	case plan.MergeDeletes:
		change, err = r.snapshot.MergeDeletes(ctx, g.DataFiles, r.output.Checksum)
	default:
		opts := r.output
		opts.TargetSize = g.TargetSize
		opts.MaxSize = g.MaxSize
		opts.Order = order
		opts.Progress = func(bytes int64) { r.meter.wrote(ctx, phase, bytes) }
		return r.snapshot.Rewrite(ctx, g.DataFiles, opts)
	}
	// Work on delete files reports no progress of its own.
	if err == nil {
		r.meter.wrote(ctx, phase, g.Bytes())
	}
	return change, err
}

// commit makes one snapshot of the tasks' changes.
func (r *run) commit(ctx context.Context, tasks []*task) error {
	changes := make([]*storage.Change, len(tasks))
	for i, t := range tasks {
		changes[i] = t.change
	}
	ctx = r.env.enter(ctx, r.table.Name(), progress.Commit)
	outcome, err := r.snapshot.Commit(ctx, changes...)
	if r.partialProgress && errors.Is(err, fault.ErrConflict) {
		r.failedCommits = append(r.failedCommits, failedCommit{tasks: tasks, err: err})
		for _, t := range tasks {
			r.leaveOut(t.Group, err)
		}
		return nil
	}
	if err != nil {
		return err
	}

	r.addCommit(outcome)
	// The commit drops each change that another writer has made wrong.
	for i, t := range tasks {
		if why := outcome.Dropped[i]; why != nil {
			r.leaveOut(t.Group, why)
		} else {
			r.addPaths(t.change.Paths)
		}
	}
	r.meter.observe(progress.Commit, 1, 1)
	return nil
}
