// Package manifest reads and writes Iceberg's manifests and manifest lists.
//
// It is not iceberg-go's code because that writes an empty partition bound as
// null, which makes Java skip live files; cannot write two decimal partition
// fields; nulls the partition values of dropped columns; and loses
// referenced_data_file on version 2.
package manifest

import "slices"

// Unset stands for a number that is null: one to inherit, or an unknown count.
const Unset = -1

// A Manifest is one entry of a manifest list.
type Manifest struct {
	Path                  string
	Length                int64
	Spec                  int
	Deletes               bool
	Sequence, MinSequence int64
	SnapshotID            int64
	// Files and Rows count entries by status.
	Files, Rows [3]int64
	Partitions  []Summary // nil if unknown
	KeyMetadata []byte
	FirstRowID  *int64
}

// Counted reports whether the counts are known, as they need not be in version 1.
func (m Manifest) Counted() bool {
	return !slices.Contains(m.Files[:], Unset) && !slices.Contains(m.Rows[:], Unset)
}

// CountedEmpty reports whether the manifest has no live files by its counts, which may be wrong.
func (m Manifest) CountedEmpty() bool {
	none := func(count int64) bool { return count <= 0 && count != Unset }
	return none(m.Files[Added]) && none(m.Files[Existing])
}

// A Summary is the range of one partition field in a manifest.
type Summary struct {
	HasNull      bool
	HasNaN       *bool
	Lower, Upper []byte // nil if every value is NULL or NaN
}

// A Status says what a snapshot did with a file.
type Status int

// The statuses.
const (
	Existing Status = iota
	Added
	Deleted
)

// A Content is what a file holds.
type Content int

// The contents.
const (
	Data Content = iota
	PositionDeletes
	EqualityDeletes
)

// The formats that Sinter writes.
const (
	Parquet = "PARQUET"
	Puffin  = "PUFFIN"
)

// An Entry is one file of a manifest.
type Entry struct {
	Status                 Status
	SnapshotID             int64
	Sequence, FileSequence int64

	Content    Content
	Path       string
	Format     string
	Partition  map[int]any // by partition field id
	Rows, Size int64
	// Metrics decodes the column statistics, which most operations never need.
	Metrics                    func() Metrics
	KeyMetadata                []byte
	SplitOffsets               []int64
	EqualityIDs                []int
	SortOrderID                *int64
	FirstRowID                 *int64
	ReferencedDataFile         *string
	ContentOffset, ContentSize *int64
}

// Metrics are a file's statistics by field id.
type Metrics struct {
	ColumnSizes, ValueCounts, NullCounts, NaNCounts map[int]int64
	Lower, Upper                                    map[int][]byte
}
