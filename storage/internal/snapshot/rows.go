package snapshot

import (
	"context"
	"errors"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/kernel"
)

// A RowFunc receives a row and its position in its data file. An error stops the reading.
type RowFunc func(pos int64, row []any) error

// Rows calls yield for each row of a data file whose position is not in deleted.
func (v *View) Rows(
	ctx context.Context, dataFile *File, schema *iceberg.Schema, deleted *roaring64.Bitmap, yield RowFunc,
) error {
	src, err := v.Source(dataFile)
	if err != nil {
		return err
	}
	src.Deleted = func(context.Context) (*roaring64.Bitmap, error) { return deleted, nil }
	return readRows(ctx, src, schema, yield)
}

// StoredRows calls yield for each row of a data file, with the values that the file holds.
// Rows differs in that, as in Java, the value of an identity partition overrides the file's column.
func (v *View) StoredRows(ctx context.Context, dataFile *File, schema *iceberg.Schema, yield RowFunc) error {
	src, err := v.Source(dataFile)
	if err != nil {
		return err
	}
	src.PreferStored = true
	return readRows(ctx, src, schema, yield)
}

func readRows(ctx context.Context, src kernel.Source, schema *iceberg.Schema, yield RowFunc) error {
	rows, err := kernel.NewReader(ctx, src, schema)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // The file was only read.

	for {
		row, pos, err := rows.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := yield(pos, row); err != nil {
			return err
		}
	}
}
