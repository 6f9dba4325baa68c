package snapshot

import (
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A Selection picks the files of a View. The view also gets every delete file that applies to one
// of its data files, picked or not. A nil function picks all, so the zero value is the whole
// snapshot. The functions are called from several goroutines, and must not keep their arguments.
type Selection struct {
	// Partitions picks the partitions from which files are taken.
	Partitions func(partition.Tuple) bool
	// Manifests may rule out only those manifests that list no file of these partitions.
	Manifests func(manifest.Manifest) bool
	// Window picks, among the remaining manifests, those from which files are taken.
	Window func(manifest.Manifest) bool
	// Files picks among the files of these partitions and manifests.
	Files func(*File) bool
	// CutsPartitions says that Window or Files may take one of two entries for the same data file.
	CutsPartitions bool

	Purpose Purpose
}

// A Purpose says how much a View must know about the files that it leaves out. See View.UsedElsewhere.
type Purpose int

const (
	// Writing finds out which of the view's delete files the other data files need.
	Writing Purpose = iota
	// Assessing is like Writing, but leaves out the vectors that only share a Puffin file with the view's.
	Assessing
	// Reading takes each delete file that the other data files might need for one that they do.
	Reading
)

func (s Selection) isWhole() bool {
	return s.Partitions == nil && s.Manifests == nil && s.Window == nil && s.Files == nil
}

func (s Selection) hasPartition(t partition.Tuple) bool {
	return s.Partitions == nil || s.Partitions(t)
}

func (s Selection) mayBeIn(m manifest.Manifest) bool { return s.Manifests == nil || s.Manifests(m) }

func (s Selection) takesFrom(m manifest.Manifest) bool {
	return s.mayBeIn(m) && (s.Window == nil || s.Window(m))
}

// Picks reports whether a file is selected, if its manifest is.
func (s Selection) Picks(f *File) bool {
	return s.hasPartition(f.Partition) && (s.Files == nil || s.Files(f))
}
