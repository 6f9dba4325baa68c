package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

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

// Options say which Parquet files to add to a table.
type Options struct {
	// Location is a file, or a folder with a level of name=value directories for
	// each field of one of the table's identity partition specs.
	Location string
	// Filter picks the partitions that have these values, by field name.
	Filter map[string]string
	// Parse reads a partition value. A partitioned folder needs it.
	Parse func(text string, typ iceberg.Type) (iceberg.Literal, error)
	// AllowDuplicates adds even files that the table has, and so repeats their rows.
	AllowDuplicates bool
	// Parallel is how many files to read at once; default and at most, one for each core.
	Parallel int
}

// An Import is a plan to add files to a table where they are. It never removes one.
type Import struct {
	Files []File
	// Strays are left out, since they lie below a directory that is not name=value.
	Strays []string
	// Unused are the files' columns that the table lacks.
	Unused []string

	table  *loaded.Table
	opts   Options
	walker *cleanup.Walker
	view   *snapshot.View // has no files, and has the name mapping that the commit leaves
}

// An File is one file of an Import.
type File struct {
	Location   string
	Partition  partition.Tuple
	Rows, Size int64

	foreign kernel.Foreign
}

// Plan finds the files, and checks from their footers that they fit the table.
func Plan(ctx context.Context, t *loaded.Table, opts Options) (_ *Import, err error) {
	m := t.State.Metadata
	im := &Import{table: t, opts: opts, walker: cleanup.NewWalker(t.State.Files)}
	if im.view, err = snapshot.NewView(t.State.Files, m); err != nil {
		return nil, err
	}
	if _, mapped := m.Properties()[table.DefaultNameMappingKey]; !mapped {
		im.view.Mapping = t.Schema.NameMapping()
	}
	if err := cleanup.CheckNotTrash(opts.Location); err != nil {
		return nil, err
	}
	// Either table's cleanup would delete files that the other needs.
	if err := cleanup.CheckOverlap(ctx, t.Catalog(), t.State.Name, opts.Location, "added"); err != nil {
		return nil, err
	}
	folder, err := hivefolder.Read(ctx, t.State.Files, opts.Location)
	if err != nil {
		return nil, err
	}
	for _, f := range folder.Strays {
		im.Strays = append(im.Strays, f.Location)
	}
	if err := im.pick(folder); err != nil {
		return nil, err
	}
	if err := im.checkDuplicates(ctx, m); err != nil {
		return nil, err
	}
	return im, im.describe(ctx)
}

// pick takes the folder's files that pass the filter.
func (im *Import) pick(folder hivefolder.Folder) error {
	spec, err := im.specFor(folder.Columns)
	if err != nil {
		return err
	}
	want := map[int]any{}
	for _, name := range slices.Sorted(maps.Keys(im.opts.Filter)) {
		i := slices.IndexFunc(spec.Fields, func(f partition.Field) bool { return f.Name == name })
		if i < 0 {
			return fault.Errorf(fault.ErrInvalid, "cannot filter by %q: the folder's partition columns are (%s)", name, fieldNames(spec))
		}
		if want[spec.Fields[i].FieldID], err = im.parse(spec.Fields[i], im.opts.Filter[name]); err != nil {
			return fmt.Errorf("partition filter: %w", err)
		}
	}
	for _, f := range folder.Files {
		values := map[int]any{}
		matches := true
		for i, field := range spec.Fields {
			if values[field.FieldID], err = im.parse(field, f.Values[i]); err != nil {
				return fmt.Errorf("%s: %w", f.Location, err)
			}
			if v, filtered := want[field.FieldID]; filtered && !reflect.DeepEqual(v, values[field.FieldID]) {
				matches = false
			}
		}
		tuple, err := spec.Tuple(values)
		if err != nil {
			return err
		}
		if matches {
			im.Files = append(im.Files, File{Location: f.Location, Partition: tuple, Size: f.Size})
		}
	}
	if len(im.Files) == 0 && len(spec.Fields) > 0 {
		return fault.Errorf(fault.ErrInvalid, "no partition of %s matches the filter", im.opts.Location)
	}
	return nil
}

// specFor returns the spec that partitions by just these columns, the current one if it can.
func (im *Import) specFor(columns []string) (*partition.Spec, error) {
	specs := im.view.Specs
	current := im.view.Metadata.DefaultPartitionSpec()
	matches := func(f partition.Field, column string) bool {
		name, _ := im.view.Schema.FindColumnName(f.Source.ID)
		return f.Identity() && name == f.Source.Name && strings.EqualFold(f.Name, column)
	}
	for _, id := range append([]int{current}, slices.Sorted(maps.Keys(specs))...) {
		if slices.EqualFunc(specs[id].Fields, columns, matches) {
			return specs[id], nil
		}
	}
	return nil, fault.Errorf(fault.ErrInvalid, "%s is partitioned by (%s), and %s by (%s); the table needs a spec of the same top-level columns in the same order, without transforms",
		im.opts.Location, strings.Join(columns, ", "), im.table.Name(), fieldNames(specs[current]))
}

