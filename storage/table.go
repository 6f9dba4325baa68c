package storage

import (
	"context"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/refs"
)

// CommitRetries is the table property that says how often a rewrite or an expiry tries
// again after another writer has committed first.
const CommitRetries = commit.MaintenanceRetriesKey

// A Table is a table as it was when it was loaded. It never changes.
type Table struct {
	catalog *Catalog
	loaded  *loaded.Table
}

// wrap returns the public form of one of the catalog's tables.
func (c *Catalog) wrap(t *loaded.Table) *Table { return &Table{catalog: c, loaded: t} }

// Name returns the table's name.
func (t *Table) Name() Name { return Name(t.loaded.Name()) }

// Version returns an opaque text that changes with every commit.
func (t *Table) Version() string { return t.loaded.State.Version() }

// Metadata returns the contents of the table's metadata file.
func (t *Table) Metadata() table.Metadata { return t.loaded.Metadata() }

// Schema returns the current schema or, after [Table.At], that of the snapshot.
func (t *Table) Schema() *iceberg.Schema { return t.loaded.Schema }

// Encrypted reports whether the table's files must be encrypted. Sinter adds no file to such a table.
func (t *Table) Encrypted() bool { return catalog.Encrypted(t.Metadata()) }

// Branch returns the branch that the table reads and commits to.
func (t *Table) Branch() string { return t.loaded.Branch }

// OnBranch returns the table with a branch in the place of main: its scans, batches
// and rewrites read that branch and commit to it. Replace and PlanCherryPick refuse it.
func (t *Table) OnBranch(name string) (*Table, error) {
	onBranch, err := t.loaded.OnBranch(name)
	if err != nil {
		return nil, err
	}
	return t.catalog.wrap(onBranch), nil
}

// At returns the table as one of its snapshots has it, with that snapshot's
// schema. It is on no branch, so no batch or rewrite of it can commit.
func (t *Table) At(snapshotID int64) (*Table, error) {
	past, err := t.loaded.At(snapshotID)
	if err != nil {
		return nil, err
	}
	return t.catalog.wrap(past), nil
}

// WithSummary returns the table with more entries for the summary of each snapshot
// that [Snapshot.Commit] or a [ManifestRewrite] commits.
func (t *Table) WithSummary(entries map[string]string) *Table {
	return t.catalog.wrap(t.loaded.WithSummary(entries))
}

// WithCommitCheck returns the table with a check for the versions that others commit while
// a rewrite is under way. If the newest fails it, the rewrite ends with the check's error.
func (t *Table) WithCommitCheck(check func(table.Metadata) error) *Table {
	return t.catalog.wrap(t.loaded.WithCommitCheck(check))
}

// UpdateRefs sets tags and branches in one commit, and drops those that change
// maps to nil. It calls change again whenever the table has changed, so change
// can make sure of whatever it relies on.
func (t *Table) UpdateRefs(
	ctx context.Context, change func(table.Metadata) (map[string]*table.SnapshotRef, error),
) error {
	return refs.Update(ctx, t.loaded, change)
}

// CreateEmptyBranch creates a branch at a new snapshot that has no files and no
// parent. It takes only the retention settings from ref.
func (t *Table) CreateEmptyBranch(ctx context.Context, name string, ref table.SnapshotRef) error {
	return refs.CreateEmptyBranch(ctx, t.loaded, name, ref)
}

// A CherryPick is a plan to cherry-pick a snapshot: to apply its changes to main.
type CherryPick struct {
	// FastForward says that the snapshot itself becomes the current one.
	FastForward bool
	// Added and Removed count the data files that main gains and loses.
	Added, Removed Tally
	// Current is the id of the current snapshot after Run.
	Current int64

	table  *loaded.Table
	source int64
}

// PlanCherryPick plans to cherry-pick an append, a dynamic overwrite whose partitions
// have not changed since, or any snapshot whose parent is the current one.
func (t *Table) PlanCherryPick(ctx context.Context, id int64) (*CherryPick, error) {
	planned, err := refs.PlanCherryPick(ctx, t.loaded, id)
	if err != nil {
		return nil, err
	}
	p := &CherryPick{table: t.loaded, source: id}
	p.describe(planned)
	return p, nil
}

// Run plans the pick again on the newest version of the table, and commits it.
// Afterwards the fields say what really happened.
func (p *CherryPick) Run(ctx context.Context) error {
	committed, id, err := refs.CommitPick(ctx, p.table, p.source)
	if err != nil {
		return err
	}
	p.describe(committed)
	p.Current = id
	return nil
}

func (p *CherryPick) describe(pick refs.Pick) {
	p.FastForward = pick.FastForward
	p.Added, _ = tally(pick.Edit.Add)
	p.Removed, _ = tally(pick.Edit.Remove)
}
