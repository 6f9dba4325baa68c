package rewriter

import (
	"context"
	"errors"
	"io/fs"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/statistics"
)

// Manifests is a plan to regroup a snapshot's manifests by partition, so that a query
// on one partition has fewer of them to read.
type Manifests struct {
	Regroup *snapshot.Regroup

	table *loaded.Table
}

// PlanManifests plans to rewrite the manifests of a partition spec, with their
// files in the order of the named partition fields, or of all if none is named.
func PlanManifests(ctx context.Context, t *loaded.Table, spec int, sortBy []string) (*Manifests, error) {
	view, err := t.Unread(ctx, t.Metadata())
	if err != nil {
		return nil, err
	}
	regroup, err := snapshot.NewRegroup(view, spec, sortBy)
	if err != nil {
		return nil, err
	}
	return &Manifests{Regroup: regroup, table: t}, nil
}

// Run rewrites those of the planned manifests that the table still has. It returns the edit of its last attempt.
func (p *Manifests) Run(ctx context.Context) (snapshot.Edit, error) {
	staging := fileio.NewStaging(p.table.State.Files)
	// If an expiry has removed what this was reading, the commit starts over from a later version.
	if err := p.writeAhead(ctx, staging); err != nil && !errors.Is(err, fs.ErrNotExist) {
		staging.Sweep(ctx)
		return snapshot.Edit{}, err
	}

	var edit snapshot.Edit
	produce := func(ctx context.Context, m table.Metadata, files fileio.FS) (snapshot.Pending, error) {
		current, err := p.table.Unread(ctx, m)
		if err != nil {
			return snapshot.Pending{}, err
		}
		edit, err = p.Regroup.Edit(ctx, p.table.Budget, staging, current)
		if err != nil || len(edit.RemoveManifests) == 0 {
			return snapshot.Pending{}, err
		}
		edit.Summary = p.table.Summary
		return current.Write(ctx, files, edit)
	}
	_, err := p.table.CommitRewrite(ctx, statistics.Keep(produce), staging)
	return edit, err
}

// writeAhead writes the new manifests before the commit begins, during which this process's other
// writers of the table have to wait.
func (p *Manifests) writeAhead(ctx context.Context, staging fileio.FS) error {
	newest, err := p.table.Newest(ctx)
	if err != nil {
		return err
	}
	if err := commit.CheckSameTable(p.table.State, newest.Metadata); err != nil {
		return err
	}
	current, err := p.table.Unread(ctx, newest.Metadata)
	if err != nil {
		return err
	}
	_, err = p.Regroup.Edit(ctx, p.table.Budget, staging, current)
	return err
}
