// Package kernel reads, writes and merges the Parquet files of an Iceberg
// table. It knows field ids and metrics, and nothing of catalogs or snapshots.
//
// Values are the Go types listed at storage.Row.
package kernel

import (
	"context"
	"errors"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/budget"
)

var errPending = errors.New("kernel: pending")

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

	// A field id that the file lacks resolves to Constants (identity partition
	// values by source field id), then through Mapping, then to the field's
	// initial default, then to NULL.
	Constants map[int]any
	Mapping   iceberg.NameMapping

	// FirstRowID and Sequence stand in for NULL or absent _row_id and
	// _last_updated_sequence_number. With a nil FirstRowID both stay NULL.
	FirstRowID *int64
	Sequence   int64

	// Deleted returns the positions to leave out, and is called at most once.
	// The function, or its result, may be nil. The result must not be changed.
	// It may itself use the kernel's readers, and never waits on the budget.
	Deleted func(ctx context.Context) (*roaring64.Bitmap, error)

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

// Options say how files are encoded and which metrics they get.
type Options struct{}

// DataOptions reads write.parquet.* and write.metadata.metrics.* for data
// files of the schema. sorted lists the source ids of the table's sort order.
func DataOptions(props iceberg.Properties, schema *iceberg.Schema, sorted []int) (Options, error) {
	return Options{}, errPending
}

// DeleteOptions reads write.delete.parquet.*, falling back on write.parquet.*,
// for delete files. All their columns get full, untruncated metrics.
func DeleteOptions(props iceberg.Properties) (Options, error) { return Options{}, errPending }

// A Job merges Inputs into files of Schema. The outputs hold the surviving
// rows in input order, so a row's new position follows from counts alone.
type Job struct {
	// Schema includes the row lineage fields when they are to be written.
	Schema  *iceberg.Schema
	Options Options
	Inputs  []Source
	// TargetSize is the size near which an output ends; 0 means one output.
	// MaxSize, above it, is what the last output may grow to rather than leave
	// a small remainder. No output is created when no row survives.
	TargetSize, MaxSize int64
	// Create opens the next output. Rewrite closes each one that it finishes.
	// After an error the caller closes and removes whatever Create gave out.
	Create func(ctx context.Context) (io.WriteCloser, error)
	Budget *budget.Budget
	// Progress, if set, is told of input bytes as they are finished.
	Progress func(bytes int64)
}

// Paths counts the compressed input bytes that took each path.
type Paths struct {
	Spliced, Copied, Reencoded, Fallback int64
}

// Rewrite runs the job and returns its outputs in the order of creation.
func Rewrite(ctx context.Context, job Job) ([]Output, Paths, error) { return nil, Paths{}, errPending }

// A Reader streams the surviving rows of one file.
type Reader struct{}

// NewReader reads src as schema, which may hold any subset of a table's
// top-level fields, or none, and the row lineage fields.
func NewReader(ctx context.Context, src Source, schema *iceberg.Schema) (*Reader, error) {
	return nil, errPending
}

// Next returns a row, which the caller may keep, and its position in the file.
// After the last row it returns io.EOF.
func (r *Reader) Next(ctx context.Context) (row []any, pos int64, err error) {
	return nil, 0, errPending
}

// Close releases the file.
func (r *Reader) Close() error { return errPending }

// ReadKeys calls yield for every row of src, deleted or not, with the values of
// the primitive fields ids (which may lie inside structs of schema) encoded as
// one key. Two keys are the same bytes exactly when an equality delete would
// match, NULLs and widened types included. key is valid only during the call.
func ReadKeys(ctx context.Context, src Source, schema *iceberg.Schema, ids []int, yield func(pos int64, key []byte)) error {
	return errPending
}

// ReadPositions calls yield for every row of a position-delete file. path is
// valid only during the call.
func ReadPositions(ctx context.Context, src Source, yield func(path []byte, pos int64)) error {
	return errPending
}

// A Writer encodes rows as one file. Its memory grows with what is written, up
// to one row group, so that many can be open at once.
type Writer struct{}

// NewWriter starts a file on w, which it does not close.
func NewWriter(w io.Writer, schema *iceberg.Schema, opts Options) (*Writer, error) {
	return nil, errPending
}

// Write adds a row. A value that does not fit its field is fault.ErrInvalid.
func (w *Writer) Write(row []any) error { return errPending }

// Size estimates the size of the file if it ended now.
func (w *Writer) Size() int64 { return 0 }

// Buffered returns the bytes of memory that unflushed rows hold.
func (w *Writer) Buffered() int64 { return 0 }

// Close writes the footer.
func (w *Writer) Close() (Output, error) { return Output{}, errPending }
