// Package plan decides what maintenance does. It is pure: files and settings go
// in, and groups and reasons come out.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sinter/sinter/storage"
)

// An Action is what happens to a group.
type Action string

// The actions. EXPLAIN shows these values, and scripts filter on them, so they must not change.
const (
	Skip               Action = "skip"
	MergeDeletes       Action = "merge deltas"
	RewriteEach        Action = "rewrite each"
	Rewrite            Action = "rewrite"
	RewriteDeleteFiles Action = "rewrite deltas"
	DropDeleteFiles    Action = "drop deltas"
	// MoveVectors is no task of its own, but a consequence of the commit.
	MoveVectors Action = "move vectors"
)

// A Group is files that share a fate.
type Group struct {
	Partition string
	Action    Action
	// Reason says why. If Counts is set, that is the noun for the group's files, and Reason
	// continues a sentence that begins with their number. Why puts the two together.
	Reason    string
	Counts    string
	DataFiles []*storage.File
	// Deltas are the delete files that leave the table with the group, or, if it
	// is skipped, those that stay with it.
	DeleteFiles []*storage.File
	// Outputs estimates the files that it will write.
	Outputs int
	// TargetSize and MaxSize are those of storage.RewriteOptions.
	TargetSize, MaxSize int64
	// Notable marks a skip that the caller should hear of even if other work is done.
	Notable bool
	// Incidental marks work that passes no trigger, and only goes along with some that does.
	Incidental bool
}

// First returns one of the group's files, which tells a tier's partition.
func (g Group) First() *storage.File {
	if len(g.DataFiles) > 0 {
		return g.DataFiles[0]
	}
	return g.DeleteFiles[0]
}

// Replaced returns the files that leave the table if the group runs.
func (g Group) Replaced() []*storage.File {
	if g.Action == MergeDeletes {
		return g.DeleteFiles
	}
	return slices.Concat(g.DataFiles, g.DeleteFiles)
}

// Bytes returns the size of the files that the group's action is about.
func (g Group) Bytes() int64 {
	if g.Action == MergeDeletes || len(g.DataFiles) == 0 {
		return size(g.DeleteFiles)
	}
	return size(g.DataFiles)
}

func size(files []*storage.File) (n int64) {
	for _, f := range files {
		n += f.Size
	}
	return n
}

// ByPartition returns the files of each partition, in order of name.
func ByPartition(files []*storage.File) [][]*storage.File {
	buckets := map[storage.Partition][]*storage.File{}
	for _, f := range files {
		buckets[f.Partition] = append(buckets[f.Partition], f)
	}
	return slices.SortedFunc(maps.Values(buckets), func(a, b []*storage.File) int {
		p := a[0].Partition
		q := b[0].Partition
		return cmp.Or(cmp.Compare(p.Spec, q.Spec), cmp.Compare(p.Name, q.Name), cmp.Compare(a[0].Path, b[0].Path))
	})
}

// split divides files into those that match and the rest, keeping their order.
func split(files []*storage.File, match func(*storage.File) bool) (yes, no []*storage.File) {
	for _, f := range files {
		if match(f) {
			yes = append(yes, f)
		} else {
			no = append(no, f)
		}
	}
	return yes, no
}

func setOf(files []*storage.File) map[*storage.File]bool {
	set := make(map[*storage.File]bool, len(files))
	for _, f := range files {
		set[f] = true
	}
	return set
}

func hasDeleteFiles(f *storage.File) bool { return len(f.DeleteFiles) > 0 }

// A builder collects the groups of a plan.
type builder struct {
	partition string
	groups    []Group
}

// start begins a partition, and returns those of its bases that can be worked on.
func (b *builder) start(partition string, dataFiles []*storage.File) []*storage.File {
	b.partition = partition
	blocked := map[string][]*storage.File{}
	for _, f := range dataFiles {
		blocked[f.Obstacle] = append(blocked[f.Obstacle], f)
	}
	for _, why := range slices.Sorted(maps.Keys(blocked)) {
		if why != "" {
			b.add(Group{Action: Skip, DataFiles: blocked[why], Reason: "the data is " + why, Notable: true})
		}
	}
	return blocked[""]
}

// add appends a group, unless it has no files.
func (b *builder) add(g Group) {
	if len(g.DataFiles)+len(g.DeleteFiles) > 0 {
		g.Partition = b.partition
		b.groups = append(b.groups, g)
	}
}

func (b *builder) skip(dataFiles []*storage.File, format string, args ...any) {
	b.add(Group{Action: Skip, DataFiles: dataFiles, Reason: fmt.Sprintf(format, args...)})
}

// dangling returns the delete files that apply to no data file.
func dangling(deleteFiles []*storage.File) []*storage.File {
	unused, _ := split(deleteFiles, func(d *storage.File) bool { return d.DataFiles == 0 })
	return unused
}

// dropGroup returns the group that takes dangling delete files out of the table.
func dropGroup(deleteFiles []*storage.File) Group {
	return Group{
		Action:      DropDeleteFiles,
		DeleteFiles: deleteFiles,
		Counts:      "delete file",
		Reason:      ", no longer applying to any data file",
	}
}

func (b *builder) dropDangling(deleteFiles []*storage.File) {
	for _, files := range ByPartition(dangling(deleteFiles)) {
		b.partition = Name(files[0].Partition)
		b.add(dropGroup(files))
	}
}

// finish returns the groups, with their delete files.
func (b *builder) finish() []Group {
	assignDeleteFiles(b.groups, map[*storage.File]int{})
	return b.groups
}

// assignDeleteFiles gives each delete file that will leave the table to the last group that
// needs it. released counts, for each, the data files that earlier groups have taken from it.
func assignDeleteFiles(groups []Group, released map[*storage.File]int) {
	for i := range groups {
		g := &groups[i]
		listed := map[*storage.File]bool{}
		for _, dataFile := range g.DataFiles {
			for _, d := range dataFile.DeleteFiles {
				if g.Action != Skip {
					released[d]++
				}
				if !listed[d] && (g.Action == Skip || released[d] == d.DataFiles) {
					listed[d] = true
					g.DeleteFiles = append(g.DeleteFiles, d)
				}
			}
		}
	}
}
