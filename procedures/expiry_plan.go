package procedures

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// An expiryPlan is the plan of any expiry: a statement's, that of maintain, or the service's.
type expiryPlan struct {
	env      Env
	table    *storage.Table
	policy   Policy
	parallel int
	warnings []string

	request  plan.ExpiryRequest
	decision plan.Decision
	expiry   *storage.Expiry

	keepMetadata int // earlier metadata files; 0 for all
	oldMetadata  []storage.Garbage
}

// prepare decides what expires, and finds the files that this releases.
func (p *expiryPlan) prepare(ctx context.Context, request plan.ExpiryRequest, opts storage.ExpiryOptions) (err error) {
	if err := p.table.CheckDeletable(); err != nil {
		return err
	}
	if shown := previewOf(ctx); shown != nil {
		request.Permits = shown.hasVerdict
		opts.MayDelete = shown.hasFile
	}
	p.request = request
	if p.decision, err = plan.Expiry(historyOf(p.table.Metadata()), request); err != nil {
		return err
	}
	// A commit that lands before ours may spare a snapshot, but never adds one to the plan.
	planned := NewPreview()
	for _, v := range p.decision.Verdicts {
		if v.Expires {
			planned.Add(verdictSubject(v))
		}
	}
	request.Permits = planned.hasVerdict
	p.expiry, err = p.table.PlanExpiry(ctx, func(m table.Metadata) ([]int64, []string, error) {
		decision, err := plan.Expiry(historyOf(m), request)
		snapshots, refs := decision.Expiring()
		return snapshots, refs, err
	}, opts)
	return err
}

func (p *expiryPlan) Run(ctx context.Context) (Result, error) {
	ctx = p.env.enter(ctx, p.table.Name(), progress.Commit)
	if err := p.expiry.Commit(ctx); err != nil {
		return Result{}, err
	}
	// The expiry has committed, so from here on every failure is a warning.
	warnings := p.allWarnings()
	if p.expiry.Withheld != nil {
		p.oldMetadata = nil // They may be the last record of what was lost.
		warnings = append(warnings, "The expiry was committed, but deleted no file: "+p.expiry.Withheld.Error())
	} else {
		warnings = append(warnings, p.deleteFiles(ctx)...)
	}
	gone, notGone := disposed(slices.Concat(p.expiry.Garbage, p.oldMetadata))
	return Result{Rows: [][]any{expiryRow(gone)}, Message: p.summary(gone), Warnings: append(warnings, notGone...), Before: tallyGarbage(gone)}, nil
}

func (p *expiryPlan) deleteFiles(ctx context.Context) (warnings []string) {
	if len(p.expiry.Garbage) > 0 {
		warnings = p.env.awaitReaders(ctx, p.table, p.expiry.Snapshots)
	}
	p.expiry.DeleteFiles(ctx, p.parallel)
	if p.keepMetadata == 0 {
		return warnings
	}
	var err error
	if p.oldMetadata, err = p.table.RemoveOldMetadata(ctx, p.keepMetadata); err != nil {
		warnings = append(warnings, "No old metadata file was deleted: "+err.Error())
	}
	return warnings
}

func (p *expiryPlan) idle() bool {
	e := p.expiry
	return len(e.Snapshots)+len(e.Refs)+len(e.Schemas)+len(e.Specs)+len(p.oldMetadata) == 0
}
