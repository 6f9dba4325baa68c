package plan

import (
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage"
)

// A deleteMerge knows which delete files a minor compaction can take out of the table. Those are the ones
// that apply only to data files which it may touch. It numbers them in the order of Files.AllDeletes.
type deleteMerge struct {
	// output is the kind of delete file that the table's format version asks for.
	output storage.FileKind
	// usable are the data files that the plan may touch.
	usable      []*storage.File
	isRemovable map[*storage.File]bool
	// before counts the removable delete files before each position.
	before []int
}

func newDeleteMerge(files Files) *deleteMerge {
	m := &deleteMerge{output: storage.PositionDeletes, isRemovable: map[*storage.File]bool{}, before: []int{0}}
	if files.FormatVersion >= 3 {
		m.output = storage.DeletionVector
	}
	selected := map[storage.Partition]bool{}
	for _, f := range files.Data {
		selected[f.Partition] = true
	}
	m.usable, _ = split(files.AllData, func(f *storage.File) bool { return selected[f.Partition] && f.Obstacle == "" })

	removable := 0
	for i, users := range files.countUsers(m.usable) {
		if d := files.AllDeletes[i]; users >= d.DataFiles+d.OtherDataFiles {
			m.isRemovable[d] = true
			removable++
		}
		m.before = append(m.before, removable)
	}
	return m
}

// numbersOf returns the numbers of a data file's removable delete files.
func (m *deleteMerge) numbersOf(f *storage.File) runs.Set {
	var numbers runs.Set
	for _, r := range f.Deletes {
		numbers = numbers.With(runs.Run{Start: m.before[r.Start], End: m.before[r.End]})
	}
	return numbers
}

// removable counts a data file's removable delete files, and returns those that are not equality deletes.
func (m *deleteMerge) removable(f *storage.File) (count int, positions []*storage.File) {
	positions, _ = split(f.PositionDeletes, func(d *storage.File) bool { return m.isRemovable[d] })
	return m.numbersOf(f).Len(), positions
}

// isMerged reports whether so many delete files, with these position deletes among them, are what a merge would leave.
func (m *deleteMerge) isMerged(count int, positions []*storage.File) bool {
	if count != 1 || len(positions) != 1 {
		return count == 0
	}
	return positions[0].Kind == m.output && !positions[0].Packed
}

// withSharers returns some data files, each of which has a removable delete file, and all
// that share one with them, directly or through others.
func (m *deleteMerge) withSharers(dataFiles []*storage.File) []*storage.File {
	// Two delete files are in one family if a data file has both.
	families := newFamilies(m.before[len(m.before)-1])
	var unlinked runs.Pool // has each number that is not yet linked to the one before it
	first := map[*storage.File]int{}
	for _, f := range m.usable {
		numbers := m.numbersOf(f)
		for _, r := range numbers {
			first[f] = numbers[0].Start
			families.link(first[f], r.Start)
			for i := range unlinked.Take(runs.Of(runs.Run{Start: r.Start + 1, End: r.End})) {
				families.link(i-1, i)
			}
		}
	}

	wanted := map[int]bool{}
	for _, f := range dataFiles {
		wanted[families.of(first[f])] = true
	}
	sharers, _ := split(m.usable, func(f *storage.File) bool {
		number, ok := first[f]
		return ok && wanted[families.of(number)]
	})
	return sharers
}

// families is a union-find structure: each number leads towards the one that stands for its family.
type families []int

func newFamilies(count int) families {
	f := make(families, count)
	for i := range f {
		f[i] = i
	}
	return f
}

func (f families) of(i int) int {
	for f[i] != i {
		f[i] = f[f[i]]
		i = f[i]
	}
	return i
}

func (f families) link(a, b int) { f[f.of(b)] = f.of(a) }
