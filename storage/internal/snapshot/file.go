package snapshot

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"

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

// A File is a data file, a delete file or a deletion vector. It never changes, except for the one that Scan reuses.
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
	// Manifest is the path of the manifest that the file was read from, and Ordinal the position of
	// its entry there, from 0 and counting deleted entries. Manifest is empty for a new file.
	Manifest string
	Ordinal  int
	// Uncommitted holds the positions of a delete file that exists only in memory. See View.Overlay.
	Uncommitted *roaring64.Bitmap
}

func newFile(e *manifest.Entry, part partition.Tuple) *File {
	f := new(File)
	f.describe(e, part)
	return f
}

// describe makes f the file of an entry.
func (f *File) describe(e *manifest.Entry, part partition.Tuple) {
	*f = File{
		ID:        ID{Path: e.Path, Sequence: e.Sequence},
		Partition: part,
		Rows:      e.Rows,
		Size:      e.Size,
		Entry:     e,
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
}

// Clone returns a copy of f that may be kept after a visit by Scan.
func (f *File) Clone() *File {
	c := *f
	c.Entry = f.Entry.Clone()
	return &c
}

var fileBytes = int64(reflect.TypeFor[File]().Size())

// Bytes estimates the memory that a clone of f takes. It leaves out the partition, which files share.
func (f *File) Bytes() int64 {
	size := fileBytes + f.Entry.Bytes() + int64(len(f.Target))
	return size + size/8 // The allocator rounds sizes up.
}

// Column returns the statistics of one column, without allocating. The bounds point into f.
func (f *File) Column(id int) manifest.Column { return f.Entry.Stats.Column(id) }

// Metrics decodes the statistics of all columns, anew at each call. The bounds point into f.
func (f *File) Metrics() manifest.Metrics { return f.Entry.Stats.Metrics() }

// WithMetrics returns a copy of f with other statistics.
func (f *File) WithMetrics(m manifest.Metrics) *File {
	c := *f
	c.Entry = new(*f.Entry)
	c.Entry.Stats = m.Encode()
	return &c
}

// target returns the only data file that a position-delete entry names, or "" if there may be
// several. Not every writer records it, but equal bounds on the file_path column prove it too.
func target(e *manifest.Entry) string {
	if e.ReferencedDataFile != nil {
		return *e.ReferencedDataFile
	}
	paths := e.Stats.Column(pathFieldID)
	if bytes.Equal(paths.Lower, paths.Upper) {
		return string(paths.Lower)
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
func newEntry(path string, out kernel.Output) *manifest.Entry {
	return &manifest.Entry{
		Sequence:     Inherit,
		FileSequence: Inherit,
		Path:         path,
		Format:       manifest.Parquet,
		Rows:         out.Rows,
		Size:         out.Size,
		SplitOffsets: out.SplitOffsets,
		Stats:        manifest.Metrics(out.Metrics).Encode(),
	}
}

// NewDataFile describes a new data file.
func NewDataFile(path string, out kernel.Output, part partition.Tuple) *File {
	const unsorted = 0
	e := newEntry(path, out)
	e.SortOrderID = new(int64(unsorted))
	return newFile(e, part)
}

// NewPositions describes a new position-delete file in the partition of dataFile.
// The caller sets only if the file names no other data file.
func NewPositions(path string, out kernel.Output, dataFile *File, only bool) *File {
	e := newEntry(path, out)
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

// Format returns the file's format in capitals, which not every writer uses.
func (f *File) Format() string { return strings.ToUpper(f.Entry.Format) }

// Encrypted reports whether the file's contents are encrypted.
func (f *File) Encrypted() bool { return len(f.Entry.KeyMetadata) > 0 }

// Unreadable says why Sinter cannot read the file, in words that follow "the file is".
// It returns "" if Sinter can.
func (f *File) Unreadable() string {
	if f.Encrypted() {
		return "encrypted"
	}
	if format := f.Format(); format != manifest.Parquet && format != manifest.Avro && f.Kind != Vector {
		return fmt.Sprintf("in %s format; Sinter reads only Parquet and Avro", format)
	}
	return ""
}
