package storage

import (
	"context"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/cleanup"
)

// OldMetadata returns the table's earlier metadata files beyond the newest keep,
// which must be 1 or more: a reader may just have been pointed to the last one.
func (t *Table) OldMetadata(ctx context.Context, keep int) (garbage []Garbage, _ error) {
	if keep < 1 {
		return nil, fault.Errorf(ErrInvalid, "cannot keep %d earlier metadata files; keep 1 or more", keep)
	}
	if err := t.CheckDeletable(); err != nil {
		return nil, err
	}
	files, err := cleanup.OldMetadata(ctx, t.state, keep)
	for _, f := range files {
		garbage = append(garbage, Garbage{Kind: GarbageMetadata, Location: f.Location, Size: f.Size})
	}
	return garbage, err
}

// RemoveOldMetadata deletes the OldMetadata of the table as it is now, and
// returns it. It commits nothing, so the metadata log still names those files.
func (t *Table) RemoveOldMetadata(ctx context.Context, keep int) ([]Garbage, error) {
	now, err := t.catalog.Table(ctx, t.Name())
	if err != nil {
		return nil, err
	}
	if now.Metadata().TableUUID() != t.Metadata().TableUUID() {
		return nil, fault.Errorf(ErrConflict, "%s was dropped and created again meanwhile", t.Name())
	}
	garbage, err := now.OldMetadata(ctx, keep)
	if err != nil || len(garbage) == 0 {
		return nil, err
	}
	if err := now.CheckUnclaimed(ctx); err != nil {
		return nil, err
	}
	dispose(ctx, garbage, 0, cleanup.Gapless(now.state, t.state.Files.RemoveMany))
	return garbage, nil
}
