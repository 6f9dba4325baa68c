package offload

import (
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A scan is the data files that may match a filter, as Spark's planner sees them.
type scan struct {
	dataFiles []*storage.File
	// shared are the position-delete files that may name several data files. Spark applies
	// one to every data file of its partition that is no newer, whatever it names.
	shared map[storage.Partition][]*storage.File
}

// newScan scans a snapshot as if the files in gone had left it.
func newScan(s *storage.Snapshot, filter iceberg.BooleanExpression, gone []*storage.File) (scan, error) {
	dataFiles, deleteFiles, err := s.Select(storage.Selection{Where: filter})
	if err != nil {
		return scan{}, err
	}
	isGone := plan.SetOf(gone)
	found := scan{
		dataFiles: slices.DeleteFunc(dataFiles, func(f *storage.File) bool { return isGone[f] }),
		shared:    map[storage.Partition][]*storage.File{},
	}
	for _, d := range deleteFiles {
		if isShared(d) && !isGone[d] {
			found.shared[d.Partition] = append(found.shared[d.Partition], d)
		}
	}
	return found, nil
}

func isShared(d *storage.File) bool { return d.Kind == storage.PositionDeletes && !d.FileScoped }

// countDeletes counts the delete files that Spark applies to a data file.
func (s scan) countDeletes(dataFile *storage.File) int {
	n := 0
	for _, d := range dataFile.DeleteFiles {
		if d.Kind == storage.DeletionVector {
			// A deletion vector supersedes the shared delete files.
			return len(dataFile.DeleteFiles)
		}
		if !isShared(d) {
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

// sameFiles reports whether two lists, neither of which has a file twice, have the same files.
func sameFiles(a, b []*storage.File) bool {
	return maps.Equal(plan.SetOf(a), plan.SetOf(b))
}
