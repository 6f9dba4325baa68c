// Package verify reads files a second way, to check what the kernel wrote.
//
// It uses Apache Arrow's reader for Parquet and twmb/avro for Avro. They share no code with the kernel, so a bug in
// the kernel's writer cannot be hidden by the same bug in its reader. [Rows] decodes no row.
// [Checksum] sums the rows of a data file, and [Positions] reads a position-delete file.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

const (
	batchRows = 4096
	// remoteBufferBytes is the most that one request to an object store fetches of a column.
	remoteBufferBytes = 512 << 10
)

// withFile opens a file and calls use with it. A panic of a reader, which a
// damaged file can cause, becomes an error.
func withFile(ctx context.Context, v *snapshot.View, f *snapshot.File, use func(*io.SectionReader) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("verify %s: %w", f.Path, err)
		}
	}()
	defer fault.Recover(&err)

	in, err := v.Open(ctx, f)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }() // The file was only read.
	return use(io.NewSectionReader(in, 0, in.Size()))
}

// withReader is withFile for a Parquet file.
func withReader(ctx context.Context, v *snapshot.View, f *snapshot.File, use func(*file.Reader) error) error {
	props := parquet.NewReaderProperties(memory.DefaultAllocator)
	props.BufferedStreamEnabled = true
	if fileio.Remote(f.Path) {
		props.BufferSize = min(max(f.Entry.Size/8, props.BufferSize), remoteBufferBytes)
	}

	return withFile(ctx, v, f, func(whole *io.SectionReader) error {
		footer, err := readFooter(ctx, whole)
		if err != nil {
			return err
		}
		r, err := file.NewParquetReader(whole, file.WithReadProps(props), file.WithMetadata(footer))
		if err != nil {
			return err
		}
		return use(r)
	})
}

// Rows returns the number of rows that a file's footer records, or the blocks of an Avro file.
func Rows(ctx context.Context, v *snapshot.View, f *snapshot.File) (int64, error) {
	if f.Format() == manifest.Avro {
		return avroRows(ctx, v, f)
	}
	var rows int64
	err := withReader(ctx, v, f, func(r *file.Reader) error {
		rows = countRows(r)
		return nil
	})
	return rows, err
}

func countRows(r *file.Reader) (rows int64) {
	for _, group := range r.MetaData().RowGroups {
		rows += group.NumRows
	}
	return rows
}

// eachBatch calls yield with the rows of a file. It reads only the top-level fields that schema has.
func eachBatch(
	ctx context.Context, v *snapshot.View, f *snapshot.File, schema *iceberg.Schema, yield func(batch) error,
) error {
	if f.Format() == manifest.Avro {
		return eachAvroBatch(ctx, v, f, schema, yield)
	}
	return withReader(ctx, v, f, func(r *file.Reader) error {
		props := pqarrow.ArrowReadProperties{BatchSize: batchRows}
		reader, err := pqarrow.NewFileReader(r, props, memory.DefaultAllocator)
		if err != nil {
			return err
		}
		p := project(schema, reader.Manifest.Fields, v.Mapping)
		if len(p.leaves) == 0 {
			return yield(batch{rows: int(countRows(r)), columns: make([]arrow.Array, len(p.places))})
		}
		records, err := reader.GetRecordReader(ctx, p.leaves, nil)
		if err != nil {
			return err
		}
		defer records.Release()

		for records.Next() && ctx.Err() == nil {
			if err := yield(p.arrange(records.RecordBatch())); err != nil {
				return err
			}
		}
		if err := records.Err(); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		return ctx.Err()
	})
}

// Positions returns the positions that a position-delete file deletes from its Target.
func Positions(ctx context.Context, v *snapshot.View, f *snapshot.File) (*roaring64.Bitmap, error) {
	positions := roaring64.New()
	err := eachBatch(ctx, v, f, iceberg.PositionalDeleteSchema, func(b batch) error {
		paths := b.columns[0].(*array.String)
		for i, pos := range b.columns[1].(*array.Int64).Int64Values() {
			if paths.Value(i) == f.Target {
				positions.Add(uint64(pos))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return positions, nil
}
