package snapshot

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A Kind is what a file holds.
type Kind int

// The kinds of file. The package comment explains them.
const (
	Data     Kind = iota // a data file
	Position             // a position-delete file
	Vector               // a deletion vector
	Equality             // an equality-delete file
)

// pathFieldID is the field id of the file_path column of a position-delete file.
const pathFieldID = 2147483546

// Inherit is the sequence number of a new file that is to take the number of its commit.
const Inherit = manifest.Unset

// An ID identifies a live file. The path alone does not, because one Puffin file can
// hold many deletion vectors, and a retried commit can add the same delete file twice.
type ID struct {
	Path     string
	Offset   int64 // where a deletion vector starts in its Puffin file
	Sequence int64 // the data sequence number
}

// A File is a data file, a delete file or a deletion vector. It never changes.
type File struct {
	ID
	Kind      Kind
	Partition partition.Tuple
	Rows      int64
	// Size is in bytes. For a deletion vector, it counts only the vector's part of the Puffin file.
	Size int64
	// Target is the path of the one data file that a deletion vector or position-delete
	// file deletes from. It is empty if there may be several.
	Target string
	// Entry is all that the manifest records about the file.
	Entry *manifest.Entry
	// Metrics returns the column statistics, which it decodes on first use.
	Metrics func() manifest.Metrics
	// Uncommitted holds the positions of a delete file that exists only in memory. See View.Overlay.
	Uncommitted *roaring64.Bitmap
}

func newFile(e *manifest.Entry, part partition.Tuple) *File {
	f := &File{
		ID:        ID{Path: e.Path, Sequence: e.Sequence},
		Partition: part,
		Rows:      e.Rows,
		Size:      e.Size,
		Entry:     e,
		Metrics:   sync.OnceValue(e.Metrics),
	}
	switch e.Content {
	case manifest.EqualityDeletes:
		f.Kind = Equality
	case manifest.PositionDeletes:
		f.Kind = Position
		f.Target = target(e)
		if strings.EqualFold(e.Format, manifest.Puffin) {
			f.Kind = Vector
			f.Offset = orZero(e.ContentOffset)
			f.Size = orZero(e.ContentSize)
		}
	}
	return f
}

// target returns the only data file that a position-delete entry names, or "" if there may be
// several. Not every writer records it, but equal bounds on the file_path column prove it too.
func target(e *manifest.Entry) string {
	if e.ReferencedDataFile != nil {
		return *e.ReferencedDataFile
	}
	metrics := e.Metrics()
	if bytes.Equal(metrics.Lower[pathFieldID], metrics.Upper[pathFieldID]) {
		return string(metrics.Lower[pathFieldID])
	}
	return ""
}

func orZero[T any](p *T) T {
	if p == nil {
		var zero T
		return zero
	}
	return *p
}

// newEntry returns the manifest entry of a Parquet file that was just written.
func newEntry(path string, out kernel.Output, part partition.Tuple) *manifest.Entry {
	return &manifest.Entry{
		Sequence:     Inherit,
		FileSequence: Inherit,
		Path:         path,
		Format:       manifest.Parquet,
		Partition:    part.ByID(),
		Rows:         out.Rows,
		Size:         out.Size,
		SplitOffsets: out.SplitOffsets,
		Metrics:      func() manifest.Metrics { return manifest.Metrics(out.Metrics) },
	}
}

// NewDataFile describes a new data file.
func NewDataFile(path string, out kernel.Output, part partition.Tuple) *File {
	const unsorted = 0
	e := newEntry(path, out, part)
	e.SortOrderID = new(int64(unsorted))
	return newFile(e, part)
}

// NewPositions describes a new position-delete file in the partition of dataFile.
// The caller sets only if the file names no other data file.
func NewPositions(path string, out kernel.Output, dataFile *File, only bool) *File {
	e := newEntry(path, out, dataFile.Partition)
	e.Content = manifest.PositionDeletes
	if only {
		e.ReferencedDataFile = &dataFile.Path
	}
	return newFile(e, dataFile.Partition)
}

// At returns a copy of f with another data sequence number.
func (f *File) At(sequence int64) *File {
	moved := *f
	moved.Sequence = sequence
	return &moved
}

// Same reports whether a and b, which come from two snapshots, are the same data file
// with the same sequence number and partition.
func Same(a, b *File) bool {
	return a.ID == b.ID && a.Partition.Key == b.Partition.Key
}

// SameRowIDs reports whether two snapshots give the rows of a data file the same ids. They
// may not, because the first commit after an upgrade to version 3 assigns ids to all files.
func SameRowIDs(a, b *File) bool {
	return reflect.DeepEqual(a.Entry.FirstRowID, b.Entry.FirstRowID)
}

// Unreadable says why Sinter cannot read the file, in words that follow "the file is".
// It returns "" if Sinter can.
func (f *File) Unreadable() string {
	format := strings.ToUpper(f.Entry.Format)
	if format != manifest.Parquet && f.Kind != Vector {
		return fmt.Sprintf("in %s format; Sinter reads only Parquet", format)
	}
	if len(f.Entry.KeyMetadata) > 0 {
		return "encrypted"
	}
	return ""
}
