// Package importer adds existing Parquet files to a table, and leaves them where they are.
//
// [Plan] lists a folder, takes each file's partition from its path, and checks the file's
// footer against the table's schema. [Import.Run] reads the files through to compute
// their column metrics, and commits them as one append.
//
// Files from other writers usually lack Iceberg's field ids. Readers then match columns by
// the table's name mapping, so the commit gives the table one if it has none.
package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/hivefolder"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Options say which files to add. They have the fields of storage.ImportOptions, which describes them.
type Options struct {
	Location        string
	Filter          map[string]string
	Parse           func(text string, typ iceberg.Type) (iceberg.Literal, error)
	AllowDuplicates bool
	Parallel        int
	Flat, Nested    bool
}

// An Import is a plan to add files to a table. It never removes one.
type Import struct {
	Files []File
	// Strays are left out, since they lie below a directory that is not name=value.
	Strays []string
	// Unused are the files' columns that the table lacks.
	Unused []string

	table   *loaded.Table
	opts    Options
	checked cleanup.Reach  // what is known to have none of the files
	view    *snapshot.View // has no files, and has the name mapping that the commit leaves
}

// A File is one file of an Import.
type File struct {
	Location  string
	Partition partition.Tuple
	Rows      int64
	Size      int64

	contents kernel.Foreign // what reading the file has shown so far
}

// Plan finds the files, and checks from their footers that they fit the table.
func Plan(ctx context.Context, t *loaded.Table, opts Options) (*Import, error) {
	m := t.Metadata()
	view, err := snapshot.NewView(t.State.Files, m)
	if err != nil {
		return nil, err
	}
	if !hasNameMapping(m) {
		view.Mapping = t.Schema.NameMapping()
	}
	im := &Import{table: t, opts: opts, checked: cleanup.NewReach(t.State.Files), view: view}

	if err := cleanup.CheckNotTrash(opts.Location); err != nil {
		return nil, err
	}
	// If another table had the files too, the cleanup of either would delete what the other needs.
	if err := cleanup.CheckOverlap(ctx, t.Catalog(), t.Name(), opts.Location, "added"); err != nil {
		return nil, err
	}

	var folder hivefolder.Folder
	if opts.Flat {
		folder, err = hivefolder.ReadFlat(ctx, t.State.Files, opts.Location, opts.Nested)
	} else {
		folder, err = hivefolder.Read(ctx, t.State.Files, opts.Location)
	}
	if err != nil {
		return nil, err
	}
	for _, f := range folder.Strays {
		im.Strays = append(im.Strays, f.Location)
	}
	im.Files, err = im.selectFiles(folder)
	if err != nil {
		return nil, err
	}

	if err := im.checkDuplicates(ctx, m); err != nil {
		return nil, err
	}
	if err := im.readFooters(ctx); err != nil {
		return nil, err
	}
	return im, nil
}

func hasNameMapping(m table.Metadata) bool {
	_, ok := m.Properties()[table.DefaultNameMappingKey]
	return ok
}

// checkDuplicates refuses files that a version of the table already has. It looks at all
// retained snapshots: a compaction takes a file out of the current one but keeps its rows,
// and an expiry then deletes it.
func (im *Import) checkDuplicates(ctx context.Context, m table.Metadata) error {
	added := map[string]bool{}
	for _, f := range im.Files {
		added[f.Location] = true
	}
	vectors, err := im.table.SelectAt(ctx, m, snapshot.VectorsOf(m, added))
	if err != nil {
		return err
	}

	if !im.opts.AllowDuplicates {
		if err := im.checkUnknown(ctx, m); err != nil {
			return err
		}
	}
	return vectors.CheckAddable(added)
}

// checkUnknown looks for the files in the snapshots that it has not checked before.
func (im *Import) checkUnknown(ctx context.Context, m table.Metadata) error {
	var paths fileio.Resolver
	adding := map[fileio.URI]string{}
	for _, f := range im.Files {
		adding[paths.File(f.Location)] = f.Location
	}

	unchecked, err := im.checked.Beyond(ctx, m, m.Snapshots())
	if err != nil {
		return err
	}
	err = unchecked.Walk(ctx, func(known cleanup.File) error {
		location, found := adding[paths.File(known.Location)]
		if !found {
			return nil
		}
		return fault.Errorf(fault.ErrRefused,
			"%s already has %s, now or in a retained snapshot, so nothing was added; "+
				"set check_duplicate_files to false to add it all the same", im.table.Name(), location)
	})
	if err != nil {
		return err
	}
	im.checked = im.checked.Plus(unchecked)
	return nil
}

