package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sinter/sinter/storage"
)

// A builder collects the groups of a plan.
type builder struct {
	partition string
	groups    []Group
}

// start begins a partition, and returns those of its data files that can be worked on.
// It adds skipped groups for the others.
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

// skip adds a group of data files that stay, with the reason.
func (b *builder) skip(dataFiles []*storage.File, format string, args ...any) {
	b.add(Group{Action: Skip, DataFiles: dataFiles, Reason: fmt.Sprintf(format, args...)})
}

// dangling returns the delete files that apply to no data file.
func dangling(deleteFiles []*storage.File) []*storage.File {
	unused, _ := split(deleteFiles, (*storage.File).Dangling)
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

// dropDangling adds a group for the dangling delete files of each partition.
func (b *builder) dropDangling(deleteFiles []*storage.File) {
	for _, files := range ByPartition(dangling(deleteFiles)) {
		b.partition = Name(files[0].Partition)
		b.add(dropGroup(files))
	}
}
