package plan

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage"
)

// Triggers say how much may pile up before a tier is due.
type Triggers struct {
	Sizes
	DeleteFileCount, FileCount int64
	DeleteFileRatio            float64
}

// ParseTriggers reads the triggers from a table's properties, as TierSizes does the sizes.
func ParseTriggers(props map[string]string, policyTarget int64) (t Triggers, _ error) {
	var errs [4]error
	t.Sizes, errs[0] = TierSizes(props, policyTarget)
	t.DeleteFileCount, errs[1] = setting.Int(props, DeleteFileCount, DefaultCount, 1)
	t.FileCount, errs[2] = setting.Int(props, FileCount, DefaultCount, 1)
	t.DeleteFileRatio, errs[3] = ParseRatio(props, DeleteFileRatio)
	return t, errors.Join(errs[:]...)
}

// Label marks the outputs of a triggered full, so that it never merges just those again.
func (t Triggers) Label() string { return "auto" + mark(strconv.FormatInt(t.Target, 10)) }

// Due returns the work of each tier that passes its trigger, and no skips. A base
// triggers the first tier that it passes. Each tier can run without the others,
// and clears its trigger.
func (t Triggers) Due(dataFiles, deleteFiles []*storage.File, formatVersion int) (full, major, minor []Group) {
	rest, _ := split(dataFiles, func(f *storage.File) bool { return f.Obstacle == "" })
	full = t.full(rest, deleteFiles)
	rest = without(rest, full)
	major = t.major(rest)
	return full, major, t.minor(without(rest, major), dataFiles, formatVersion)
}

func without(dataFiles []*storage.File, groups []Group) []*storage.File {
	taken := map[*storage.File]bool{}
	for _, g := range groups {
		for _, dataFile := range g.DataFiles {
			taken[dataFile] = true
		}
	}
	_, rest := split(dataFiles, func(f *storage.File) bool { return taken[f] })
	return rest
}

// sizeClass is 0 under 1 MiB, and then 1 more for each factor of four.
func sizeClass(size int64) int { return (bits.Len64(uint64(size>>20)) + 1) / 2 }

// full merges each size class by itself. A merge then moves its bytes up a class,
// so a byte is rewritten once for each class rather than once for each merge.
func (t Triggers) full(dataFiles, deleteFiles []*storage.File) []Group {
	var b builder
	small, _ := split(dataFiles, t.IsSmall)
	for _, files := range ByPartition(small) {
		b.partition = Name(files[0].Partition)
		classes := map[int][]*storage.File{}
		for _, f := range files {
			classes[sizeClass(f.Size)] = append(classes[sizeClass(f.Size)], f)
		}
		for _, class := range slices.Sorted(maps.Keys(classes)) {
			g := t.merge(classes[class])
			// A merge that leaves as many files would be due for ever.
			if int64(len(g.DataFiles)) > t.FileCount && g.Outputs < len(g.DataFiles) && !siblings(g.DataFiles, t.Label()) {
				g.Reason = fmt.Sprintf("more small data files in the size class below %d MiB than %s (%d)", int64(1)<<(2*class), FileCount, t.FileCount)
				b.add(g)
			}
		}
	}
	// Deltas that match no base would otherwise pile up where nothing is merged.
	merging := len(b.groups) > 0
	dangling, _ := split(deleteFiles, func(d *storage.File) bool { return d.DataFiles == 0 })
	for _, files := range ByPartition(dangling) {
		b.partition = Name(files[0].Partition)
		if int64(len(files)) > t.DeleteFileCount {
			b.add(Group{Action: DropDeleteFiles, DeleteFiles: files, Reason: fmt.Sprintf("more deltas that apply to no data file than %s (%d)", DeleteFileCount, t.DeleteFileCount)})
		} else if merging {
			b.add(Group{Action: DropDeleteFiles, DeleteFiles: files, Reason: danglingReason, Incidental: true})
		}
	}
	return b.finish()
}

// major goes on until no base is left heavy: a shared delta weighs more on its
// other bases once some have let go of it.
func (t Triggers) major(dataFiles []*storage.File) []Group {
	var marked []*storage.File
	released := map[*storage.File]int{}
	for {
		more, rest := split(dataFiles, func(f *storage.File) bool { return heavy(f, t.DeleteFileRatio, released) })
		if len(more) == 0 {
			break
		}
		marked = append(marked, more...)
		dataFiles = rest
		for _, dataFile := range more {
			for _, d := range dataFile.DeleteFiles {
				released[d]++
			}
		}
	}
	groups := Major(marked)
	for i := range groups {
		groups[i].Reason = fmt.Sprintf("deltas above %s (%g) of a data file's bytes or rows", DeleteFileRatio, t.DeleteFileRatio)
	}
	return groups
}

// minor counts only the deltas that can go, and takes in every base that shares
// one, in whatever partition: otherwise the delta would stay, and count again.
func (t Triggers) minor(candidates, all []*storage.File, formatVersion int) []Group {
	m := newMinor(all, all, formatVersion)
	for _, dataFile := range candidates {
		if int64(len(dataFile.DeleteFiles)) > t.DeleteFileCount && int64(len(m.removable(dataFile))) > t.DeleteFileCount {
			m.include(dataFile)
		}
		if slices.ContainsFunc(dataFile.DeleteFiles, isPacked) && slices.ContainsFunc(m.removable(dataFile), isPacked) {
			m.include(dataFile)
		}
	}
	var b builder
	merging, _ := split(all, func(f *storage.File) bool { return m.merging[f] })
	for _, files := range ByPartition(merging) {
		b.partition = Name(files[0].Partition)
		reason := fmt.Sprintf("more deltas on a data file than %s (%d)", DeleteFileCount, t.DeleteFileCount)
		if slices.ContainsFunc(files, func(f *storage.File) bool { return slices.ContainsFunc(f.DeleteFiles, isPacked) }) {
			reason = "deletion vectors share a file that Java's expiry could delete"
		}
		b.add(Group{Action: MergeDeletes, DataFiles: files, Outputs: len(files), Reason: reason})
	}
	return b.finish()
}

func isPacked(deleteFile *storage.File) bool { return deleteFile.Packed }
