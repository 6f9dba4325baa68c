package offload

import (
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage"
)

// A scan is the bases that may match a filter, as Spark's planner sees them.
type scan struct {
	dataFiles []*storage.File
	// shared are the position-delete files that may name several bases. Spark applies
	// one to every base of its partition that is no newer, whatever it names.
	shared map[storage.Partition][]*storage.File
}

func newScan(s *storage.Snapshot, filter iceberg.BooleanExpression, gone []*storage.File) (scan, error) {
	dataFiles, deleteFiles, err := s.Select(storage.Selection{Where: filter})
	left := setOf(gone)
	found := scan{slices.DeleteFunc(dataFiles, func(f *storage.File) bool { return left[f] }), map[storage.Partition][]*storage.File{}}
	for _, d := range deleteFiles {
		if isShared(d) && !left[d] {
			found.shared[d.Partition] = append(found.shared[d.Partition], d)
		}
	}
	return found, err
}

func isShared(d *storage.File) bool { return d.Kind == storage.PositionDeletes && !d.FileScoped }

// deltas counts the delete files that Spark applies to a base.
func (s scan) deleteFiles(dataFile *storage.File) (n int) {
	for _, d := range dataFile.DeleteFiles {
		if d.Kind == storage.DeletionVector {
			return len(dataFile.DeleteFiles) // It supersedes the shared ones.
		} else if !isShared(d) {
			n++
		}
	}
	for _, d := range s.shared[dataFile.Partition] {
		if d.Sequence() >= dataFile.Sequence() {
			n++
		}
	}
	return n
}

func setOf(files []*storage.File) map[*storage.File]bool {
	set := make(map[*storage.File]bool, len(files))
	for _, f := range files {
		set[f] = true
	}
	return set
}

func sameFiles(a, b []*storage.File) bool {
	set := setOf(a)
	return len(a) == len(b) && !slices.ContainsFunc(b, func(f *storage.File) bool { return !set[f] })
}
