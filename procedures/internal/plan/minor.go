package plan

import (
	"fmt"
	"slices"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage"
)

// minor merges the delete files of data files into one each.
//
// A shared delete file leaves the table only once every data file that it applies to
// has its own. So the plan takes in such files from the rest of a selected partition,
// which changes no data file. It never reaches into a partition that was not selected.
func (p tierPlanner) minor(dataFiles []*storage.File) []Group {
	m := newDeleteMerge(p.files)
	candidates := dataFiles
	rewritten := map[*storage.File]bool{}
	if !p.counted() {
		// Earlier tiers will have committed by then. Their files need no merge, but
		// they are planned along, since they too let go of shared delete files.
		candidates = p.files.Data
		left := SetOf(dataFiles)
		for _, f := range candidates {
			rewritten[f] = !left[f] && f.Obstacle == ""
		}
	}
	due, _ := split(candidates, func(f *storage.File) bool { return f.Obstacle == "" && p.needsMinor(f, m) })
	included := SetOf(m.withSharers(due))

	selected := SetOf(p.files.Data)
	relevant, _ := split(p.files.AllData, func(f *storage.File) bool {
		return (selected[f] || included[f]) && !rewritten[f]
	})
	var b builder
	for _, files := range ByPartition(relevant) {
		usable := b.start(Name(files[0].Partition), files)
		merging, rest := split(usable, func(f *storage.File) bool { return included[f] })
		b.add(Group{
			Action:    MergeDeletes,
			DataFiles: merging,
			Outputs:   len(merging),
			Counts:    "data file",
			Reason:    p.minorReason(merging),
		})
		done, stuck := split(rest, func(f *storage.File) bool {
			return m.isMerged(runs.Set(f.Deletes).Len(), f.PositionDeletes)
		})
		b.add(Group{Action: Skip, DataFiles: stuck, Notable: true, Reason: p.whyStuck()})
		b.skip(done, "%s", p.WhyIdle(Minor))
	}
	if !p.alone {
		// An earlier tier has reported what stands in the way, if it matters.
		for i := range b.groups {
			b.groups[i].Notable = false
		}
	}
	return b.groups
}

// whyStuck says why some delete files cannot be merged.
func (p tierPlanner) whyStuck() string {
	if p.files.Divided {
		return "the delete files also apply to data files that are left alone or do not fit in memory with these, " +
			"so they must stay; run COMPACT without PARTITION and WHERE and with a higher --memory-limit, " +
			"or use 'major'"
	}
	return "the delete files also apply to data files that are left alone, so they must stay; " +
		"run COMPACT without PARTITION and WHERE, or use 'major'"
}

// needsMinor judges a data file by those of its delete files that can go. Counting
// the ones that must stay would have every run merge them again.
func (p tierPlanner) needsMinor(f *storage.File, m *deleteMerge) bool {
	count, positions := m.removable(f)
	if p.DeleteFileCount == 0 {
		return !m.isMerged(count, positions)
	}
	return int64(count) > p.DeleteFileCount || slices.ContainsFunc(positions, isPacked)
}

func (p tierPlanner) minorReason(merging []*storage.File) string {
	hasPacked := func(f *storage.File) bool { return slices.ContainsFunc(f.PositionDeletes, isPacked) }
	switch {
	case p.DeleteFileCount == 0:
		return ", with delete files to merge or convert"
	case slices.ContainsFunc(merging, hasPacked):
		return ", with deletion vectors in a shared file that Java's expiry could delete"
	default:
		return fmt.Sprintf(", with delete files piling up; a data file may have %d (see %s)",
			p.DeleteFileCount, DeleteFileCount)
	}
}

func isPacked(deleteFile *storage.File) bool { return deleteFile.Packed }
