package procedures

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// An expiryPlan is the plan of any expiry: a statement's, that of maintain, or the service's.
// An expiry first commits the table without some snapshots, and then deletes the files that only those needed.
type expiryPlan struct {
	env      Env
	table    *storage.Table
	policy   Policy
	parallel int      // how many files to delete at once; 0 for the default
	warnings []string // about the arguments

	// prepare sets these.
	request  plan.ExpiryRequest
	decision plan.Decision
	expiry   *storage.Expiry

	// planOldMetadata sets these.
	keepMetadata   int    // how many earlier metadata files stay; 0 for all
	keepMetadataBy string // the setting that says so
	oldMetadata    storage.GarbageList
}

// prepare decides what expires, and finds the files that this releases.
func (p *expiryPlan) prepare(ctx context.Context, request plan.ExpiryRequest, opts storage.ExpiryOptions) error {
	if err := p.table.CheckDeletable(); err != nil {
		return err
	}
	if shown := previewOf(ctx); shown != nil {
		request.Permits = shown.hasVerdict
		opts.MayDelete = shown.hasFile
	}
	planned, err := plan.Expiry(historyOf(p.table.Metadata()), request)
	if err != nil {
		return err
	}

	// Storage asks again for each version of the table that it tries to commit on.
	// A later commit may spare a snapshot, but never add one.
	recheck := func(m table.Metadata) (snapshots []int64, refs []string, err error) {
		decision, err := planned.Recheck(historyOf(m), request)
		if err != nil {
			return nil, nil, err
		}
		snapshots, refs = decision.Expiring()
		return snapshots, refs, nil
	}
	expiry, err := p.table.PlanExpiry(ctx, recheck, opts)
	if err != nil {
		return err
	}

	p.request = request
	p.decision = planned
	p.expiry = expiry
	return nil
}

// planOldMetadata adds the earlier metadata files beyond the newest keep, unless that is 0.
func (p *expiryPlan) planOldMetadata(ctx context.Context, keep int, by string) error {
	if keep == 0 {
		return nil
	}
	p.keepMetadata = keep
	p.keepMetadataBy = by
	var err error
	p.oldMetadata, err = p.table.OldMetadata(ctx, keep)
	if err != nil || p.oldMetadata.Files == 0 {
		return err
	}
	return p.table.CheckUnclaimed(ctx)
}

func (p *expiryPlan) Run(ctx context.Context) (Result, error) {
	ctx = p.env.enter(ctx, p.table.Name(), progress.Commit)
	if err := p.expiry.Commit(ctx); err != nil {
		return Result{}, err
	}

	// The expiry has committed, so from here on every failure is a warning.
	warnings := p.allWarnings()
	var files, oldMetadata storage.Disposal
	if p.expiry.Withheld != nil {
		// The old metadata files stay too, since they may be the last record of what was lost.
		warnings = append(warnings, "The expiry was committed, but deleted no file: "+p.expiry.Withheld.Error())
	} else {
		if p.expiry.Garbage.Files > 0 {
			warnings = append(warnings, p.env.awaitReaders(ctx, p.table, p.expiry.Snapshots)...)
		}
		files = p.expiry.DeleteFiles(ctx, p.parallel)

		var err error
		oldMetadata, err = p.removeOldMetadata(ctx)
		if err != nil {
			warnings = append(warnings, "No old metadata file was deleted: "+err.Error())
		}
	}

	return Result{
		Rows:     [][]any{expiryRow(files)},
		Message:  p.summary(files, oldMetadata),
		Warnings: append(warnings, leftBehind(files, oldMetadata)...),
		Before:   files.Gone.Plus(oldMetadata.Gone),
	}, nil
}

func (p *expiryPlan) removeOldMetadata(ctx context.Context) (storage.Disposal, error) {
	if p.keepMetadata == 0 {
		return storage.Disposal{}, nil
	}
	return p.table.RemoveOldMetadata(ctx, p.keepMetadata)
}

// changesMetadata reports whether the plan has anything to commit.
func (p *expiryPlan) changesMetadata() bool {
	e := p.expiry
	return len(e.Snapshots)+len(e.Refs)+len(e.Schemas)+len(e.Specs) > 0
}

// idle reports whether the plan removes nothing.
func (p *expiryPlan) idle() bool { return !p.changesMetadata() && p.oldMetadata.Files == 0 }
