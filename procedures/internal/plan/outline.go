package plan

import (
	"github.com/sinter/sinter/storage"
)

// An Outline is a Group with counts in place of its files. A plan of a large table keeps only these.
type Outline struct {
	Partition      string
	Action         Action
	Reason, Counts string

	DataFiles, DeleteFiles int
	// Bytes is Group.Bytes, and Replaced counts the files of Group.Replaced.
	Bytes    int64
	Replaced storage.Tally
	Outputs  int

	Notable, Incidental bool
}

// Outline returns the group without its files.
func (g Group) Outline() Outline {
	replaced := g.Replaced()
	return Outline{
		Partition:   g.Partition,
		Action:      g.Action,
		Reason:      g.Reason,
		Counts:      g.Counts,
		DataFiles:   len(g.DataFiles),
		DeleteFiles: len(g.DeleteFiles) + g.Staying.Len(),
		Bytes:       g.Bytes(),
		Replaced:    storage.Tally{Files: len(replaced), Bytes: size(replaced)},
		Outputs:     g.Outputs,
		Notable:     g.Notable,
		Incidental:  g.Incidental,
	}
}

// Outlines returns the outline of each group.
func Outlines(groups []Group) []Outline {
	outlines := make([]Outline, len(groups))
	for i, g := range groups {
		outlines[i] = g.Outline()
	}
	return outlines
}

// Postponed returns the outline of the same files, left alone for a reason that the caller should hear of.
func (o Outline) Postponed(reason string) Outline {
	return Outline{
		Partition:   o.Partition,
		Action:      Skip,
		Reason:      reason,
		DataFiles:   o.DataFiles,
		DeleteFiles: o.DeleteFiles,
		Bytes:       o.Bytes,
		Notable:     true,
	}
}

// Skipped returns the outline of some data files that stay as they are.
func Skipped(partition string, dataFiles storage.Tally, reason string) Outline {
	return Outline{
		Partition: partition,
		Action:    Skip,
		Reason:    reason,
		DataFiles: dataFiles.Files,
		Bytes:     dataFiles.Bytes,
	}
}