// readFooters checks the files' columns against the table's, and fills in Unused and each file's Rows.
func (im *Import) readFooters(ctx context.Context) error {
	err := im.readEach(ctx, func(ctx context.Context, f *File, src kernel.Source) (err error) {
		f.contents, err = kernel.Describe(ctx, src, im.view.Schema)
		f.Rows = f.contents.Rows
		return err
	})
	if err != nil {
		return err
	}

	unused := map[string]bool{}
	for _, f := range im.Files {
		for _, name := range f.contents.Unused {
			unused[name] = true
		}
	}
	im.Unused = slices.Sorted(maps.Keys(unused))
	return nil
}

// readEach calls read for each file, a few at a time.
func (im *Import) readEach(ctx context.Context, read func(context.Context, *File, kernel.Source) error) error {
	dataFiles := make([]*snapshot.File, len(im.Files))
	for i, f := range im.Files {
		dataFiles[i] = snapshot.NewDataFile(f.Location, kernel.Output{Size: f.Size}, f.Partition)
	}
	ctx, stop := im.view.ReadAhead(ctx, im.table.Budget, dataFiles, kernel.ReadWholeBytes)
	defer stop()

	cores := im.table.Budget.Threads()
	parallel := cmp.Or(im.opts.Parallel, cores)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(min(parallel, cores))
	for i := range im.Files {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			src, err := im.view.Source(dataFiles[i])
			if err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			return read(ctx, &im.Files[i], src)
		})
	}
	if err := g.Wait(); err != nil {
		return fmt.Errorf("nothing was added: %w", err)
	}
	return nil
}

// Run reads the files through for their metrics, and adds them in one commit.
func (im *Import) Run(ctx context.Context) error {
	if len(im.Files) == 0 {
		return nil
	}
	t := im.table
	opts, err := naming.DataOptions(t.Metadata(), t.Schema)
	if err != nil {
		return err
	}
	err = im.readEach(ctx, func(ctx context.Context, f *File, src kernel.Source) error {
		return f.contents.Measure(ctx, src, t.Schema, opts)
	})
	if err != nil {
		return err
	}

	// The files are not staged, so no outcome of the commit removes them.
	_, err = t.CommitSnapshot(ctx, im.produce)
	return err
}

// produce checks the plan against the version that is being committed onto, and appends the files to it.
func (im *Import) produce(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
	mapped := hasNameMapping(m)
	schemaChanged := !m.CurrentSchema().Equals(im.view.Schema)
	mappingChanged := mapped && m.NameMapping().String() != im.view.Mapping.String()
	if schemaChanged || mappingChanged {
		return snapshot.Pending{}, fault.Errorf(fault.ErrConflict,
			"the schema or name mapping of %s changed meanwhile, so nothing was added; try again", im.table.Name())
	}
	if err := im.checkDuplicates(ctx, m); err != nil {
		return snapshot.Pending{}, err
	}

	dataFiles := make([]*snapshot.File, len(im.Files))
	for i, f := range im.Files {
		dataFiles[i] = snapshot.NewDataFile(f.Location, f.contents.Output, f.Partition)
		// The file must still be there: an expiry may have deleted one that the table once had.
		file, err := im.view.Open(ctx, dataFiles[i])
		if err != nil {
			return snapshot.Pending{}, fmt.Errorf("nothing was added: %w", err)
		}
		_ = file.Close() // The file was only opened.
	}

	pending, err := snapshot.Append(ctx, fs, m, im.table.Branch, dataFiles)
	if err != nil || mapped {
		return pending, err
	}
	mapping, err := json.Marshal(im.view.Mapping)
	if err != nil {
		return snapshot.Pending{}, err
	}
	setMapping := table.NewSetPropertiesUpdate(iceberg.Properties{table.DefaultNameMappingKey: string(mapping)})
	pending.Updates = append(pending.Updates, setMapping)
	return pending, nil
}
