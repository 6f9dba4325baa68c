package warehouse

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// PlanRegistration reads the metadata file and the current manifest list of a table that
// is to enter the catalog. It refuses a name that is taken, and a table that the catalog has.
func (w *Warehouse) PlanRegistration(
	ctx context.Context, name catalog.Name, metadataFile string,
) (catalog.State, error) {
	if err := w.checkFree(ctx, name); err != nil {
		return catalog.State{}, err
	}
	state, err := catalog.Read(ctx, w.files, name, metadataFile)
	if errors.Is(err, fs.ErrNotExist) {
		return catalog.State{}, fault.Errorf(fault.ErrInvalid, "there is no metadata file %s", metadataFile)
	}
	if err != nil {
		return catalog.State{}, err
	}

	if err := cleanup.CheckUnique(ctx, w.Catalog, state); err != nil {
		return catalog.State{}, err
	}
	if _, _, err := snapshot.List(ctx, w.files, state.Metadata.CurrentSnapshot()); err != nil {
		return catalog.State{}, err
	}
	return state, nil
}

// Register enters the table that PlanRegistration has read, unless it has come in under another name since.
func (w *Warehouse) Register(ctx context.Context, state catalog.State) error {
	if err := cleanup.CheckUnique(ctx, w.Catalog, state); err != nil {
		return err
	}
	return w.Catalog.Register(ctx, state)
}
