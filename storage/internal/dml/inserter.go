// Package dml inserts, updates and deletes rows. Updates and deletes mark rows by
// their positions, and the table's mode decides what the commit makes of the marks.
package dml

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

const (
	maxOpenFiles = 512
	// checkEvery spaces out the look at sizes, which visits every open file.
	checkEvery = 1024
)

// An Inserter writes rows as new bases, one open file for each partition.
type Inserter struct {
	schema      *iceberg.Schema
	options     kernel.Options
	partitioner *partition.Partitioner
	namer       *naming.Namer
	target      int64
	memory      int64

	open  map[string]*openFile
	files []*snapshot.File
	rows  int
}

type openFile struct {
	location string
	part     partition.Tuple
	file     fileio.Writer
	rows     *kernel.Writer
}

// NewInserter returns an inserter of rows of schema that buffers about memory bytes.
func NewInserter(m table.Metadata, schema *iceberg.Schema, namer *naming.Namer, memory int64) (*Inserter, error) {
	specs, err := partition.Resolve(m)
	if err != nil {
		return nil, err
	}
	in := &Inserter{schema: schema, namer: namer, memory: memory, open: map[string]*openFile{}}
	if in.partitioner, err = specs[m.DefaultPartitionSpec()].Partitioner(schema); err != nil {
		return nil, err
	}
	if in.options, err = naming.DataOptions(m, schema); err != nil {
		return nil, err
	}
	in.target, err = TargetSize(m.Properties())
	return in, err
}

// TargetSize returns the size at which a new base ends.
func TargetSize(props map[string]string) (int64, error) {
	return setting.Int(props, table.WriteTargetFileSizeBytesKey, table.WriteTargetFileSizeBytesDefault, 1)
}

// Insert adds a row.
func (in *Inserter) Insert(ctx context.Context, row []any) error {
	if len(row) != in.schema.NumFields() {
		return fault.Errorf(fault.ErrInvalid, "a row has %d values for %d columns", len(row), in.schema.NumFields())
	}
	part, err := in.partitioner.Of(row)
	if err != nil {
		return err
	}
	f := in.open[part.Key]
	if f == nil {
		if f, err = in.start(ctx, part); err != nil {
			return err
		}
	}
	if err := f.rows.Write(row); err != nil {
		return err
	}
	in.rows++
	if in.rows%checkEvery == 0 {
		return in.trim()
	}
	return nil
}

func (in *Inserter) start(ctx context.Context, part partition.Tuple) (f *openFile, err error) {
	if len(in.open) >= maxOpenFiles {
		if err := in.finish(in.fullest()); err != nil {
			return nil, err
		}
	}
	f = &openFile{part: part}
	// A batch may outlive the context of the row that happens to start a file.
	if f.location, f.file, err = in.namer.Create(context.WithoutCancel(ctx), part, ".parquet"); err != nil {
		return nil, err
	}
	if f.rows, err = kernel.NewWriter(f.file, in.schema, in.options); err != nil {
		return nil, err
	}
	in.open[part.Key] = f
	return f, nil
}

// trim ends the files that are big enough, and the fullest if memory is short.
func (in *Inserter) trim() error {
	var buffered int64
	for _, f := range in.open {
		if f.rows.Size() < in.target {
			buffered += f.rows.Buffered()
		} else if err := in.finish(f); err != nil {
			return err
		}
	}
	for buffered > in.memory {
		f := in.fullest()
		buffered -= f.rows.Buffered()
		if err := in.finish(f); err != nil {
			return err
		}
	}
	return nil
}

func (in *Inserter) fullest() *openFile {
	return slices.MaxFunc(slices.Collect(maps.Values(in.open)), func(a, b *openFile) int {
		return cmp.Compare(a.rows.Buffered(), b.rows.Buffered())
	})
}

func (in *Inserter) finish(f *openFile) error {
	delete(in.open, f.part.Key)
	out, err := f.rows.Close()
	if err != nil {
		return err
	}
	if err := f.file.Close(); err != nil {
		return err
	}
	in.files = append(in.files, snapshot.NewBase(f.location, out, f.part))
	return nil
}

// Finish ends the open files and returns all that were written.
func (in *Inserter) Finish() ([]*snapshot.File, error) {
	for _, key := range slices.Sorted(maps.Keys(in.open)) {
		if err := in.finish(in.open[key]); err != nil {
			return nil, err
		}
	}
	return in.files, nil
}
