package plan

import (
	"fmt"
	"slices"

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
	for _, f := range candidates {
		if f.Obstacle == "" && p.needsMinor(m.removable(f), m) {
			m.include(f)
		}
	}

	selected := SetOf(p.files.Data)
	relevant, _ := split(p.files.AllData, func(f *storage.File) bool {
		return (selected[f] || m.included[f]) && !rewritten[f]
	})
	var b builder
	for _, files := range ByPartition(relevant) {
		usable := b.start(Name(files[0].Partition), files)
		merging, rest := split(usable, func(f *storage.File) bool { return m.included[f] })
		b.add(Group{
			Action:    MergeDeletes,
			DataFiles: merging,
			Outputs:   len(merging),
			Counts:    "data file",
			Reason:    p.minorReason(merging),
		})
		done, stuck := split(rest, func(f *storage.File) bool { return m.isMerged(f.DeleteFiles) })
		b.add(Group{
			Action:    Skip,
			DataFiles: stuck,
			Notable:   true,
			Reason: "the delete files also apply to data files that are left alone, so they must stay; " +
				"run COMPACT without PARTITION and WHERE, or use 'major'",
		})
		b.skip(done, "no data file has more than one delete file; COMPACT 'major' applies single ones")
	}
	if !p.alone {
		// An earlier tier has reported what stands in the way, if it matters.
		for i := range b.groups {
			b.groups[i].Notable = false
		}
	}
	return b.groups
}

// needsMinor judges a data file by those of its delete files that can go. Counting
// the ones that must stay would have every run merge them again.
func (p tierPlanner) needsMinor(removable []*storage.File, m *deleteMerge) bool {
	if p.DeleteFileCount == 0 {
		return !m.isMerged(removable)
	}
	return int64(len(removable)) > p.DeleteFileCount || slices.ContainsFunc(removable, isPacked)
}

func (p tierPlanner) minorReason(merging []*storage.File) string {
	hasPacked := func(f *storage.File) bool { return slices.ContainsFunc(f.DeleteFiles, isPacked) }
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

// A deleteMerge collects the data files that get a merged delete file.
type deleteMerge struct {
	// output is the kind of delete file that the table's format version asks for.
	output   storage.FileKind
	included map[*storage.File]bool
	// users has, for each delete file, those of its data files that the plan may touch.
	users map[*storage.File][]*storage.File
}

func newDeleteMerge(files Files) *deleteMerge {
	m := &deleteMerge{
		output:   storage.PositionDeletes,
		included: map[*storage.File]bool{},
		users:    map[*storage.File][]*storage.File{},
	}
	if files.FormatVersion >= 3 {
		m.output = storage.DeletionVector
	}
	selected := map[storage.Partition]bool{}
	for _, f := range files.Data {
		selected[f.Partition] = true
	}
	for _, f := range files.AllData {
		if selected[f.Partition] && f.Obstacle == "" {
			for _, d := range f.DeleteFiles {
				m.users[d] = append(m.users[d], f)
			}
		}
	}
	return m
}

// removable returns those of a data file's delete files that the plan can take out of the table.
func (m *deleteMerge) removable(f *storage.File) []*storage.File {
	removable, _ := split(f.DeleteFiles, func(d *storage.File) bool { return len(m.users[d]) >= d.DataFiles })
	return removable
}

// isMerged reports whether a data file's delete files are what a merge would leave.
func (m *deleteMerge) isMerged(deleteFiles []*storage.File) bool {
	if len(deleteFiles) != 1 {
		return len(deleteFiles) == 0
	}
	return deleteFiles[0].Kind == m.output && !deleteFiles[0].Packed
}

// include adds a data file, and all that share a removable delete file with it.
func (m *deleteMerge) include(f *storage.File) {
	if m.included[f] {
		return
	}
	m.included[f] = true
	visited := map[*storage.File]bool{}
	for queue := []*storage.File{f}; len(queue) > 0; queue = queue[1:] {
		for _, d := range m.removable(queue[0]) {
			if visited[d] {
				continue
			}
			visited[d] = true
			for _, other := range m.users[d] {
				if !m.included[other] {
					m.included[other] = true
					queue = append(queue, other)
				}
			}
		}
	}
}
