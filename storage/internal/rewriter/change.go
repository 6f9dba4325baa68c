package rewriter

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Change is written work that keeps the table's rows as they are. It must end
// with Snapshot.Commit or Discard.
type Change struct {
	// Paths says how the Parquet kernel got through the change's inputs.
	Paths kernel.Paths

	change  rewrite.Change
	staging *fileio.Staging
}

// Discard removes the change's files. After Commit it does nothing.
func (c *Change) Discard(ctx context.Context) {
	rewrite.Release(c.change)
	c.staging.Sweep(ctx)
}

// Rewrite writes new bases that hold the live rows of the given ones.
func (r *Rewriter) Rewrite(ctx context.Context, dataFiles []*snapshot.File, inner rewrite.Options) (*Change, error) {
	state, files, err := r.inputs(ctx, dataFiles)
	if err != nil {
		return nil, err
	}
	return r.newChange(ctx, func(c *Change) error {
		change, paths, err := rewrite.Data(ctx, state, c.staging, files, inner)
		c.change = change
		c.Paths = paths
		return err
	})
}

// inputs returns bases as the state that they are to be rewritten from has them.
func (r *Rewriter) inputs(ctx context.Context, dataFiles []*snapshot.File) (*rewrite.State, []*snapshot.File, error) {
	files := slices.Clone(dataFiles)
	state, err := r.withRowIDs(ctx)
	if err != nil || state == r.Planned {
		return state, files, err
	}
	for i, f := range files {
		files[i] = state.DataFile(f.Path)
		if files[i] == nil {
			return nil, nil, fault.Errorf(fault.ErrConflict, "another writer removed or replaced %s meanwhile", f.Path)
		}
	}
	return state, files, nil
}

// withRowIDs returns the state to rewrite bases from. After an upgrade to version
// 3 they have no row ids until the next commit, anyone's, hands those out, and
// outputs written before that would lose them. So that commit is made first.
func (r *Rewriter) withRowIDs(ctx context.Context) (_ *rewrite.State, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.numbered != nil || !r.Planned.LacksRowIDs() {
		return cmp.Or(r.numbered, r.Planned), nil
	}
	t := r.table
	_, err = t.Committer.Snapshot(ctx, t.State, nil, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		current, err := t.FilesAt(ctx, m)
		if err != nil || !current.LacksRowIDs() {
			return snapshot.Pending{}, err
		}
		return current.Write(ctx, fs, snapshot.Edit{Operation: table.OpReplace})
	})
	if err != nil {
		return nil, err
	}
	now, err := t.Catalog().Load(ctx, t.State.Name)
	if err != nil {
		return nil, err
	}
	r.numbered, err = t.FilesAt(ctx, now.Metadata)
	return r.numbered, err
}

// MergeDeltas writes, for each base, one delta that deletes what all of its deltas
// do. With checksum it reads their positions back, and not just their counts.
func (r *Rewriter) MergeDeletes(ctx context.Context, dataFiles []*snapshot.File, checksum bool) (*Change, error) {
	return r.newChange(ctx, func(c *Change) (err error) {
		c.change, err = rewrite.MergeDeletes(ctx, r.Planned, c.staging, dataFiles, checksum)
		return err
	})
}

// RewritePositions replaces position-delete files of one partition with ones that
// hold just the positions of live bases: a file for each base, or, with a
// sharedSize, files of that size. On version 3 each base gets a vector.
func (r *Rewriter) RewritePositions(ctx context.Context, files []*snapshot.File, sharedSize int64) (*Change, error) {
	return r.newChange(ctx, func(c *Change) (err error) {
		c.change, err = rewrite.Positions(ctx, r.Planned, c.staging, files, sharedSize)
		return err
	})
}

// DropDangling removes delete files that, at the commit, still apply to no base.
func (r *Rewriter) DropDangling(files []*snapshot.File) *Change {
	return &Change{change: rewrite.DropDangling(files), staging: fileio.NewStaging(r.table.State.Files)}
}

func (r *Rewriter) newChange(ctx context.Context, write func(*Change) error) (_ *Change, err error) {
	c := &Change{staging: fileio.NewStaging(r.table.State.Files)}
	defer func() {
		if err != nil {
			c.Discard(ctx)
		}
	}()
	defer fault.Recover(&err)
	if err := write(c); err != nil {
		return nil, err
	}
	return c, nil
}

// Commit commits changes as one snapshot on top of whatever others have
// committed meanwhile. Changes must not share a base.
func (r *Rewriter) Commit(ctx context.Context, changes []*Change) (Result, error) {
	var (
		inner   []rewrite.Change
		staged  []*fileio.Staging
		result  rewrite.Result
		pending snapshot.Pending
	)
	for _, c := range changes {
		inner = append(inner, c.change)
		staged = append(staged, c.staging)
		defer rewrite.Release(c.change)
	}
	id, err := r.table.Committer.Snapshot(ctx, r.table.State, staged, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		pending = snapshot.Pending{}
		current, err := r.table.FilesAt(ctx, m)
		if err != nil {
			return snapshot.Pending{}, err
		}
		if result, err = rewrite.Reconcile(ctx, r.Planned, current, inner); err != nil || len(result.Add)+len(result.Remove) == 0 {
			return snapshot.Pending{}, err
		}
		result.Summary = r.table.Summary
		pending, err = current.Write(ctx, fs, result.Edit)
		return pending, err
	})
	if err != nil {
		return Result{}, err
	}
	return Result{Result: result, SnapshotID: id, MovedVectors: pending.Moved}, nil
}

type Result struct {
	rewrite.Result
	SnapshotID   int64
	MovedVectors int
}
