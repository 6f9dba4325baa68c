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
	// checkEvery is the number of rows between two checks of sizes, each of which visits every open file.
	checkEvery = 1024
)

// An inserter writes rows to new data files. It keeps one file open for each partition.
type inserter struct {
	schema      *iceberg.Schema
	options     kernel.Options
	partitioner *partition.Partitioner
	namer       *naming.Namer
	targetSize  int64
	memory      int64

	open     map[string]*openFile // by partition key
	finished []*snapshot.File
	rows     int
}

type openFile struct {
	location string
	part     partition.Tuple
	file     fileio.Writer
	rows     *kernel.Writer
}

// newInserter returns an inserter of rows of schema that buffers about memory bytes.
func newInserter(m table.Metadata, schema *iceberg.Schema, namer *naming.Namer, memory int64) (*inserter, error) {
	specs, err := partition.Resolve(m)
	if err != nil {
		return nil, err
	}
	partitioner, err := specs[m.DefaultPartitionSpec()].Partitioner(schema)
	if err != nil {
		return nil, err
	}
	options, err := naming.DataOptions(m, schema)
	if err != nil {
		return nil, err
	}
	targetSize, err := TargetSize(m.Properties())
	if err != nil {
		return nil, err
	}

	return &inserter{
		schema:      schema,
		options:     options,
		partitioner: partitioner,
		namer:       namer,
		targetSize:  targetSize,
		memory:      memory,
		open:        map[string]*openFile{},
	}, nil
}

// TargetSize returns the size at which a table's properties have a new data file end.
func TargetSize(props map[string]string) (int64, error) {
	return setting.Int(props, table.WriteTargetFileSizeBytesKey, table.WriteTargetFileSizeBytesDefault, 1)
}

func (in *inserter) insert(ctx context.Context, row []any) error {
	if len(row) != in.schema.NumFields() {
		return fault.Errorf(fault.ErrInvalid, "a row has %d values for %d columns", len(row), in.schema.NumFields())
	}
	part, err := in.partitioner.Of(row)
	if err != nil {
		return err
	}
	f := in.open[part.Key]
	if f == nil {
		f, err = in.startFile(ctx, part)
		if err != nil {
			return err
		}
	}

	if err := f.rows.Write(row); err != nil {
		return err
	}
	in.rows++
	if in.rows%checkEvery == 0 {
		return in.enforceLimits()
	}
	return nil
}

func (in *inserter) startFile(ctx context.Context, part partition.Tuple) (*openFile, error) {
	if len(in.open) >= maxOpenFiles {
		if err := in.finishFile(in.fullest()); err != nil {
			return nil, err
		}
	}

	// A batch may outlive the context of the row that happens to start a file.
	location, file, err := in.namer.Create(context.WithoutCancel(ctx), part, ".parquet")
	if err != nil {
		return nil, err
	}
	rows, err := kernel.NewWriter(file, in.schema, in.options)
	if err != nil {
		return nil, err
	}

	f := &openFile{location: location, part: part, file: file, rows: rows}
	in.open[part.Key] = f
	return f, nil
}

// enforceLimits ends the files that are big enough, and then the fullest while memory is short.
func (in *inserter) enforceLimits() error {
	var buffered int64
	for _, f := range in.open {
		if f.rows.Size() < in.targetSize {
			buffered += f.rows.Buffered()
			continue
		}
		if err := in.finishFile(f); err != nil {
			return err
		}
	}

	for buffered > in.memory {
		f := in.fullest()
		buffered -= f.rows.Buffered()
		if err := in.finishFile(f); err != nil {
			return err
		}
	}
	return nil
}

// fullest returns the open file that buffers the most bytes.
func (in *inserter) fullest() *openFile {
	files := slices.Collect(maps.Values(in.open))
	return slices.MaxFunc(files, func(a, b *openFile) int {
		return cmp.Compare(a.rows.Buffered(), b.rows.Buffered())
	})
}

func (in *inserter) finishFile(f *openFile) error {
	delete(in.open, f.part.Key)
	out, err := f.rows.Close()
	if err != nil {
		return err
	}
	if err := f.file.Close(); err != nil {
		return err
	}
	in.finished = append(in.finished, snapshot.NewDataFile(f.location, out, f.part))
	return nil
}

// finish ends the open files, and returns all that were written.
func (in *inserter) finish() ([]*snapshot.File, error) {
	for _, key := range slices.Sorted(maps.Keys(in.open)) {
		if err := in.finishFile(in.open[key]); err != nil {
			return nil, err
		}
	}
	return in.finished, nil
}
