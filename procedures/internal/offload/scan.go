package offload

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A scan is the data files that may match a filter, as Spark's planner sees them.
type scan struct {
	dataFiles []*storage.File
	// shared are the position-delete files that may name several data files, oldest first.
	// Spark applies one to every data file of its partition that is no newer, whatever it names.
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
	slices.SortFunc(deleteFiles, func(a, b *storage.File) int { return cmp.Compare(a.Sequence(), b.Sequence()) })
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
	n := runs.Set(dataFile.Deletes).Len()
	for _, d := range dataFile.PositionDeletes {
		if d.Kind == storage.DeletionVector {
			return n // A deletion vector supersedes the shared delete files.
		}
		if isShared(d) {
			n--
		}
	}
	shared := s.shared[dataFile.Partition]
	older := sort.Search(len(shared), func(i int) bool { return shared[i].Sequence() >= dataFile.Sequence() })
	return n + len(shared) - older
}

// sameFiles reports whether two lists, neither of which has a file twice, have the same files.
func sameFiles(a, b []*storage.File) bool {
	return maps.Equal(plan.SetOf(a), plan.SetOf(b))
}
