package storage

import (
	"context"
	"errors"
	"io/fs"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Registration is a plan to enter an existing table in the catalog.
type Registration struct {
	Metadata table.Metadata

	catalog *Catalog
	state   catalog.State
}

// PlanRegistration reads a table's metadata file and current manifest list. It
// refuses a name that is taken, and a table that the catalog already has.
func (c *Catalog) PlanRegistration(ctx context.Context, name Name, metadataFile string) (*Registration, error) {
	if err := c.checkFree(ctx, name); err != nil {
		return nil, err
	}
	state, err := catalog.Read(ctx, c.fs, catalog.Name(name), metadataFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Errorf(ErrInvalid, "there is no metadata file %s", metadataFile)
	} else if err != nil {
		return nil, err
	}
	r := &Registration{Metadata: state.Metadata, catalog: c, state: state}
	if err := cleanup.CheckUnique(ctx, c.tables, state); err != nil {
		return nil, err
	}
	_, _, err = snapshot.List(ctx, c.fs, state.Metadata.CurrentSnapshot())
	return r, err
}

// Run enters the table. It writes no file.
func (r *Registration) Run(ctx context.Context) error {
	if err := cleanup.CheckUnique(ctx, r.catalog.tables, r.state); err != nil {
		return err
	}
	return r.catalog.tables.Register(ctx, r.state)
}
