package plan

import (
	"slices"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage"
)

// An Action is what happens to a group.
type Action string

// The actions. EXPLAIN shows these values, and scripts filter on them, so they must not change.
const (
	// Skip leaves the files as they are.
	Skip Action = "skip"
	// MergeDeletes replaces the delete files of each data file by one.
	MergeDeletes Action = "merge deltas"
	// RewriteEach writes each data file again by itself, without its deleted rows.
	RewriteEach Action = "rewrite each"
	// Rewrite writes the rows of all the data files into new ones of the target size.
	Rewrite Action = "rewrite"
	// RewriteDeleteFiles merges position-delete files.
	RewriteDeleteFiles Action = "rewrite deltas"
	// DropDeleteFiles removes delete files that apply to no data file.
	DropDeleteFiles Action = "drop deltas"
	// MoveVectors is no task of its own, but a consequence of the commit. See Moves.
	MoveVectors Action = "move vectors"
)

// A Group is some files, and what a plan does with them.
type Group struct {
	Partition string
	Action    Action
	// Reason says why. If Counts is set, that is the noun for the group's files, and Reason
	// continues a sentence that begins with their number. Summarize puts the two together.
	Reason    string
	Counts    string
	DataFiles []*storage.File
	// DeleteFiles are those that leave the table with the group, or that a skipped group is about.
	DeleteFiles []*storage.File
	// Staying has the delete files of a skipped group's data files, as positions in Files.AllDeletes.
	Staying runs.Set
	// Outputs estimates the files that it will write.
	Outputs int
	// TargetSize and MaxSize are those of storage.RewriteOptions.
	TargetSize int64
	MaxSize    int64
	// Notable marks a skip that the caller should hear of even if other work is done.
	Notable bool
	// Incidental marks work that passes no threshold, and only goes along with some that does.
	Incidental bool
}

// RewritesData reports whether the group writes new data files.
func (g Group) RewritesData() bool {
	return g.Action == Rewrite || g.Action == RewriteEach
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
