package storage

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/expiry"
)

// An ExpiryDecider says which snapshots, tags and branches of a version of a table expire.
// It is asked again whenever the table has changed, so it sees every tag and branch that
// exists at the commit. It should depend on its argument alone, and change nothing.
type ExpiryDecider func(table.Metadata) (snapshots []int64, refs []string, err error)

// ExpiryOptions say what an expiry removes besides snapshots and their files.
type ExpiryOptions struct {
	// CleanUnused removes the schemas and partition specs that no retained snapshot uses.
	CleanUnused bool
	// DeleteImported also deletes files outside the table's location and write paths.
	DeleteImported bool
	// MayDelete, if not nil, spares the files that it rejects. They become orphans.
	MayDelete func(Garbage) bool
}

// An Expiry is a plan to remove history, and the files that only that history needs.
// Commit removes the history, and DeleteFiles then deletes the files. Between the two,
// the caller can wait for the queries that still read them: see [Pin].
type Expiry struct {
	// Snapshots and Refs are the snapshots, tags and branches that go.
	Snapshots []int64
	Refs      []string
	// Schemas and Specs are the ids of those that go because no retained snapshot uses them.
	Schemas, Specs []int
	// Garbage are the files to delete. Like the other fields it is a report, and editing it changes nothing.
	Garbage GarbageList
	// Imported are the files that the table lets go of, but that stay where they
	// are, since they lie outside its location and write paths.
	Imported GarbageList
	// Withheld is why no file may be deleted although the expiry has committed, or nil.
	// Only on a REST catalog can an expiry land on a version that it did not see.
	Withheld error

	expiry *expiry.Expiry
}

// PlanExpiry works out what would expire.
func (t *Table) PlanExpiry(ctx context.Context, decide ExpiryDecider, opts ExpiryOptions) (*Expiry, error) {
	inner, err := expiry.New(ctx, t.loaded, expiry.Decider(decide), expiry.Options{
		CleanUnused:    opts.CleanUnused,
		DeleteImported: opts.DeleteImported,
		MayDelete:      unwrapFilter(opts.MayDelete),
	})
	if err != nil {
		return nil, err
	}
	e := &Expiry{expiry: inner}
	e.describe()
	return e, nil
}

// Commit removes the history from the table. If the table has changed, it plans
// again first, so afterwards the fields say what really happened.
func (e *Expiry) Commit(ctx context.Context) error {
	if err := e.expiry.Commit(ctx); err != nil {
		return err
	}
	e.describe()
	return nil
}

// DeleteFiles deletes the garbage, parallel files at a time (0 for the default).
// It may be called only after Commit has succeeded.
func (e *Expiry) DeleteFiles(ctx context.Context, parallel int) Disposal {
	return wrapDisposal(e.expiry.DeleteFiles(ctx, parallel))
}

// describe brings the exported fields up to date.
func (e *Expiry) describe() {
	e.Snapshots = e.expiry.Snapshots
	e.Refs = e.expiry.Refs
	e.Schemas = e.expiry.Schemas
	e.Specs = e.expiry.Specs
	e.Garbage = wrapList(e.expiry.Garbage)
	e.Imported = wrapList(e.expiry.Imported)
	e.Withheld = e.expiry.Withheld
}

// OldMetadata returns the table's earlier metadata files beyond the newest keep,
// which must be 1 or more: a reader may just have been pointed to the last one.
func (t *Table) OldMetadata(ctx context.Context, keep int) (GarbageList, error) {
	garbage, err := expiry.OldMetadata(ctx, t.loaded, keep)
	return wrapList(garbage), err
}

// RemoveOldMetadata deletes the OldMetadata of the table as it is now.
// It commits nothing, so the metadata log still names those files.
func (t *Table) RemoveOldMetadata(ctx context.Context, keep int) (Disposal, error) {
	disposal, err := expiry.RemoveOldMetadata(ctx, t.loaded, keep)
	return wrapDisposal(disposal), err
}
