// Package manifest reads and writes Iceberg's manifests and manifest lists.
//
// Both are Avro files. A manifest has an [Entry] for each data file or delete file, with its
// partition and column statistics. A snapshot's manifest list has a [Manifest] record for each of
// its manifests. An entry may leave out its snapshot id, sequence numbers and first row id, and
// then inherits them from that record. So a manifest can be written before the commit knows them.
//
// We do not use iceberg-go's code for this. It writes an empty partition bound as null, which
// makes Java skip live files. It also cannot write two decimal partition fields, turns the
// partition values of dropped columns into NULL, and loses referenced_data_file on version 2.
package manifest

import (
	"bytes"
	"reflect"
	"slices"
)

// Unset stands for a number that is null in the file: one that is to be inherited, or an unknown count.
const Unset = -1

// A Manifest is one record of a manifest list.
type Manifest struct {
	Path        string
	Length      int64 // in bytes
	Spec        int   // the id of the partition spec of all its files
	Deletes     bool  // whether it lists delete files instead of data files
	Sequence    int64 // of the snapshot that added the manifest
	MinSequence int64 // the lowest data sequence number of its live files; see OldestPossible
	SnapshotID  int64 // of the snapshot that added the manifest
	// Files and Rows count the manifest's entries and their rows. A Status is the index.
	Files, Rows [3]int64
	// Partitions has the range of each partition field. It is nil if they are unknown.
	Partitions  []Summary
	KeyMetadata []byte // set if the manifest is encrypted
	// FirstRowID is, on version 3, where the row ids start for files that have none of their own.
	FirstRowID *int64
}

// Counted reports whether all counts are known. Version 1 may leave them out.
func (m Manifest) Counted() bool {
	return !slices.Contains(m.Files[:], Unset) && !slices.Contains(m.Rows[:], Unset)
}

// Count adds an entry with so many rows to the counts.
func (m *Manifest) Count(status Status, rows int64) {
	m.Files[status]++
	m.Rows[status] += rows
}

// CountedEmpty reports whether the counts say that the manifest has no live files. They may be wrong.
func (m Manifest) CountedEmpty() bool {
	none := func(count int64) bool { return count <= 0 && count != Unset }
	return none(m.Files[Added]) && none(m.Files[Existing])
}

// LiveFiles returns how many live files the manifest has by its counts, or a guess if it has none.
func (m Manifest) LiveFiles() int64 {
	if m.Files[Added] == Unset || m.Files[Existing] == Unset {
		const typicalEntryBytes = 100
		return max(m.Length, 0)/typicalEntryBytes + 1
	}
	return max(m.Files[Added], 0) + max(m.Files[Existing], 0)
}

// OldestPossible returns a data sequence number that none of the manifest's live files is below.
//
// MinSequence does not always serve. Earlier releases of PyIceberg and iceberg-go overlook the
// number 0, which files from version 1 have, when they list such files in a manifest again.
func (m Manifest) OldestPossible() int64 {
	if m.Files[Existing] != 0 {
		return 0
	}
	return m.MinSequence
}

// A Summary is the range of one partition field in a manifest.
type Summary struct {
	HasNull      bool
	HasNaN       *bool  // nil if unknown
	Lower, Upper []byte // nil if every value is NULL or NaN
}

// A Status says what the snapshot that wrote a manifest did with a file.
type Status int

// The statuses, with the spec's numbers. A file that is Existing or Added is live.
const (
	Existing Status = iota
	Added
	Deleted
)

// A Content is what a file holds.
type Content int

// The contents, with the spec's numbers. A deletion vector counts as PositionDeletes.
const (
	Data Content = iota
	PositionDeletes
	EqualityDeletes
)

// The file formats that Sinter reads. It writes no data or delete file in Avro.
const (
	Parquet = "PARQUET"
	Avro    = "AVRO"
	Puffin  = "PUFFIN"
)

// An Entry is what a manifest records about one file, apart from its partition.
type Entry struct {
	Status Status
	// SnapshotID is the snapshot that added the file, or that deleted it if Status is Deleted.
	SnapshotID int64
	// Sequence is the data sequence number, which decides what deletes apply to what rows.
	Sequence int64
	// FileSequence is the sequence number of the commit that added the file.
	FileSequence int64

	Content      Content
	Path         string
	Format       string
	Rows         int64
	Size         int64 // in bytes
	Stats        Stats
	KeyMetadata  []byte  // set if the file is encrypted
	SplitOffsets []int64 // where its row groups start
	EqualityIDs  []int   // the key columns of an equality-delete file
	SortOrderID  *int64
	FirstRowID   *int64 // on version 3, the id of the row at position 0

	// ReferencedDataFile is the only data file that a vector or position-delete file deletes from.
	ReferencedDataFile *string
	// ContentOffset and ContentSize locate a deletion vector in its Puffin file.
	ContentOffset, ContentSize *int64
}

// Clone returns a copy of e that shares no memory with it, other than strings.
func (e *Entry) Clone() *Entry {
	c := *e
	c.Stats = bytes.Clone(e.Stats)
	c.KeyMetadata = bytes.Clone(e.KeyMetadata)
	c.SplitOffsets = slices.Clone(e.SplitOffsets)
	c.EqualityIDs = slices.Clone(e.EqualityIDs)
	c.SortOrderID = clonePointer(e.SortOrderID)
	c.FirstRowID = clonePointer(e.FirstRowID)
	c.ReferencedDataFile = clonePointer(e.ReferencedDataFile)
	c.ContentOffset = clonePointer(e.ContentOffset)
	c.ContentSize = clonePointer(e.ContentSize)
	return &c
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

var entryBytes = int(reflect.TypeFor[Entry]().Size())

// Bytes estimates the memory that a clone of e takes.
func (e *Entry) Bytes() int64 {
	const numberBytes = 8
	numbers := len(e.SplitOffsets) + len(e.EqualityIDs)
	return int64(entryBytes + len(e.Path) + len(e.Stats) + len(e.KeyMetadata) + numbers*numberBytes)
}
