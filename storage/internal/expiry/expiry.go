// Package expiry removes snapshots from a table, and deletes the files that only they needed.
//
// An [Expiry] takes three steps:
//
//  1. [New] asks a [Decider] what expires, and works out a [Plan]. It changes nothing.
//  2. [Expiry.Commit] removes the snapshots from the table's metadata. If another writer has
//     committed meanwhile, it makes a new plan for that version, and commits that one.
//  3. [Expiry.DeleteFiles] deletes the garbage of the plan that was committed.
//
// The package also deletes old metadata files: see [RemoveOldMetadata].
package expiry

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// An Expiry carries a plan through its commit to the deletion of its files.
type Expiry struct {
	// Plan is the first plan until Commit succeeds, and then the one that was committed.
	Plan
	// Withheld is why no file may be deleted although the expiry has committed, or nil.
	Withheld error

	table   *loaded.Table
	planner *planner
}

// New plans an expiry of the table as it was loaded.
func New(ctx context.Context, t *loaded.Table, decide Decider, opts Options) (*Expiry, error) {
	p := &planner{table: t, decide: decide, opts: opts}
	plan, err := p.plan(ctx, t.Metadata())
	if err != nil {
		return nil, err
	}
	return &Expiry{Plan: plan, table: t, planner: p}, nil
}

// Commit removes the history from the table.
func (e *Expiry) Commit(ctx context.Context) error {
	latest := e.Plan
	attempt := func(ctx context.Context, m table.Metadata) ([]table.Update, error) {
		if latest.version != m {
			replanned, err := e.planner.plan(ctx, m)
			if err != nil {
				return nil, err
			}
			latest = replanned
		}
		return latest.updates(), nil
	}
	landing, err := e.table.Committer.Land(ctx, e.table.State, commit.Maintenance, attempt)
	if err != nil {
		return err
	}

	e.Plan = latest
	if landing != nil && e.table.Served() {
		e.Withheld = e.confirm(ctx, landing.Base, landing.Next)
		if e.Withheld != nil {
			e.Garbage = new(cleanup.List)
		}
	}
	return nil
}

// DeleteFiles deletes the garbage, parallel files at a time (0 for the default).
// It may be called only after Commit has succeeded.
func (e *Expiry) DeleteFiles(ctx context.Context, parallel int) cleanup.Disposal {
	return cleanup.Dispose(ctx, e.Garbage, parallel, e.table.State.Files.RemoveMany)
}
