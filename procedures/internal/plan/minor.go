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
	for _, base := range selected {
		if base.Obstacle == "" && m.needsMerge(base) {
			m.include(base)
		}
	}
	relevant, _ := split(all, func(f *storage.File) bool { return m.selected[f] || m.merging[f] })
	var b builder
	for _, files := range ByPartition(relevant) {
		merging, rest := split(b.start(Name(files[0].Partition), files), func(f *storage.File) bool { return m.merging[f] })
		b.add(Group{Action: MergeDeltas, Bases: merging, Outputs: len(merging), Reason: "these data files have deltas to merge or convert"})
		done, stuck := split(rest, func(f *storage.File) bool { return m.isMerged(f.Deltas) })
		b.add(Group{
			Action: Skip, Bases: stuck, Notable: true,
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
	for _, base := range selected {
		m.selected[base], partitions[base.Partition] = true, true
	}
	for _, base := range all {
		if partitions[base.Partition] && base.Obstacle == "" {
			for _, d := range base.Deltas {
				m.users[d] = append(m.users[d], base)
			}
		}
	}
	return m
}

func (m *minor) removable(base *storage.File) []*storage.File {
	return slices.DeleteFunc(slices.Clone(base.Deltas), func(d *storage.File) bool { return len(m.users[d]) < d.Bases })
}

// needsMerge ignores deltas that must stay, or every run would merge them again.
func (m *minor) needsMerge(base *storage.File) bool { return !m.isMerged(m.removable(base)) }

func (m *minor) isMerged(deltas []*storage.File) bool {
	return len(deltas) == 0 || len(deltas) == 1 && deltas[0].Kind == m.final && !deltas[0].Packed
}

// include adds a base, and all that share a removable delta with it.
func (m *minor) include(base *storage.File) {
	if m.merging[base] {
		return
	}
	m.merging[base] = true
	visited := map[*storage.File]bool{}
	for queue := []*storage.File{base}; len(queue) > 0; queue = queue[1:] {
		for _, d := range m.removable(queue[0]) {
			if visited[d] {
				continue
			}
			visited[d] = true
			for _, other := range m.users[d] {
				if !m.merging[other] {
					m.merging[other], queue = true, append(queue, other)
				}
			}
		}
	}
}
