// Package verify reads Parquet files a second way, to check what the kernel wrote.
//
// It uses Apache Arrow's reader, which shares no code with the kernel, so a bug in the kernel's
// writer cannot be hidden by the same bug in its reader. [Rows] reads only a file's footer.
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
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

const (
	batchRows = 4096
	// remoteBufferBytes is the most that one request to an object store fetches of a column.
	remoteBufferBytes = 512 << 10
)

// withReader opens a file and calls use with its reader. A panic of the reader, which a
// damaged file can cause, becomes an error.
func withReader(ctx context.Context, v *snapshot.View, f *snapshot.File, use func(*file.Reader) error) (err error) {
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

	props := parquet.NewReaderProperties(memory.DefaultAllocator)
	props.BufferedStreamEnabled = true
	if fileio.Remote(f.Path) {
		props.BufferSize = min(max(f.Entry.Size/8, props.BufferSize), remoteBufferBytes)
	}
	r, err := file.NewParquetReader(io.NewSectionReader(in, 0, in.Size()), file.WithReadProps(props))
	if err != nil {
		return err
	}
	return use(r)
}

// Rows returns the number of rows that a file's footer records.
func Rows(ctx context.Context, v *snapshot.View, f *snapshot.File) (int64, error) {
	var rows int64
	err := withReader(ctx, v, f, func(r *file.Reader) error {
		for _, group := range r.MetaData().RowGroups {
			rows += group.NumRows
		}
		return nil
	})
	return rows, err
}

// eachBatch calls yield with the rows of a file, in batches that are converted to schema.
func eachBatch(
	ctx context.Context, v *snapshot.View, f *snapshot.File, schema *iceberg.Schema,
	yield func(arrow.RecordBatch) error,
) error {
	return withReader(ctx, v, f, func(r *file.Reader) error {
		props := pqarrow.ArrowReadProperties{BatchSize: batchRows}
		reader, err := pqarrow.NewFileReader(r, props, memory.DefaultAllocator)
		if err != nil {
			return err
		}
		records, err := reader.GetRecordReader(ctx, nil, nil)
		if err != nil {
			return err
		}
		defer records.Release()

		stored, err := table.ArrowSchemaToIcebergWithOptions(records.Schema(), table.ArrowToIcebergOptions{
			NameMapping:         v.Mapping,
			DowncastNsTimestamp: v.Metadata.Version() < 3,
			TableSchema:         schema,
		})
		if err != nil {
			return err
		}
		opts := table.SchemaOptions{
			DowncastTimestamp:    true,
			FormatVersion:        v.Metadata.Version(),
			AllowMissingRequired: true,
		}

		for records.Next() && ctx.Err() == nil {
			batch, err := table.ToRequestedSchema(ctx, schema, stored, records.RecordBatch(), opts)
			if err != nil {
				return err
			}
			err = yield(batch)
			batch.Release()
			if err != nil {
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
	err := eachBatch(ctx, v, f, iceberg.PositionalDeleteSchema, func(batch arrow.RecordBatch) error {
		paths := batch.Column(0).(*array.String)
		for i, pos := range batch.Column(1).(*array.Int64).Int64Values() {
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
