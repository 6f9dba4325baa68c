package storage

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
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
	if err := checkName("table", name.Table); err != nil {
		return nil, err
	}
	names, err := c.Tables(ctx, name.Namespace)
	if err != nil {
		return nil, err
	}
	if slices.Contains(names, name.Table) {
		return nil, fault.Errorf(ErrTableExists, "table %s already exists", name)
	}
	state, err := catalog.Read(ctx, c.fs, catalog.Name(name), metadataFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Errorf(ErrInvalid, "there is no metadata file %s", metadataFile)
	} else if err != nil {
		return nil, err
	}
	r := &Registration{Metadata: state.Metadata, catalog: c, state: state}
	if err := r.checkUnique(ctx); err != nil {
		return nil, err
	}
	_, _, err = snapshot.List(ctx, c.fs, state.Metadata.CurrentSnapshot())
	return r, err
}

func (r *Registration) checkUnique(ctx context.Context) error {
	for other, err := range r.catalog.tables.Others(ctx, r.state.Name) {
		switch {
		case err != nil && other.Location == "":
			return err
		case err != nil: // A table that cannot be loaded cannot be cleaned up either.
		case other.Metadata.TableUUID() == r.Metadata.TableUUID() && sharesFiles(other.Metadata, r.Metadata):
			return fault.Errorf(ErrRefused, "the catalog already has this table as %s, and cleaning up under one name would delete files that the other needs; drop %[1]s first", other.Name)
		}
	}
	return ctx.Err()
}

// sharesFiles tells two versions of one table, which may have moved between them,
// from a table and its copy.
func sharesFiles(a, b table.Metadata) bool {
	var paths fileio.Resolver
	shared := map[fileio.URI]bool{}
	for _, s := range a.Snapshots() {
		shared[paths.File(s.ManifestList)] = true
	}
	for entry := range a.PreviousFiles() {
		shared[paths.File(entry.MetadataFile)] = true
	}
	for entry := range b.PreviousFiles() {
		if shared[paths.File(entry.MetadataFile)] {
			return true
		}
	}
	return paths.Dir(a.Location()) == paths.Dir(b.Location()) ||
		slices.ContainsFunc(b.Snapshots(), func(s table.Snapshot) bool { return shared[paths.File(s.ManifestList)] })
}

// Run enters the table. It writes no file.
func (r *Registration) Run(ctx context.Context) error {
	if err := r.checkUnique(ctx); err != nil {
		return err
	}
	return r.catalog.tables.Register(ctx, r.state)
}
