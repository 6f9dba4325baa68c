package procedures

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A task is a group that is being written.
type task struct {
	plan.Group
	change *storage.Change
	err    error
}

// work returns the groups that are not skipped, split into the parts that commit or fail as one.
func (p *rewritePlan) work() []plan.Group {
	var parts []plan.Group
	for _, g := range p.groups {
		switch g.Action {
		case plan.Skip:
		case plan.RewriteEach:
			for one := range slices.Chunk(g.DataFiles, 1) {
				g.DataFiles = one
				parts = append(parts, g)
			}
		default:
			parts = append(parts, g)
		}
	}
	return parts
}

func (p *rewritePlan) Run(ctx context.Context) (Result, error) {
	r := &run{rewritePlan: p, report: report{warnings: slices.Concat(p.notes, p.leftAlone())}}
	work := p.work()
	if len(work) == 0 {
		return r.result("Nothing to do: " + p.whyNothing()), nil
	}
	r.meter = meter{pace: budget.NewPace(p.rate), checksum: p.options.Checksum, observe: func(phase string, done, total int64) {
		p.env.observe(Event{Table: p.table.Name(), Phase: phase, Done: done, Total: total})
	}}
	for _, g := range work {
		r.meter.total += g.Bytes()
	}
	commit := r.commit
	if p.onSpark != nil {
		commit = r.commitWithSpark
	}
	for batch := range slices.Chunk(work, int((int64(len(work))-1)/p.commits+1)) {
		if err := commit(ctx, batch); err != nil {
			if r.snapshots > 0 {
				err = fmt.Errorf("%w (before that: %s)", err, r.summary())
			}
			return Result{Executor: r.executor}, err
		}
	}
	if int64(len(r.rejected)) > r.mayFail {
		return Result{}, r.incomplete()
	}
	if r.snapshots == 0 && r.failure != nil {
		return Result{}, r.failure
	}
	message := r.summary()
	if r.options.Checksum && r.snapshots > 0 {
		message += "; verified by checksum"
	}
	return r.result(message), nil
}

// A run is a rewritePlan under way.
type run struct {
	*rewritePlan
	report
	meter    meter
	rejected []rejection
	failure  error // of the first group that could not be written
}

// A rejection is a step of partial progress that could not commit.
type rejection struct {
	tasks []*task
	err   error
}

// incomplete is the error of a run that committed only some of its steps.
func (r *run) incomplete() error {
	const named = 10
	var partitions []string
	files := 0
	for _, step := range r.rejected {
		for _, t := range step.tasks {
			partitions = append(partitions, t.Partition)
			files = files + len(t.DataFiles) + len(t.DeleteFiles)
		}
	}
	slices.Sort(partitions)
	partitions = slices.Compact(partitions)
	if len(partitions) > named {
		partitions = append(partitions[:named], "others")
	}
	return fmt.Errorf("%s failed, and partial-progress.max-failed-commits is %d. Committed: %s in place of %s. Not committed: %s of %s; run the call again. The first cause: %w",
		plan.Count(len(r.rejected), "commit"), r.mayFail, describe(r.addedDataFiles, r.addedDeleteFiles), describe(r.removedDataFiles, r.removedDeleteFiles),
		plan.Count(files, "file"), strings.Join(partitions, ", "), r.rejected[0].err)
}

func (r *run) result(message string) Result {
	result := Result{Replaced: int64(r.removedDataFiles.Files + r.removedDeleteFiles.Files + r.movedVectors), Message: message, Warnings: r.warnings, Executor: r.executor}
	result.Before = r.removedDataFiles.Plus(r.removedDeleteFiles)
	result.After = r.addedDataFiles.Plus(r.addedDeleteFiles)
	if r.row != nil {
		result.Rows = [][]any{r.row(&r.report)}
	}
	return result
}

// commit writes groups and commits them as one snapshot.
func (r *run) commit(ctx context.Context, groups []plan.Group) error {
	tasks := make([]*task, len(groups))
	for i, g := range groups {
		tasks[i] = &task{Group: g}
	}
	defer func() {
		for _, t := range tasks {
			if t.change != nil {
				t.change.Discard(ctx)
			}
		}
	}()
	if err := r.writeAll(ctx, tasks); err != nil {
		return err
	}
	var (
		written []*task
		changes []*storage.Change
	)
	for _, t := range tasks {
		if t.err == nil {
			written = append(written, t)
			changes = append(changes, t.change)
			continue
		}
		// Losing a group to another writer is an outcome, not a failure.
		r.drop(t.Group, t.err)
		if badInput(t.err) {
			r.failure = cmp.Or(r.failure, t.err)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	outcome, err := r.snapshot.Commit(r.env.enter(ctx, r.table.Name(), progress.Commit), changes...)
	if errors.Is(err, fault.ErrConflict) && r.partial {
		r.rejected = append(r.rejected, rejection{written, err})
		for _, t := range written {
			r.drop(t.Group, err)
		}
		return nil
	} else if err != nil {
		return err
	}
	r.add(outcome, written)
	r.meter.observe(progress.Commit, 1, 1)
	return nil
}

func (r *run) writeAll(outer context.Context, tasks []*task) error {
	g, ctx := errgroup.WithContext(outer)
	g.SetLimit(r.concurrency)
	for _, t := range tasks {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			if t.err = ctx.Err(); t.err == nil {
				t.change, t.err = r.write(ctx, t.Group)
			}
			if errors.Is(t.err, fault.ErrConflict) || r.skipDamaged && badInput(t.err) {
				return nil
			}
			return t.err
		})
	}
	// A cancellation may have ended only the last wait for the pace.
	return cmp.Or(g.Wait(), outer.Err())
}

// badInput tells trouble with one group's files from trouble that the next
// group would meet too, such as a full disk.
func badInput(err error) bool {
	return errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrUnsupported) || errors.Is(err, fs.ErrNotExist)
}

func (r *run) write(ctx context.Context, g plan.Group) (change *storage.Change, err error) {
	phase := progress.Write
	if len(r.orderOf(g).Fields) > 0 {
		phase = progress.Sort
	}
	r.meter.count(phase, 0)
	ctx = r.meter.verifying(ctx, g.Bytes())
	switch g.Action {
	case plan.DropDeleteFiles:
		r.meter.count(phase, g.Bytes()) // They are not read.
		return r.snapshot.DropDangling(g.DeleteFiles), nil
	case plan.RewriteDeleteFiles:
		change, err = r.snapshot.RewritePositions(ctx, g.DeleteFiles, g.TargetSize)
	case plan.MergeDeletes:
		change, err = r.snapshot.MergeDeletes(ctx, g.DataFiles, r.options.Checksum)
	default:
		opts := r.options
		opts.TargetSize = g.TargetSize
		opts.MaxSize = g.MaxSize
		opts.Order = r.orderOf(g)
		opts.Progress = func(bytes int64) { r.meter.wrote(ctx, phase, bytes) }
		return r.snapshot.Rewrite(ctx, g.DataFiles, opts)
	}
	if err == nil {
		r.meter.wrote(ctx, phase, g.Bytes())
	}
	return change, err
}
