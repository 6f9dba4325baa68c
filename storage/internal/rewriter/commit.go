package rewriter

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/statistics"
)

// A Result is what a commit did.
type Result struct {
	rewrite.Result
	// SnapshotID is 0 if there was nothing to commit.
	SnapshotID int64
	// MovedVectors counts the deletion vectors that left a shared file because others in it did.
	MovedVectors int
}

// Commit commits changes as one snapshot on top of the newest version of the table. It leaves
// out the changes that conflict with that version, and removes the files that it does not use.
func (r *Rewriter) Commit(ctx context.Context, changes []*Change) (Result, error) {
	var work []rewrite.Change
	var staged []*fileio.Staging
	for _, c := range changes {
		work = append(work, c.change)
		staged = append(staged, c.staging)
		defer rewrite.Release(c.change)
	}

	var last Result // of the latest attempt
	produce := func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		current, err := r.table.Advance(ctx, r.Planned, m)
		if err != nil {
			return snapshot.Pending{}, err
		}
		reconciled, err := rewrite.Reconcile(ctx, r.Planned, current, work)
		if err != nil {
			return snapshot.Pending{}, err
		}
		last = Result{Result: reconciled}
		if len(reconciled.Add) == 0 && len(reconciled.Remove) == 0 {
			return snapshot.Pending{}, nil
		}

		reconciled.Summary = r.table.Summary
		pending, err := current.Write(ctx, fs, reconciled.Edit)
		last.MovedVectors = pending.Moved
		return pending, err
	}

	id, err := r.table.CommitRewrite(ctx, statistics.Keep(produce), staged...)
	if err != nil {
		return Result{}, err
	}
	last.SnapshotID = id
	return last, nil
}
