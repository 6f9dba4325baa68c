// Package snapshot reads which files a snapshot has and which deletes apply to
// which, and writes the manifests of the next snapshot.
package snapshot

import (
	"bytes"
	"fmt"
	"reflect"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A Kind is what a file holds.
type Kind int

// The kinds of file.
const (
	Data Kind = iota
	Position
	Vector
	Equality
)

// pathFieldID is the id of file_path in a position-delete file.
const pathFieldID = 2147483546

// Inherit, as the sequence number of a new file, takes that of its commit.
const Inherit = -1

// An ID tells live files apart. A path does not: one Puffin file holds many
// vectors, and a retried commit can add one delete file twice.
type ID struct {
	Path             string
	Offset, Sequence int64
}

// A File is a data file, a delete file or a deletion vector. It never changes.
type File struct {
	ID
	Kind      Kind
	Partition partition.Tuple
	Rows      int64
	Size      int64 // of a vector, its share of the Puffin file
	// Target is the one data file that a vector or position-delete file deletes
	// from. It is empty if there may be several.
	Target string
	Data   iceberg.DataFile
	// Metrics decodes the column statistics on first use.
	Metrics func() kernel.Metrics

	entry iceberg.ManifestEntry // nil until the file has been committed
}

// NewFile describes a file that has the given data sequence number.
func NewFile(data iceberg.DataFile, part partition.Tuple, sequence int64) *File {
	f := &File{
		ID:        ID{Path: data.FilePath(), Sequence: sequence},
		Partition: part,
		Rows:      data.Count(),
		Size:      data.FileSizeBytes(),
		Data:      data,
		Metrics: sync.OnceValue(func() kernel.Metrics {
			return kernel.Metrics{
				ColumnSizes: data.ColumnSizes(), ValueCounts: data.ValueCounts(),
				NullCounts: data.NullValueCounts(), NaNCounts: data.NaNValueCounts(),
				Lower: data.LowerBoundValues(), Upper: data.UpperBoundValues(),
			}
		}),
	}
	switch data.ContentType() {
	case iceberg.EntryContentEqDeletes:
		f.Kind = Equality
	case iceberg.EntryContentPosDeletes:
		f.Kind, f.Target = Position, target(f)
		if data.FileFormat() == iceberg.PuffinFile {
			f.Kind, f.Offset, f.Size = Vector, orZero(data.ContentOffset()), orZero(data.ContentSizeInBytes())
		}
	}
	return f
}

func target(f *File) string {
	if path := f.Data.ReferencedDataFile(); path != nil {
		return *path
	}
	if m := f.Metrics(); bytes.Equal(m.Lower[pathFieldID], m.Upper[pathFieldID]) {
		return string(m.Lower[pathFieldID])
	}
	return ""
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// Describe turns a finished Parquet file into a File.
func Describe(content iceberg.ManifestEntryContent, path string, out kernel.Output, part partition.Tuple, sequence int64, equalityIDs ...int) (*File, error) {
	b, err := iceberg.NewDataFileBuilder(part.Spec.Iceberg(), content, path, iceberg.ParquetFile, part.ByID(), nil, nil, out.Rows, out.Size)
	if err != nil {
		return nil, fmt.Errorf("describe %s: %w", path, err)
	}
	m := out.Metrics
	b.ColumnSizes(m.ColumnSizes).ValueCounts(m.ValueCounts).NullValueCounts(m.NullCounts).NaNValueCounts(m.NaNCounts).
		LowerBoundValues(m.Lower).UpperBoundValues(m.Upper).SplitOffsets(out.SplitOffsets)
	switch content {
	case iceberg.EntryContentData:
		const unsorted = 0
		b.SortOrderID(unsorted)
	case iceberg.EntryContentEqDeletes:
		b.EqualityFieldIDs(equalityIDs)
	}
	return NewFile(b.Build(), part, sequence), nil
}

// At returns a new file with another data sequence number.
func (f *File) At(sequence int64) *File {
	moved := *f
	moved.Sequence = sequence
	return &moved
}

// Same reports whether two snapshots list a base alike. Its row ids count, since
// the first commit after an upgrade to version 3 hands them out.
func Same(a, b *File) bool {
	return a.ID == b.ID && a.Partition.Key == b.Partition.Key && reflect.DeepEqual(a.Data.FirstRowID(), b.Data.FirstRowID())
}

// AddedBy returns the id of the snapshot that added a committed file.
func (f *File) AddedBy() int64 { return f.entry.SnapshotID() }

// Unreadable says why Sinter cannot read the file, or is empty if it can.
func (f *File) Unreadable() string {
	if format := f.Data.FileFormat(); format != iceberg.ParquetFile && f.Kind != Vector {
		return fmt.Sprintf("in %s format; Sinter reads only Parquet", format)
	}
	if len(f.Data.KeyMetadata()) > 0 {
		return "encrypted"
	}
	return ""
}