func fieldNames(spec *partition.Spec) string {
	names := make([]string, len(spec.Fields))
	for i, f := range spec.Fields {
		names[i] = f.Name
	}
	return strings.Join(names, ", ")
}

func (im *Import) parse(f partition.Field, text string) (any, error) {
	if text == hivefolder.Null {
		return nil, nil
	}
	literal, err := im.opts.Parse(text, f.Type)
	if err != nil {
		return nil, fmt.Errorf("partition column %s: %w", f.Name, err)
	}
	return literal.Any(), nil
}

// checkDuplicates looks at all retained snapshots: a compaction takes a file out
// of the current one but keeps its rows, and an expiry then deletes it.
func (im *Import) checkDuplicates(ctx context.Context, m table.Metadata) error {
	state, err := im.table.FilesAt(ctx, m)
	if err != nil {
		return err
	}
	var paths fileio.Resolver
	known := map[fileio.URI]bool{}
	if !im.opts.AllowDuplicates {
		files, err := im.walker.Reach(ctx, m, m.Snapshots())
		if err != nil {
			return err
		}
		for _, f := range files {
			known[paths.File(f.Location)] = true
		}
	}
	for _, f := range im.Files {
		if known[paths.File(f.Location)] {
			return fault.Errorf(fault.ErrRefused, "%s already has %s, now or in a retained snapshot, so nothing was added; set check_duplicate_files to false to add it all the same", im.table.Name(), f.Location)
		}
		if err := state.CheckAddable(f.Location); err != nil {
			return err
		}
	}
	return nil
}

func (im *Import) describe(ctx context.Context) error {
	err := im.each(ctx, func(ctx context.Context, f *File, src kernel.Source) (err error) {
		f.foreign, err = kernel.Describe(ctx, src, im.view.Schema)
		f.Rows = f.foreign.Rows
		return err
	})
	unused := map[string]bool{}
	for _, f := range im.Files {
		for _, name := range f.foreign.Unused {
			unused[name] = true
		}
	}
	im.Unused = slices.Sorted(maps.Keys(unused))
	return err
}

// each reads the files, a few at a time.
func (im *Import) each(ctx context.Context, read func(context.Context, *File, kernel.Source) error) error {
	dataFiles := make([]*snapshot.File, len(im.Files))
	for i, f := range im.Files {
		dataFiles[i] = snapshot.NewBase(f.Location, kernel.Output{Size: f.Size}, f.Partition)
	}
	ctx, stop := im.view.ReadAhead(ctx, im.table.Budget, dataFiles, kernel.ReadWholeBytes)
	defer stop()
	g, ctx := errgroup.WithContext(ctx)
	cores := im.table.Budget.Threads()
	g.SetLimit(min(cmp.Or(im.opts.Parallel, cores), cores))
	for i := range im.Files {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			f := &im.Files[i]
			src, err := im.view.Source(dataFiles[i])
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			return read(ctx, f, src)
		})
	}
	if err := g.Wait(); err != nil {
		return fmt.Errorf("nothing was added: %w", err)
	}
	return nil
}

// Run reads the files through for their metrics, and adds them in one commit.
// That also gives the table a name mapping if it has none.
func (im *Import) Run(ctx context.Context) error {
	if len(im.Files) == 0 {
		return nil
	}
	t := im.table
	opts, err := naming.DataOptions(t.State.Metadata, t.Schema)
	if err != nil {
		return err
	}
	err = im.each(ctx, func(ctx context.Context, f *File, src kernel.Source) error {
		return f.foreign.Measure(ctx, src, t.Schema, opts)
	})
	if err != nil {
		return err
	}
	// The files are not staged, so no outcome of the commit removes them.
	_, err = t.Committer.Snapshot(ctx, t.State, nil, im.produce)
	return err
}

func (im *Import) produce(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
	_, mapped := m.Properties()[table.DefaultNameMappingKey]
	if !m.CurrentSchema().Equals(im.view.Schema) || mapped && m.NameMapping().String() != im.view.Mapping.String() {
		return snapshot.Pending{}, fault.Errorf(fault.ErrConflict, "the schema or name mapping of %s changed meanwhile, so nothing was added; try again", im.table.Name())
	}
	if err := im.checkDuplicates(ctx, m); err != nil {
		return snapshot.Pending{}, err
	}
	dataFiles := make([]*snapshot.File, len(im.Files))
	for i, f := range im.Files {
		dataFiles[i] = snapshot.NewBase(f.Location, f.foreign.Output, f.Partition)
		// An expiry may have deleted a file that the table once had.
		file, err := im.view.Open(ctx, dataFiles[i])
		if err != nil {
			return snapshot.Pending{}, fmt.Errorf("nothing was added: %w", err)
		}
		_ = file.Close() // It was only opened.
	}
	pending, err := snapshot.Append(ctx, fs, m, im.table.Branch, dataFiles)
	if err != nil || mapped {
		return pending, err
	}
	mapping, err := json.Marshal(im.view.Mapping)
	pending.Updates = append(pending.Updates, table.NewSetPropertiesUpdate(iceberg.Properties{table.DefaultNameMappingKey: string(mapping)}))
	return pending, err
}
