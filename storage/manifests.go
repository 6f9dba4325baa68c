package storage

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A ManifestGroup is the data manifests, or the delete manifests, of one spec.
type ManifestGroup struct {
	Deletes bool
	Tally
	// Outputs is how many manifests they fill at the target size.
	Outputs int
	// Rewrites is false if there is nothing to gain: one manifest would become one.
	Rewrites bool
}

// A ManifestRewrite is a plan to regroup a snapshot's manifests by partition.
type ManifestRewrite struct {
	// Rewritten and Added count the manifests that Run replaced and wrote.
	Rewritten, Added int
	// RewrittenBytes and AddedBytes are their sizes.
	RewrittenBytes, AddedBytes int64

	table   *Table
	regroup *snapshot.Regroup
}

// PlanManifests plans to rewrite the manifests of a partition spec, with their
// files in the order of the named partition fields, or of all if there are none.
func (t *Table) PlanManifests(ctx context.Context, spec int, sortBy []string) (*ManifestRewrite, error) {
	state, err := t.loaded(ctx)
	if err != nil {
		return nil, err
	}
	r := &ManifestRewrite{table: t}
	if r.regroup, err = snapshot.NewRegroup(state.View, spec, sortBy); err != nil {
		return nil, err
	}
	return r, nil
}

// Groups returns the planned manifests.
func (r *ManifestRewrite) Groups() (groups []ManifestGroup) {
	for _, g := range r.regroup.Groups {
		groups = append(groups, ManifestGroup{g.Deletes, Tally{len(g.Manifests), g.Bytes()}, g.Outputs(), g.Rewrites()})
	}
	return groups
}

// Without takes out of the plan the manifests that list any of the given files,
// which come from a Snapshot of the same Table.
func (r *ManifestRewrite) Without(files []*File) { r.regroup.Without(unwrap(files)) }

// Run rewrites those of the planned manifests that the table still has.
func (r *ManifestRewrite) Run(ctx context.Context) error {
	t := r.table
	staging := fileio.NewStaging(t.state.Files)
	var edit snapshot.Edit
	_, err := t.catalog.committer.Snapshot(ctx, t.state, []*fileio.Staging{staging}, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		current, err := t.at(ctx, m)
		if err != nil {
			return snapshot.Pending{}, err
		}
		if edit, err = r.regroup.Edit(ctx, staging, current.View); err != nil || len(edit.RemoveManifests) == 0 {
			return snapshot.Pending{}, err
		}
		edit.Summary = t.summary
		return current.Write(ctx, fs, edit)
	})
	r.Rewritten = len(edit.RemoveManifests)
	r.Added = len(edit.AddManifests)
	r.RewrittenBytes, r.AddedBytes = r.regroup.Bytes(edit)
	return err
}
