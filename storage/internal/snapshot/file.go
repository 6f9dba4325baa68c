// Package snapshot reads which files a snapshot has and which deletes apply to
// which, and writes the manifests of the next snapshot.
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
const Inherit = manifest.Unset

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
	Entry  *manifest.Entry
	// Metrics decodes the column statistics on first use.
	Metrics func() manifest.Metrics
	// Held has the positions of a delta that is only in memory: see View.Overlay.
	Held *roaring64.Bitmap
}

func newFile(e *manifest.Entry, part partition.Tuple) *File {
	f := &File{ID: ID{Path: e.Path, Sequence: e.Sequence}, Partition: part, Rows: e.Rows, Size: e.Size, Entry: e, Metrics: sync.OnceValue(e.Metrics)}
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

func target(e *manifest.Entry) string {
	if e.ReferencedDataFile != nil {
		return *e.ReferencedDataFile
	}
	if m := e.Metrics(); bytes.Equal(m.Lower[pathFieldID], m.Upper[pathFieldID]) {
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

func newEntry(path string, out kernel.Output, part partition.Tuple) *manifest.Entry {
	return &manifest.Entry{
		Sequence: Inherit, FileSequence: Inherit, Path: path, Format: manifest.Parquet, Partition: part.ByID(),
		Rows: out.Rows, Size: out.Size, SplitOffsets: out.SplitOffsets,
		Metrics: func() manifest.Metrics { return manifest.Metrics(out.Metrics) },
	}
}

// NewBase describes a new data file.
func NewBase(path string, out kernel.Output, part partition.Tuple) *File {
	e := newEntry(path, out, part)
	const unsorted = 0
	e.SortOrderID = new(int64(unsorted))
	return newFile(e, part)
}

// NewPositions describes a new position-delete file in the partition of a base,
// which may be the only one that it names.
func NewPositions(path string, out kernel.Output, dataFile *File, only bool) *File {
	e := newEntry(path, out, dataFile.Partition)
	e.Content = manifest.PositionDeletes
	if only {
		e.ReferencedDataFile = &dataFile.Path
	}
	return newFile(e, dataFile.Partition)
}

// At returns a new file with another data sequence number.
func (f *File) At(sequence int64) *File {
	moved := *f
	moved.Sequence = sequence
	return &moved
}

// Same reports whether two snapshots list a base alike.
func Same(a, b *File) bool { return a.ID == b.ID && a.Partition.Key == b.Partition.Key }

// SameRowIDs reports whether two snapshots give a base the same row ids. The
// first commit after an upgrade to version 3 hands them out.
func SameRowIDs(a, b *File) bool { return reflect.DeepEqual(a.Entry.FirstRowID, b.Entry.FirstRowID) }

// Unreadable says why Sinter cannot read the file, or is empty if it can.
func (f *File) Unreadable() string {
	if format := strings.ToUpper(f.Entry.Format); format != manifest.Parquet && f.Kind != Vector {
		return fmt.Sprintf("in %s format; Sinter reads only Parquet", format)
	}
	if len(f.Entry.KeyMetadata) > 0 {
		return "encrypted"
	}
	return ""
}
