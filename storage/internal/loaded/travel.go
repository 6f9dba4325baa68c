package loaded

import (
	"context"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// OnBranch returns the table with a branch in the place of main: its scans,
// batches and rewrites read that branch and commit to it. Replace and PlanPick
// refuse it.
func (t *Table) OnBranch(name string) (*Table, error) {
	if _, err := snapshot.Head(t.State.Metadata, name); err != nil {
		return nil, err
	}
	on := New(t.Committer, t.Budget, t.State)
	on.Branch = name
	on.Summary = t.Summary
	return on, nil
}

// checkOnMain refuses what would change main, where the caller holds another version.
func (t *Table) CheckOnMain(what string) error {
	if t.Past != nil {
		return t.errPast()
	} else if t.Branch != table.MainBranch {
		return fault.Errorf(fault.ErrRefused, "%s changes main, and not the branch %s; name %s itself", what, t.Branch, t.Name())
	}
	return nil
}

// At returns the table as one of its snapshots has it, with that snapshot's
// schema. It is on no branch, so no batch or rewrite of it can commit.
func (t *Table) At(snapshotID int64) (*Table, error) {
	m := t.State.Metadata
	past := New(t.Committer, t.Budget, t.State)
	past.Branch = ""
	past.Past = m.SnapshotByID(snapshotID)
	if past.Past == nil {
		return nil, fault.Errorf(fault.ErrInvalid, "%s has no snapshot %d: it has expired or never existed; see %[1]s.snapshots", t.Name(), snapshotID)
	}
	id := past.Past.SchemaID
	if id == nil { // Early writers did not record it.
		return past, nil
	}
	for _, schema := range m.Schemas() {
		if schema.ID == *id {
			past.Schema = schema
			return past, nil
		}
	}
	return nil, fault.Errorf(fault.ErrDamaged, "snapshot %d of %s has schema %d, which the table lacks", snapshotID, t.Name(), *id)
}

func (t *Table) errPast() error {
	return fault.Errorf(fault.ErrRefused, "%s as of snapshot %d is read-only; create a branch there and write to that", t.Name(), t.Past.SnapshotID)
}

// underSchema is metadata with an earlier schema as the current one. Partition
// values then have the types that their columns had.
type underSchema struct {
	table.Metadata
	schema *iceberg.Schema
}

func (m underSchema) CurrentSchema() *iceberg.Schema { return m.schema }

// view reads the snapshot that t stands for in a version of the table.
func (t *Table) view(ctx context.Context, m table.Metadata) (*snapshot.View, error) {
	if t.Past != nil {
		return t.Reader.View(ctx, underSchema{m, t.Schema}, t.Past)
	}
	return t.Reader.Branch(ctx, m, t.Branch)
}
