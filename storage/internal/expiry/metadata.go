package expiry

import (
	"context"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// OldMetadata returns a table's earlier metadata files beyond the newest keep,
// which must be 1 or more: a reader may just have been pointed to the last one.
func OldMetadata(ctx context.Context, t *loaded.Table, keep int) (*cleanup.List, error) {
	if keep < 1 {
		return nil, fault.Errorf(fault.ErrInvalid, "cannot keep %d earlier metadata files; keep 1 or more", keep)
	}
	if err := t.Guard().CheckSettings(); err != nil {
		return nil, err
	}
	return cleanup.OldMetadata(ctx, t.State, keep)
}

// RemoveOldMetadata deletes the OldMetadata of the table's newest version. It commits nothing.
func RemoveOldMetadata(ctx context.Context, t *loaded.Table, keep int) (cleanup.Disposal, error) {
	state, err := t.Newest(ctx)
	if err != nil {
		return cleanup.Disposal{}, err
	}
	if err := commit.CheckSameTable(t.State, state.Metadata); err != nil {
		return cleanup.Disposal{}, err
	}
	now := t.WithState(state)

	garbage, err := OldMetadata(ctx, now, keep)
	if err != nil || garbage.Len() == 0 {
		return cleanup.Disposal{}, err
	}
	if err := now.Guard().Check(ctx); err != nil {
		return cleanup.Disposal{}, err
	}
	return cleanup.Dispose(ctx, garbage, 0, cleanup.Gapless(now.State, t.State.Files.RemoveMany)), nil
}
