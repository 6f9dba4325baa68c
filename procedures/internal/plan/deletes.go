package plan

import (
	"slices"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage"
)

// mostRounds limits a planner that repeats itself until it picks no more data files. With thousands of
// shared delete files each round may add just one, and then a later run can take those that are left.
const mostRounds = 100

func hasDeleteFiles(f *storage.File) bool { return len(f.Deletes) > 0 }

func deleteSets(dataFiles []*storage.File) []runs.Set {
	var sets []runs.Set
	for _, f := range dataFiles {
		if hasDeleteFiles(f) {
			sets = append(sets, f.Deletes)
		}
	}
	return sets
}

// DeletesOf returns the delete files that apply to any of some data files, as positions in Files.AllDeletes.
func DeletesOf(dataFiles []*storage.File) runs.Set { return runs.Union(deleteSets(dataFiles)) }

// countUsers returns, for each of AllDeletes, how many of some data files it applies to.
func (f Files) countUsers(dataFiles []*storage.File) []int {
	return runs.Count(len(f.AllDeletes), deleteSets(dataFiles))
}

// shares returns the sums of an amount of each delete file, which is spread evenly over its data
// files. released counts, for each, the data files that take no share because they are rewritten.
func (f Files) shares(released []int, amount func(*storage.File) int64) runs.Sums {
	weights := make([]float64, len(f.AllDeletes))
	for i, d := range f.AllDeletes {
		sharers := max(d.DataFiles+d.OtherDataFiles-released[i], 1)
		weights[i] = float64(amount(d)) / float64(sharers)
	}
	return runs.NewSums(weights)
}

// workedOn returns the data files of the groups that are not skipped.
func workedOn(groups []Group) []*storage.File {
	var dataFiles []*storage.File
	for _, g := range groups {
		if g.Action != Skip {
			dataFiles = append(dataFiles, g.DataFiles...)
		}
	}
	return dataFiles
}

// assignDeleteFiles gives each delete file that will leave the table to the last group that
// needs it. earlier are the groups that will have been committed before these.
func (f Files) assignDeleteFiles(groups, earlier []Group) {
	released := f.countUsers(workedOn(slices.Concat(earlier, groups)))
	var unassigned runs.Pool
	for i := range slices.Backward(groups) {
		g := &groups[i]
		applying := DeletesOf(g.DataFiles)
		if g.Action == Skip {
			g.Staying = applying
			continue
		}
		for at := range unassigned.Take(applying) {
			if d := f.AllDeletes[at]; released[at] == d.DataFiles+d.OtherDataFiles {
				g.DeleteFiles = append(g.DeleteFiles, d)
			}
		}
	}
}
