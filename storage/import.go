package storage

import (
	"context"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/importer"
)

// ImportOptions say which Parquet files to add to a table.
type ImportOptions struct {
	// Location is a file, or a folder with a level of name=value directories for
	// each field of one of the table's identity partition specs.
	Location string
	// Filter picks the partitions that have these values, by field name.
	Filter map[string]string
	// Parse reads a partition value. A partitioned folder needs it.
	Parse func(text string, typ iceberg.Type) (iceberg.Literal, error)
	// AllowDuplicates adds even files that the table has, and so repeats their rows.
	AllowDuplicates bool
	// Parallel is how many files to read at once. The default, and the most, is one for each core.
	Parallel int
	// Flat says that the folder's directories are no partitions. Their files are then strays, unless Nested is set.
	Flat, Nested bool
}

// An Import is a plan to add files to a table where they are. It never removes one.
type Import struct {
	Files []ImportFile
	// Strays are left out, since they lie below a directory that is not name=value.
	Strays []string
	// Unused are the files' columns that the table lacks.
	Unused []string

	plan *importer.Import
}

// An ImportFile is one file of an Import.
type ImportFile struct {
	Location string
	// Partition is as in "day=2024-05-01". It is empty in an unpartitioned table.
	Partition string
	Rows      int64
	Size      int64
}

// PlanImport finds the files, and checks from their footers that they fit the table.
func (t *Table) PlanImport(ctx context.Context, opts ImportOptions) (*Import, error) {
	plan, err := importer.Plan(ctx, t.loaded, importer.Options(opts))
	if err != nil {
		return nil, err
	}
	im := &Import{Strays: plan.Strays, Unused: plan.Unused, plan: plan}
	for _, f := range plan.Files {
		im.Files = append(im.Files, ImportFile{
			Location:  f.Location,
			Partition: f.Partition.String(),
			Rows:      f.Rows,
			Size:      f.Size,
		})
	}
	return im, nil
}

// Run reads the files through for their metrics, and adds them in one commit. The commit
// also gives the table a name mapping if it has none, since the files may lack field ids.
func (im *Import) Run(ctx context.Context) error { return im.plan.Run(ctx) }

// A Registration is a plan to enter an existing table in the catalog.
type Registration struct {
	Metadata table.Metadata

	catalog *Catalog
	state   catalog.State
}

// PlanRegistration reads a table's metadata file and current manifest list. It
// refuses a name that is taken, and a table that the catalog already has.
func (c *Catalog) PlanRegistration(ctx context.Context, name Name, metadataFile string) (*Registration, error) {
	state, err := c.warehouse.PlanRegistration(ctx, catalog.Name(name), metadataFile)
	if err != nil {
		return nil, err
	}
	return &Registration{Metadata: state.Metadata, catalog: c, state: state}, nil
}

// IsAt reports whether the table's location is the given one, however the two are spelled.
func (r *Registration) IsAt(location string) bool {
	return fileio.Parse(r.Metadata.Location()) == fileio.Parse(location)
}

// Run enters the table. It writes no file.
func (r *Registration) Run(ctx context.Context) error {
	return r.catalog.warehouse.Register(ctx, r.state)
}
