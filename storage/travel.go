package storage

import (
	"context"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// At returns the table as one of its snapshots has it, with that snapshot's
// schema. It is on no branch, so no batch or rewrite of it can commit.
func (t *Table) At(snapshotID int64) (*Table, error) {
	m := t.state.Metadata
	past := newTable(t.catalog, t.state)
	past.branch = ""
	past.past = m.SnapshotByID(snapshotID)
	if past.past == nil {
		return nil, fault.Errorf(ErrInvalid, "%s has no snapshot %d: it has expired or never existed; see %[1]s.snapshots", t.Name(), snapshotID)
	}
	id := past.past.SchemaID
	if id == nil { // Early writers did not record it.
		return past, nil
	}
	for _, schema := range m.Schemas() {
		if schema.ID == *id {
			past.schema = schema
			return past, nil
		}
	}
	return nil, fault.Errorf(fault.ErrDamaged, "snapshot %d of %s has schema %d, which the table lacks", snapshotID, t.Name(), *id)
}

func (t *Table) errPast() error {
	return fault.Errorf(ErrRefused, "%s as of snapshot %d is read-only; create a branch there and write to that", t.Name(), t.past.SnapshotID)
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
	if t.past != nil {
		return t.reader.View(ctx, underSchema{m, t.schema}, t.past)
	}
	return t.reader.Branch(ctx, m, t.branch)
}
