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

// A Source is one file, with what its manifest entry says about it.
type Source struct {
	Path string
	Size int64
	// Avro says that the file is not Parquet. Each use then decodes all of it, before the first row is read.
	Avro bool
	// Rows is the record count. A file whose footer disagrees is damaged.
	Rows int64
	// Open's error is passed on as it is, so it should say what could not be opened.
	Open func(ctx context.Context) (File, error)
	// Remote says that the file is in an object store, where a request costs far more than its bytes.
	Remote bool

	// Constants are the values of the file's identity partitions, by the id of their source field. Every row of the
	// file has those values, and as in Java, they override the file's own columns.
	Constants map[int]any
	// PreferStored makes the file's own columns override Constants, for a caller that checks one against the other.
	PreferStored bool
	// Mapping gives field ids to columns that have only names. A field that is not found by its id or through Mapping
	// reads as its initial default, or else as NULL. If Mapping is nil, a file without ids is read by position.
	Mapping iceberg.NameMapping

	// FirstRowID and Sequence stand in where the row lineage fields, _row_id and _last_updated_sequence_number, are
	// NULL or absent. If FirstRowID is nil, both fields stay NULL.
	FirstRowID *int64
	Sequence   int64

	// Deleted returns the positions of the rows to leave out. It is called at most once, and its result is not
	// changed. The function, or its result, may be nil. It may itself use the kernel's readers, but must never wait on
	// the budget.
	Deleted func(ctx context.Context) (*roaring64.Bitmap, error)
	// DeletedRows counts those positions. It only sizes a sort, and may be 0.
	DeletedRows int64

	// Metrics returns what the manifest knows of the file, which can save decoding a page. The function may be nil,
	// and any entry may be absent or truncated.
	Metrics func() Metrics
}

// Metrics are the statistics of a file that its manifest entry holds, by field id.
type Metrics struct {
	ColumnSizes map[int]int64
	ValueCounts map[int]int64 // NULLs and NaNs included
	NullCounts  map[int]int64
	NaNCounts   map[int]int64
	// Lower and Upper are bounds of the values, in Iceberg's binary single-value serialization.
	Lower, Upper map[int][]byte
}

// An Output describes a finished file.
type Output struct {
	Size         int64
	Rows         int64   // the sum over the row groups of the written footer
	SplitOffsets []int64 // where the row groups begin, so that engines can divide the file among tasks
	Metrics      Metrics
}
