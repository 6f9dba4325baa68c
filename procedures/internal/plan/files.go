package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sinter/sinter/storage"
)

// Files are what a planner chooses from: those of one storage.Snapshot.
type Files struct {
	// Data and Deletes are the files that the caller has selected.
	Data    []*storage.File
	Deletes []*storage.File
	// AllData are all data files. One that is not selected may share a delete file with one that is.
	AllData []*storage.File
	// AllDeletes are all delete files, in the order to which a data file's Deletes refer.
	AllDeletes    []*storage.File
	FormatVersion int
	// Divided says that the table is too large to plan at once, and these are one part of it.
	Divided bool
	// Convert is Conversion.Wanted.
	Convert bool
}

// converts reports whether a data file is to be rewritten for its format alone.
func (f Files) converts(dataFile *storage.File) bool {
	return f.Convert && dataFile.Format == storage.Avro
}

// ByPartition returns the files of each partition, in order of spec and name.
func ByPartition(files []*storage.File) [][]*storage.File {
	buckets := map[storage.Partition][]*storage.File{}
	for _, f := range files {
		buckets[f.Partition] = append(buckets[f.Partition], f)
	}
	return slices.SortedFunc(maps.Values(buckets), func(a, b []*storage.File) int {
		return cmp.Or(
			cmp.Compare(a[0].Partition.Spec, b[0].Partition.Spec),
			cmp.Compare(a[0].Partition.Name, b[0].Partition.Name),
			cmp.Compare(a[0].Path, b[0].Path),
		)
	})
}

// SetOf returns files as a set.
func SetOf(files []*storage.File) map[*storage.File]bool {
	set := make(map[*storage.File]bool, len(files))
	for _, f := range files {
		set[f] = true
	}
	return set
}

// split divides files into those that match and the rest, keeping their order.
func split(files []*storage.File, match func(*storage.File) bool) (yes, no []*storage.File) {
	for _, f := range files {
		if match(f) {
			yes = append(yes, f)
		} else {
			no = append(no, f)
		}
	}
	return yes, no
}

// size returns the bytes of all the files.
func size(files []*storage.File) int64 {
	var bytes int64
	for _, f := range files {
		bytes += f.Size
	}
	return bytes
}
