package rewriter

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Manifests is a plan to regroup a snapshot's manifests by partition.
type Manifests struct {
	table   *loaded.Table
	Regroup *snapshot.Regroup
}

// PlanManifests plans to rewrite the manifests of a partition spec, with their
// files in the order of the named partition fields, or of all if there are none.
func PlanManifests(ctx context.Context, t *loaded.Table, spec int, sortBy []string) (*Manifests, error) {
	state, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	r := &Manifests{table: t}
	if r.Regroup, err = snapshot.NewRegroup(state.View, spec, sortBy); err != nil {
		return nil, err
	}
	return r, nil
}

// Run rewrites those of the planned manifests that the table still has.
func (r *Manifests) Run(ctx context.Context) (snapshot.Edit, error) {
	t := r.table
	staging := fileio.NewStaging(t.State.Files)
	var edit snapshot.Edit
	_, err := t.Committer.Snapshot(ctx, t.State, []*fileio.Staging{staging}, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		current, err := t.FilesAt(ctx, m)
		if err != nil {
			return snapshot.Pending{}, err
		}
		if edit, err = r.Regroup.Edit(ctx, staging, current.View); err != nil || len(edit.RemoveManifests) == 0 {
			return snapshot.Pending{}, err
		}
		edit.Summary = t.Summary
		return current.Write(ctx, fs, edit)
	})
	return edit, err
}
