package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage"
)

// PositionOptions are those of rewrite_position_delete_files.
type PositionOptions struct {
	Packing
	// Shared says that an output serves a whole partition rather than one data file.
	Shared bool
	// Vectors says that the outputs are deletion vectors, as from format version 3 on.
	Vectors bool
}

// ParsePositionOptions reads the options of a call on a table.
func ParsePositionOptions(values, props map[string]string, formatVersion int) (PositionOptions, error) {
	target, targetErr := setting.Int(props, "write.delete.target-file-size-bytes", 64<<20, 1)
	granularity, granularityErr := setting.Choice(props, "write.delete.granularity", "file", "file", "partition")
	r := &optionReader{values: values, err: errors.Join(targetErr, granularityErr)}

	vectors := formatVersion >= 3
	o := PositionOptions{
		Packing: r.packing(target),
		Shared:  granularity == "partition" && !vectors,
		Vectors: vectors,
	}
	return o, r.finish("rewrite_position_delete_files")
}

// Positions plans rewrite_position_delete_files. It picks the position-delete files that
// Spark would, less the groups that would come out as they went in.
func Positions(files Files, o PositionOptions) []Group {
	if o.Vectors {
		// Two groups could each write a vector for the same data file.
		o.GroupBytes = math.MaxInt64
		o.GroupFiles = math.MaxInt64
	}
	p := positionPlanner{PositionOptions: o, appliesTo: map[*storage.File][]*storage.File{}}
	for _, dataFile := range files.AllData {
		for _, d := range dataFile.PositionDeletes {
			p.appliesTo[d] = append(p.appliesTo[d], dataFile)
		}
	}

	positions, _ := split(files.Deletes, func(d *storage.File) bool { return d.Kind == storage.PositionDeletes })
	for _, deleteFiles := range ByPartition(positions) {
		p.planPartition(deleteFiles)
	}
	p.order(p.groups)
	return p.groups
}

// A positionPlanner is one call of Positions.
type positionPlanner struct {
	builder
	PositionOptions
	// appliesTo has the data files of each delete file.
	appliesTo map[*storage.File][]*storage.File
}

func (p *positionPlanner) planPartition(deleteFiles []*storage.File) {
	p.partition = Name(deleteFiles[0].Partition)
	readable, unreadable := split(deleteFiles, func(d *storage.File) bool { return d.Obstacle == "" })
	for _, d := range unreadable {
		p.skipDeletes([]*storage.File{d}, "the deletes are %s", d.Obstacle)
	}

	beyond, usable := split(readable, func(d *storage.File) bool { return d.OtherDataFiles > 0 })
	p.skipDeletes(beyond, "the partition has more data files than --memory-limit has room for, and these may "+
		"name any of them; raise the limit, or use COMPACT 'major'")

	picked, fine := split(usable, func(d *storage.File) bool { return p.RewriteAll || p.wrongSize(d) })
	for files := range p.bins(picked) {
		p.planBin(files)
	}
	p.skipDeletes(fine,
		"the sizes are between min-file-size-bytes (%d) and max-file-size-bytes (%d); rewrite-all takes every file",
		p.Min, p.Max)
}

func (p *positionPlanner) planBin(files []*storage.File) {
	reason := p.whyEnough(files, "delete file")
	if reason == "" {
		p.skipDeletes(files,
			"the group has fewer delete files than min-input-files (%d), or just one; rewrite-all takes every file",
			p.MinInputFiles)
		return
	}

	dataFiles := map[*storage.File]bool{}
	for _, d := range files {
		for _, dataFile := range p.appliesTo[d] {
			dataFiles[dataFile] = true
		}
	}
	sharedOrDangling := func(d *storage.File) bool { return !d.FileScoped || d.DataFiles == 0 }
	oneEach := len(dataFiles) == len(files) && !slices.ContainsFunc(files, sharedOrDangling)
	wouldNotChange := oneEach && !p.Shared && !p.Vectors
	if wouldNotChange && !p.RewriteAll {
		p.skipDeletes(files, "each file is the only one of its data file, "+
			"as write.delete.granularity = file would have it; rewrite-all takes them anyway")
		return
	}

	g := Group{Action: RewriteDeleteFiles, DeleteFiles: files, Outputs: len(dataFiles), Reason: reason}
	if p.Shared && len(dataFiles) > 0 {
		g.Outputs, g.TargetSize = p.outputs(size(files))
	}
	p.add(g)
}

func (p *positionPlanner) skipDeletes(files []*storage.File, format string, args ...any) {
	p.add(Group{Action: Skip, DeleteFiles: files, Reason: fmt.Sprintf(format, args...)})
}
