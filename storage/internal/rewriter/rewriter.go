// Package rewriter takes changes that keep a table's rows from a loaded table to a commit.
//
// Package rewrite does the work on the files. A [Rewriter] gives it the snapshot to work
// against, and keeps track of the files that each [Change] writes, so that none is left
// behind. [Rewriter.Commit] then commits the changes on top of whatever others have
// committed meanwhile. [Manifests] does the same for a rewrite of manifests alone.
package rewriter

import (
	"context"
	"sync"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Rewriter writes changes against one snapshot. It is safe for concurrent use.
type Rewriter struct {
	// Planned has the live files of that snapshot.
	Planned *rewrite.LiveFiles

	table *loaded.Table
	// syncer is shared by all changes, since each may have just one tiny file.
	syncer *fileio.Syncer

	mu       sync.Mutex
	numbered *rewrite.LiveFiles // see withRowIDs
}

// New reads some files of the table's snapshot.
func New(ctx context.Context, t *loaded.Table, sel snapshot.Selection) (*Rewriter, error) {
	state, err := t.Select(ctx, sel)
	if err != nil {
		return nil, err
	}
	if err := state.CheckCounts(); err != nil {
		return nil, err
	}
	return &Rewriter{Planned: state, table: t, syncer: fileio.NewSyncer()}, nil
}

// Spec returns the partition spec with an id, or nil if no id is given.
func (r *Rewriter) Spec(id *int) (*partition.Spec, error) {
	if id == nil {
		return nil, nil
	}
	spec := r.Planned.Specs[*id]
	if spec == nil {
		return nil, fault.Errorf(fault.ErrInvalid, "%s has no partition spec %d", r.table.Name(), *id)
	}
	return spec, nil
}
