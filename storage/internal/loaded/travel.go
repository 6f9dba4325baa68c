package loaded

import (
	"context"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// OnBranch returns the table with a branch in the place of main.
func (t *Table) OnBranch(name string) (*Table, error) {
	if _, err := snapshot.Head(t.Metadata(), name); err != nil {
		return nil, err
	}
	onBranch := New(t.Committer, t.Budget, t.State)
	onBranch.Branch = name
	onBranch.Summary = t.Summary
	return onBranch, nil
}

// At returns the table as one of its snapshots has it, with that snapshot's
// schema. It is on no branch, so no change of its files can commit.
func (t *Table) At(snapshotID int64) (*Table, error) {
	s := t.Metadata().SnapshotByID(snapshotID)
	if s == nil {
		return nil, fault.Errorf(fault.ErrInvalid,
			"%s has no snapshot %d: it has expired or never existed; see %[1]s.snapshots", t.Name(), snapshotID)
	}
	past := New(t.Committer, t.Budget, t.State)
	past.Branch = ""
	past.Past = s

	// Early writers did not record a snapshot's schema, and then the current one has to serve.
	if s.SchemaID == nil {
		return past, nil
	}
	for _, schema := range t.Metadata().Schemas() {
		if schema.ID == *s.SchemaID {
			past.Schema = schema
			return past, nil
		}
	}
	return nil, fault.Errorf(fault.ErrDamaged,
		"snapshot %d of %s has schema %d, which the table lacks", snapshotID, t.Name(), *s.SchemaID)
}

// CheckOnMain refuses an operation that always changes main, if t stands for another
// branch or a past snapshot. The operation's name begins the error's message.
func (t *Table) CheckOnMain(operation string) error {
	if t.Past != nil {
		return t.errPast()
	}
	if t.Branch != table.MainBranch {
		return fault.Errorf(fault.ErrRefused,
			"%s changes main, and not the branch %s; name %s itself", operation, t.Branch, t.Name())
	}
	return nil
}

func (t *Table) errPast() error {
	return fault.Errorf(fault.ErrRefused,
		"%s as of snapshot %d is read-only; create a branch there and write to that", t.Name(), t.Past.SnapshotID)
}

// Manifests returns the manifest list of the snapshot that t stands for. The caller must not change it.
func (t *Table) Manifests(ctx context.Context) ([]manifest.Manifest, error) {
	if t.Past != nil {
		return t.Reader.List(ctx, t.Past)
	}
	head, err := snapshot.Head(t.Metadata(), t.Branch)
	if err != nil {
		return nil, err
	}
	return t.Reader.List(ctx, head)
}

// Specs returns the partition specs, with the types that their fields have under t's schema.
func (t *Table) Specs() (partition.Specs, error) {
	if t.Past != nil {
		return partition.Resolve(underSchema{Metadata: t.Metadata(), schema: t.Schema})
	}
	return partition.Resolve(t.Metadata())
}

// view reads some files of the snapshot that t stands for in a version of the table.
func (t *Table) view(ctx context.Context, m table.Metadata, sel snapshot.Selection) (*snapshot.View, error) {
	if t.Past != nil {
		return t.Reader.View(ctx, underSchema{Metadata: m, schema: t.Schema}, t.Past, sel)
	}
	return t.Reader.Branch(ctx, m, t.Branch, sel)
}

// underSchema is metadata with an earlier schema as the current one. Partition
// values then have the types that their columns had at that time.
type underSchema struct {
	table.Metadata
	schema *iceberg.Schema
}

func (m underSchema) CurrentSchema() *iceberg.Schema { return m.schema }
