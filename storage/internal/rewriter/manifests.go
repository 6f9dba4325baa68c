package rewriter

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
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
	state, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	regroup, err := snapshot.NewRegroup(state.View, spec, sortBy)
	if err != nil {
		return nil, err
	}
	return &Manifests{Regroup: regroup, table: t}, nil
}

// Run rewrites those of the planned manifests that the table still has. It returns the edit of its last attempt.
func (p *Manifests) Run(ctx context.Context) (snapshot.Edit, error) {
	staging := fileio.NewStaging(p.table.State.Files)
	var edit snapshot.Edit
	produce := func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		current, err := p.table.FilesAt(ctx, m)
		if err != nil {
			return snapshot.Pending{}, err
		}
		edit, err = p.Regroup.Edit(ctx, staging, current.View)
		if err != nil || len(edit.RemoveManifests) == 0 {
			return snapshot.Pending{}, err
		}
		edit.Summary = p.table.Summary
		return current.Write(ctx, fs, edit)
	}
	_, err := p.table.CommitSnapshot(ctx, produce, staging)
	return edit, err
}
