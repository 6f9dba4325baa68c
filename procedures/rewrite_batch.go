package procedures

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// stepInterval is the time between two commits of a batch that commits in steps. It bounds
// the finished work that a crash loses, and leaves a short job a single snapshot.
const stepInterval = time.Minute

// A batch is some groups of one snapshot, on their way to a commit.
type batch struct {
	run      *run
	snapshot *storage.Snapshot
	tasks    []task
	// inSteps commits the finished groups at each stepInterval and at a shutdown, and not only at the end.
	inSteps bool
}

// A task is a group that is being written. It ends with either a change or an error.
type task struct {
	plan.Group
	change *storage.Change
	err    error
	// ready is set by the task's writer once it has ended, and cleared by the commit that takes it.
	ready atomic.Bool
}

// writeAndCommit does the batch's work. It removes the files of whatever it does not commit.
func (b *batch) writeAndCommit(ctx context.Context) error {
	defer b.discardUncommitted(ctx)

	commitCtx := ctx
	if b.run.keepsWork {
		var cancel context.CancelFunc
		commitCtx, cancel = outlastShutdown(ctx)
		defer cancel()
	}

	var writeErr error
	written := make(chan struct{})
	writeCtx, stopWriting := context.WithCancel(ctx)
	go func() {
		defer close(written)
		writeErr = b.writeAll(writeCtx)
	}()
	defer func() {
		stopWriting()
		<-written
	}()

	if b.inSteps {
		if err := b.commitSteps(commitCtx, written); err != nil {
			return err
		}
	}
	<-written
	if writeErr == nil {
		return b.commitLast(commitCtx)
	}
	if b.inSteps && isShutdown(ctx) {
		if err := b.commitLast(commitCtx); err != nil {
			return fmt.Errorf("%w, and the commit of the finished groups failed: %w", writeErr, err)
		}
	}
	return writeErr
}

// discardUncommitted deletes the files that tasks have written, unless a commit has taken them.
func (b *batch) discardUncommitted(ctx context.Context) {
	for i := range b.tasks {
		if change := b.tasks[i].change; change != nil {
			change.Discard(ctx)
		}
	}
}

// writeAll writes several tasks at a time. It stops at the first error that is not just one task's own.
func (b *batch) writeAll(ctx context.Context) error {
	writers, ctx := errgroup.WithContext(ctx)
	// A goroutine takes one task after another, so that its stack has to grow only once.
	var started atomic.Int64
	count := int64(len(b.tasks))
	for range min(b.run.concurrency, len(b.tasks)) {
		writers.Go(func() (err error) {
			defer fault.Recover(&err)
			for n := started.Add(1); n <= count; n = started.Add(1) {
				if err := b.writeTask(ctx, &b.tasks[n-1]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return writers.Wait()
}

// writeTask gives a task its change or its own error. It returns any other error.
func (b *batch) writeTask(ctx context.Context, t *task) error {
	t.change, t.err = b.write(ctx, t.Group)
	if t.err != nil && !isGroupsOwn(t.err) {
		return t.err
	}
	// A group that is cancelled while it waits for the rate limit returns no error of its own.
	if err := ctx.Err(); err != nil {
		return err
	}
	t.ready.Store(true)
	return nil
}

// write has storage write the new files of one group. The table does not change until they are committed.
func (b *batch) write(ctx context.Context, g plan.Group) (*storage.Change, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The plan has sent such a group to Spark. Were it to come here all the same, Avro would become Parquet unasked.
	if offload.NeedsSpark(g) {
		return nil, fault.Errorf(fault.ErrUnsupported, "only Spark can rewrite them, but it cannot take them now")
	}
	r := b.run
	order := r.orderOf(g.Action)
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
		return b.snapshot.DropDangling(ctx, g.DeleteFiles)
	case plan.RewriteDeleteFiles:
		change, err = b.snapshot.RewritePositionDeletes(ctx, g.DeleteFiles, g.TargetSize)
	case plan.MergeDeletes:
		change, err = b.snapshot.MergeDeletes(ctx, g.DataFiles, r.output.Checksum)
	default:
		opts := r.output
		opts.TargetSize = g.TargetSize
		opts.MaxSize = g.MaxSize
		opts.Order = order
		opts.Progress = func(bytes int64) { r.meter.wrote(ctx, phase, bytes) }
		return b.snapshot.Rewrite(ctx, g.DataFiles, opts)
	}
	// Work on delete files reports no progress of its own.
	if err == nil {
		r.meter.wrote(ctx, phase, g.Bytes())
	}
	return change, err
}

// commitSteps commits the tasks that have ended, at each stepInterval, until written is closed.
func (b *batch) commitSteps(ctx context.Context, written <-chan struct{}) error {
	// The other tasks are still being written, and theirs is the progress to show.
	ctx = progress.With(ctx, nil)
	for {
		select {
		case <-written:
			return nil
		case <-time.After(stepInterval):
		}
		if tasks := b.takeWritten(); len(tasks) > 0 {
			if err := b.commit(ctx, tasks); err != nil {
				return err
			}
		}
	}
}

// commitLast commits the tasks that have ended, once no other is being written.
func (b *batch) commitLast(ctx context.Context) error {
	tasks := b.takeWritten()
	if len(tasks) == 0 {
		return nil
	}
	r := b.run
	if err := b.commit(r.env.enter(ctx, r.table.Name(), progress.Commit), tasks); err != nil {
		return err
	}
	r.meter.observe(progress.Commit, 1, 1)
	return nil
}

// takeWritten returns the tasks that have got a change since the last call, and reports those that got an error.
func (b *batch) takeWritten() []*task {
	var written []*task
	for i := range b.tasks {
		t := &b.tasks[i]
		if !t.ready.Swap(false) {
			continue
		}
		if t.err == nil {
			written = append(written, t)
		} else {
			b.run.leaveOut(t.Group, t.err)
		}
	}
	return written
}

// commit makes one snapshot of the tasks' changes.
func (b *batch) commit(ctx context.Context, tasks []*task) error {
	r := b.run
	changes := make([]*storage.Change, len(tasks))
	for i, t := range tasks {
		changes[i] = t.change
	}
	outcome, err := b.snapshot.Commit(ctx, changes...)
	if r.partialProgress && errors.Is(err, fault.ErrConflict) {
		r.failedCommits.add(tasks, err)
		for _, t := range tasks {
			r.leaveOut(t.Group, err)
		}
		return nil
	}
	if err != nil {
		return err
	}

	r.addCommit(outcome)
	for i, t := range tasks {
		// The commit drops each change that another writer has made wrong.
		if why := outcome.Dropped[i]; why != nil {
			r.leaveOut(t.Group, why)
		} else {
			r.addPaths(t.change.Paths)
		}
		// A change holds the deleted positions of its inputs, which a long job must not pile up.
		t.change = nil
	}
	return nil
}
