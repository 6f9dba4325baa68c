package plan

import (
	"slices"

	"github.com/sinter/sinter/storage"
)

// Minor merges the deltas of each selected base into one.
//
// A shared delta goes only once every base that it applies to has its own. So
// the plan takes in such bases from the rest of a selected partition, which
// changes no data file, but never reaches into a partition that was not selected.
func Minor(selected, all []*storage.File, formatVersion int) []Group {
	m := newMinor(selected, all, formatVersion)
	for _, dataFile := range selected {
		if dataFile.Obstacle == "" && m.needsMerge(dataFile) {
			m.include(dataFile)
		}
	}
	relevant, _ := split(all, func(f *storage.File) bool { return m.selected[f] || m.merging[f] })
	var b builder
	for _, files := range ByPartition(relevant) {
		merging, rest := split(b.start(Name(files[0].Partition), files), func(f *storage.File) bool { return m.merging[f] })
		b.add(Group{Action: MergeDeletes, DataFiles: merging, Outputs: len(merging), Reason: "these data files have deltas to merge or convert"})
		done, stuck := split(rest, func(f *storage.File) bool { return m.isMerged(f.DeleteFiles) })
		b.add(Group{
			Action: Skip, DataFiles: stuck, Notable: true,
			Reason: "the deltas also apply to data files that are left alone, so they must stay; run COMPACT without PARTITION and WHERE, or use 'major'",
		})
		b.skip(done, "no data file has more than one delta; COMPACT 'major' applies single ones")
	}
	return b.finish()
}

type minor struct {
	final    storage.FileKind
	selected map[*storage.File]bool
	merging  map[*storage.File]bool
	// users has, for each delta, those of its bases that the plan may touch.
	users map[*storage.File][]*storage.File
}

func newMinor(selected, all []*storage.File, formatVersion int) *minor {
	m := &minor{
		final:    storage.PositionDeletes,
		selected: map[*storage.File]bool{}, merging: map[*storage.File]bool{}, users: map[*storage.File][]*storage.File{},
	}
	if formatVersion >= 3 {
		m.final = storage.DeletionVector
	}
	partitions := map[storage.Partition]bool{}
	for _, dataFile := range selected {
		m.selected[dataFile] = true
		partitions[dataFile.Partition] = true
	}
	for _, dataFile := range all {
		if partitions[dataFile.Partition] && dataFile.Obstacle == "" {
			for _, d := range dataFile.DeleteFiles {
				m.users[d] = append(m.users[d], dataFile)
			}
		}
	}
	return m
}

func (m *minor) removable(dataFile *storage.File) []*storage.File {
	return slices.DeleteFunc(slices.Clone(dataFile.DeleteFiles), func(d *storage.File) bool { return len(m.users[d]) < d.DataFiles })
}

// needsMerge ignores deltas that must stay, or every run would merge them again.
func (m *minor) needsMerge(dataFile *storage.File) bool { return !m.isMerged(m.removable(dataFile)) }

func (m *minor) isMerged(deleteFiles []*storage.File) bool {
	return len(deleteFiles) == 0 || len(deleteFiles) == 1 && deleteFiles[0].Kind == m.final && !deleteFiles[0].Packed
}

// include adds a base, and all that share a removable delta with it.
func (m *minor) include(dataFile *storage.File) {
	if m.merging[dataFile] {
		return
	}
	m.merging[dataFile] = true
	visited := map[*storage.File]bool{}
	for queue := []*storage.File{dataFile}; len(queue) > 0; queue = queue[1:] {
		for _, d := range m.removable(queue[0]) {
			if visited[d] {
				continue
			}
			visited[d] = true
			for _, other := range m.users[d] {
				if !m.merging[other] {
					m.merging[other] = true
					queue = append(queue, other)
				}
			}
		}
	}
}
