// Package kernel reads, writes and merges the Parquet files of an Iceberg
// table. It knows field ids and metrics, and nothing of catalogs or snapshots.
//
// Values are the Go types listed at storage.Row.
package kernel

import (
	"context"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
)

// A File is an open input. ReadAt may be called concurrently.
type File interface {
	io.ReaderAt
	io.Closer
}

// A Source is one Parquet file, with what its manifest entry says about it.
type Source struct {
	Path string
	Size int64
	// Rows is the record count. A footer that disagrees is damaged.
	Rows int64
	Open func(ctx context.Context) (File, error)
	// Remote says that a request costs far more than its bytes.
	Remote bool

	// Constants are the identity partition values by source field id. As in Java,
	// they override the file's own columns. PreferStored turns that around, for a
	// caller that holds the file to its partition.
	Constants    map[int]any
	PreferStored bool
	// Any other field id that the file lacks resolves through Mapping, then to the
	// field's initial default, then to NULL.
	Mapping iceberg.NameMapping

	// FirstRowID and Sequence stand in for NULL or absent _row_id and
	// _last_updated_sequence_number. With a nil FirstRowID both stay NULL.
	FirstRowID *int64
	Sequence   int64

	// Deleted returns the positions to leave out, and is called at most once.
	// The function, or its result, may be nil. The result must not be changed.
	// It may itself use the kernel's readers, and never waits on the budget.
	Deleted func(ctx context.Context) (*roaring64.Bitmap, error)
	// DeletedRows counts those positions. It only sizes a sort, and may be 0.
	DeletedRows int64

	// Metrics returns what the manifest knows of the file, which can spare a
	// decode. The function may be nil, and any entry absent or truncated.
	Metrics func() Metrics
}

// Metrics are Iceberg's statistics of a file, by field id. Bounds are in
// Iceberg's single-value serialization.
type Metrics struct {
	ColumnSizes, ValueCounts, NullCounts, NaNCounts map[int]int64
	Lower, Upper                                    map[int][]byte
}

// An Output describes a finished file.
type Output struct {
	Size         int64
	Rows         int64 // the sum over the row groups of the written footer
	SplitOffsets []int64
	Metrics      Metrics
}
