package rewriter

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/statistics"
)

// A Change is written work, and the files that it has written. It must end with Rewriter.Commit or Discard.
type Change struct {
	// Paths says how the Parquet kernel got through the inputs.
	Paths kernel.Paths

	change  rewrite.Change
	staging *fileio.Staging
}

// Discard removes the change's files. After a commit it does nothing.
func (c *Change) Discard(ctx context.Context) {
	rewrite.Release(c.change)
	c.staging.Sweep(ctx)
}

// Rewrite writes new data files that hold the live rows of the given ones.
func (r *Rewriter) Rewrite(ctx context.Context, dataFiles []*snapshot.File, opts rewrite.Options) (*Change, error) {
	state, inputs, err := r.inputs(ctx, dataFiles)
	if err != nil {
		return nil, err
	}
	return r.newChange(ctx, func(c *Change) (err error) {
		c.change, c.Paths, err = rewrite.Data(ctx, state, c.staging, inputs, opts)
		return err
	})
}

// MergeDeletes writes, for each data file, one delete file that deletes what all of its delete files do.
func (r *Rewriter) MergeDeletes(ctx context.Context, dataFiles []*snapshot.File, checksum bool) (*Change, error) {
	return r.newChange(ctx, func(c *Change) (err error) {
		c.change, err = rewrite.MergeDeletes(ctx, r.Planned, c.staging, dataFiles, checksum)
		return err
	})
}

// RewritePositionDeletes replaces position-delete files with ones that hold only positions in live data files.
func (r *Rewriter) RewritePositionDeletes(
	ctx context.Context, files []*snapshot.File, sharedSize int64,
) (*Change, error) {
	return r.newChange(ctx, func(c *Change) (err error) {
		c.change, err = rewrite.Positions(ctx, r.Planned, c.staging, files, sharedSize)
		return err
	})
}

// DropDangling removes delete files that, at the commit, still apply to no data file.
func (r *Rewriter) DropDangling(ctx context.Context, files []*snapshot.File) (*Change, error) {
	return r.newChange(ctx, func(c *Change) (err error) {
		c.change, err = rewrite.DropDangling(ctx, r.Planned, files)
		return err
	})
}

// newChange has write fill in a change. If write fails or panics, its files are removed.
func (r *Rewriter) newChange(ctx context.Context, write func(*Change) error) (*Change, error) {
	c := &Change{staging: r.syncer.NewStaging(r.table.State.Files)}
	writeOrRecover := func() (err error) {
		defer fault.Recover(&err)
		return write(c)
	}
	if err := writeOrRecover(); err != nil {
		c.Discard(ctx)
		return nil, err
	}
	return c, nil
}

// inputs returns the snapshot to rewrite data files from, and those files as that snapshot has them.
func (r *Rewriter) inputs(
	ctx context.Context, dataFiles []*snapshot.File,
) (*rewrite.LiveFiles, []*snapshot.File, error) {
	state, err := r.withRowIDs(ctx)
	if err != nil {
		return nil, nil, err
	}
	if state == r.Planned {
		return state, dataFiles, nil
	}

	inputs := make([]*snapshot.File, len(dataFiles))
	for i, f := range dataFiles {
		inputs[i] = state.DataFile(f.Path)
		if inputs[i] == nil {
			return nil, nil, fault.Errorf(fault.ErrConflict, "another writer removed or replaced %s meanwhile", f.Path)
		}
	}
	return state, inputs, nil
}

// withRowIDs returns the planned snapshot, or a later one if its rows still lack ids.
//
// Format version 3 gives each row an id that rewrites must keep. After an upgrade to that
// version, the existing rows get their ids only with the next commit, whoever makes it.
// Outputs written before then would lose those ids, so an empty commit is made first.
func (r *Rewriter) withRowIDs(ctx context.Context) (*rewrite.LiveFiles, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.numbered != nil {
		return r.numbered, nil
	}
	if !r.Planned.LacksRowIDs() {
		return r.Planned, nil
	}

	if _, err := r.table.CommitRewrite(ctx, statistics.Keep(r.assignRowIDs)); err != nil {
		return nil, err
	}
	now, err := r.table.Newest(ctx)
	if err != nil {
		return nil, err
	}
	r.numbered, err = r.table.Advance(ctx, r.Planned, now.Metadata)
	return r.numbered, err
}

// assignRowIDs produces a snapshot that changes no file, unless another commit has given the rows their ids.
func (r *Rewriter) assignRowIDs(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
	current, err := r.table.Advance(ctx, r.Planned, m)
	if err != nil || !current.LacksRowIDs() {
		return snapshot.Pending{}, err
	}
	return current.Write(ctx, fs, snapshot.Edit{Operation: table.OpReplace})
}
